// An ONNX graph under construction, and the values in it.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "engine/attr.h"
#include "engine/core/fail.h"
#include "engine/tensor.h"

namespace engine::proto::onnx {
class GraphProto;
class NodeProto;
class ValueInfoProto;
}  // namespace engine::proto::onnx

namespace engine::internal::onnx_export {

namespace pb = proto::onnx;
using Integers = std::vector<int64_t>;

inline constexpr int64_t kOpset = 18, kIrVersion = 8;

// A tensor of the ONNX graph. A constant is written when a node first takes it.
class Term {
 public:
  struct Data {
    std::string name;  // For a constant, only a suggestion.
    DType dtype = DType::invalid;
    Shape shape = Shape::unknown();
    Tensor known = {};
    bool is_literal = false;  // It takes the type of the term that it is combined with.
  };

  // An optional input that is left out.
  Term() = default;
  explicit Term(Data data) : data_(std::make_shared<const Data>(std::move(data))) {}
  explicit Term(const Tensor& constant, std::string name = {});
  Term(int number) : Term(int64_t{number}) {}
  Term(int64_t number);
  Term(double number);
  Term(const Integers& numbers);

  bool has_value() const { return data_ != nullptr; }
  const Data* operator->() const { return data_.get(); }
  bool is_known() const { return data_ && data_->known.has_value(); }
  Term with_shape(const Shape& shape) const;

 private:
  std::shared_ptr<const Data> data_;
};

using Terms = std::vector<Term>;

// The functions of terms.h add nodes to the thread's writer, as the builders do to the default graph.
class GraphWriter {
 public:
  explicit GraphWriter(pb::GraphProto& main);
  GraphWriter(const GraphWriter&) = delete;
  ~GraphWriter();
  static GraphWriter& current();

  // While it lives, nodes go into a branch or a loop's body.
  class Subgraph {
   public:
    explicit Subgraph(pb::GraphProto& graph);
    Subgraph(const Subgraph&) = delete;
    ~Subgraph();
  };

  // Adds a node with an output of each of `types`.
  Terms add(std::string_view op, const Terms& inputs, const Attrs& attrs, const std::vector<DType>& types);
  // Gives the node that was added last a graph as an attribute.
  void attach(std::string_view attribute, pb::GraphProto& graph);
  // A node that fails the export if it turns out to be needed. Without a `reason` it only passes on that need.
  Terms add_refusal(const std::string& reason, const Terms& inputs, const std::vector<DType>& types);

  // An input or output of the innermost graph. Only the main graph's have names of their own, from `unique_name`.
  Term add_input(DType dtype, const Shape& shape, const std::string& name = {});
  void add_output(const Term& term, const std::string& name = {});

  // The name by which nodes of the innermost graph take `term`.
  std::string name_of(const Term& term);
  std::string unique_name(const std::string& wanted);
  // Names of new nodes begin with this.
  void set_prefix(std::string prefix) { prefix_ = std::move(prefix); }
  const std::string& prefix() const { return prefix_; }
  // Gives a computed term the name of the tensor that it stands for, unless it has one, and records its shape.
  void describe(const Term& term, const std::string& name);

  // Drops what no output needs and applies the names. Fails, listing them all, if refusals are left. Gives the elements
  // of the initializers that are marked as external.
  std::unordered_map<std::string, Tensor> finish();

 private:
  struct Level {
    pb::GraphProto* graph;
    std::map<std::string, std::string> small_constants = {};  // By content.
    std::unordered_set<std::string> computed = {};
  };

  std::deque<Level> levels_;
  std::string prefix_;
  std::unordered_map<std::string, int> last_suffix_;
  std::unordered_map<std::string, std::string> final_names_;
  std::unordered_set<std::string> outputs_;
  std::map<std::pair<const void*, std::string>, std::string> large_constants_;  // By address, type and shape.
  std::unordered_map<std::string, Tensor> weights_;
  GraphWriter* outer_;
};

// Unknown dimensions get names that begin with `name` if `names_dims`.
void set_value_info(pb::ValueInfoProto& info, const std::string& name, DType dtype, const Shape& shape,
                    bool names_dims);

}  // namespace engine::internal::onnx_export
