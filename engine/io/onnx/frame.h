// The state of an import: what each name of a graph, a subgraph or a function stands for.
#pragma once

#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "engine/graph/node.h"
#include "engine/io/onnx/converter.h"
#include "engine/io/onnx/model_file.h"
#include "engine/io/onnx/structure.h"

namespace engine::internal::onnx {

// What an initializer may become under ImportOptions::constants_to_variables, in rising order of restraint.
enum class Role { trainable, variable, constant };

// A tensor that is computed from constants alone.
struct Origin {
  Role role = Role::trainable;
  std::vector<Origin*> sources = {};
};

struct Binding {
  // Empty for an input that is left out.
  Value value;
  ElementType narrow_type = ElementType::undefined;
  bool is_optional = false;
  // It is computed from a node that was refused, so its type may be a guess.
  bool is_doubtful = false;
  // Null if a run decides it.
  Origin* origin = nullptr;
  // From module_of.
  std::string module = {};
};

using Bindings = std::vector<Binding>;

// The tensors of a file, each decoded once, though a function or a loop is converted many times.
class TensorCache {
 public:
  explicit TensorCache(const ModelFile& file) : file_(file) {}

  const Tensor& get(const pb::TensorProto& proto);
  const Tensor& get(const pb::SparseTensorProto& proto);

 private:
  const ModelFile& file_;
  std::unordered_map<const void*, Tensor> tensors_;
  double dense_bytes_ = 0;
};

// What all the frames of one pass over a model share.
struct Import {
  TensorCache& tensors;
  const Functions& functions;
  // Nodes with a lower id were there before.
  int64_t first_id;
  std::deque<Origin> origins = {};
  uint64_t conversions = 0;
  size_t depth = 0;
};

struct Frame;

struct Attribute {
  const pb::AttributeProto* proto;
  // Where it was written, which is where a subgraph looks for names.
  const Frame* frame;
  bool is_read = false;
};

using Attributes = std::map<std::string_view, Attribute>;

struct Frame {
  Import& import;
  const google::protobuf::RepeatedPtrField<pb::OperatorSet>& opsets;
  // The graph around a subgraph.
  const Frame* outer = nullptr;
  // Those of the call that led here.
  const Attributes* call_attributes = nullptr;
  std::unordered_map<std::string_view, Binding> bindings = {};
  std::unordered_map<std::string_view, const pb::TypeProto*> declared = {};
  // Set for the main graph, whose tensors can be fed and fetched. It may replace the binding.
  std::function<void(const std::string& name, Binding&)> publish = {};

  const Binding& find(std::string_view name) const;
  // An empty type if the file declares none.
  const pb::TypeProto& declared_type(std::string_view name) const;
  void declare(const google::protobuf::RepeatedPtrField<pb::ValueInfoProto>& infos);
  void bind(const std::string& name, Binding binding);
};

// One node under conversion.
struct NodeState {
  const pb::NodeProto& proto;
  const Frame& frame;
  Attributes attributes = {};
  Bindings inputs = {};
  std::vector<bool> is_asked_for = {};
  // The converter gives the values, and may say more of them here.
  Bindings outputs = {};

  // Null if it is absent. Fails if it is of another kind.
  const Attribute* attribute(std::string_view name, pb::AttributeProto::Kind kind);
};

// The type and shape, or the items' for a sequence. The type is DType::invalid if it is not declared, or lacking.
TensorInfo declared_info(const pb::TypeProto& type);
// The binding of a constant, which shares the tensor's elements.
Binding constant_binding(Import& import, const Tensor& tensor, int32_t type, std::string_view name);

// Adds our nodes for `nodes` in the current name scope, and binds their outputs.
void convert_nodes(Frame& frame, const Nodes& nodes);
// The same for the graph in an attribute, with `arguments` for its inputs. Gives its outputs.
Bindings convert_subgraph(const Attribute& graph, const Bindings& arguments);

}  // namespace engine::internal::onnx
