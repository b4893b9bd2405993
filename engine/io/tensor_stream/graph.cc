// Building a TensorStream graph node by node, under its own names.
#include "engine/io/tensor_stream/graph.h"

#include <map>

#include "engine/core/names.h"
#include "engine/graph/build.h"
#include "engine/inputs.h"
#include "engine/io/tensor_stream/node.h"
#include "engine/io/tensorflow/export.h"
#include "engine/ops/imported/unsupported.h"

namespace engine::internal::tensor_stream {
namespace {

using namespace yaml;

// Ruby's names may hold more than TensorFlow's, as `is_zero?` and `index:0` do.
std::string node_name(std::string name) {
  constexpr std::string_view kMarks = "_./-0123456789";
  for (char& c : name) {
    const bool is_letter = (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
    if (!is_letter && kMarks.find(c) == std::string_view::npos) c = '_';
  }
  return name;
}

class Builder {
 public:
  explicit Builder(int64_t budget) : budget_(budget) {}

  void add(const YAML::Node& item) {
    const YAML::Node symbol = entry_of(item, "op"), given_name = entry_of(item, "name");
    if (!symbol.IsScalar() || given_name.Scalar().empty()) fail_at(item.Mark(), "a node needs an :op and a :name");
    const std::string op = symbol.Scalar().substr(symbol.Scalar().starts_with(':') ? 1 : 0);
    const std::string name = node_name(given_name.Scalar());
    if (nodes_.contains(given_name.Scalar())) fail_at(item.Mark(), text("two nodes are named '{}'", name));

    Call call = {.attrs = entry_of(item, "attrs"), .inputs = {}, .name = name, .budget = budget_};
    call.dtype = dtype_named(entry_of(call.attrs, "data_type"));
    if (call.dtype == DType::invalid) call.dtype = dtype_named(entry_of(item, "data_type"));
    std::vector<Operation> producers;
    for (const YAML::Node& input : entry_of(item, "inputs")) {
      if (--budget_ < 0) fail_at(item.Mark(), "aliases repeat values too many times");
      call.inputs.emplace_back();
      if (!input.IsDefined()) fail_at(item.Mark(), ":inputs must be a list of names");
      if (input.IsNull()) continue;
      const auto found = nodes_.find(scalar(input));
      if (found == nodes_.end()) {
        fail_at(input.Mark(), text("no node before this one is named '{}'", printable(input.Scalar())));
      }
      call.inputs.back() = found->second.outputs;
      call.follows_update |= found->second.follows_update;
      producers.push_back(found->second.operation);
    }
    Built built = op == "flow_group" || op == "no_op" ? Built{group(producers, name)} : build(op, call);
    built.follows_update = call.follows_update || op.starts_with("assign") || op.starts_with("apply_");
    nodes_.emplace(given_name.Scalar(), std::move(built));
  }

 private:
  struct Built {
    Operation operation;
    Values outputs = {};
    bool follows_update = false;
  };

  // The nodes that it takes go under a scope, so that they cannot take a name that the file uses later.
  Built build(const std::string& op, const Call& call) const {
    Values outputs;
    try {
      if (call.inputs.empty()) {
        outputs = convert(op, call);
        if (outputs[0].operation().inputs().empty()) return {outputs[0].operation(), outputs};
      } else {
        const Scope scope = name_scope("tensor_stream/" + call.name);
        outputs = convert(op, call);
      }
      if (outputs.size() != 1 || Access::node(outputs[0].operation()).def->outputs[0].is_list()) {
        const Operation all = make_operation("IdentityN", outputs, {}, call.name);
        return {all, all.outputs()};
      }
      outputs = {identity(outputs[0], call.name)};
    } catch (const Error& error) {
      if (budget_ < 0) throw;
      const Refusal refusal = {op, error.cause(), error.code() == ErrorCode::unimplemented};
      const DType type = call.dtype != DType::invalid ? call.dtype : call.has(0) ? call.input().dtype() : float32;
      Values inputs;
      for (const Values& input : call.inputs) inputs.insert(inputs.end(), input.begin(), input.end());
      TensorInfo output;
      output.dtype = type;
      output.shape = Shape::unknown();
      outputs = add_unsupported(refusal, inputs, {output}, call.name);
    }
    return {outputs[0].operation(), outputs};
  }

  int64_t budget_;
  std::map<std::string, Built> nodes_;
};

}  // namespace

bool is_graph(const YAML::Node& document) {
  return document.IsSequence() && document.size() > 0 && entry_of(document[0], "op").IsScalar();
}

proto::GraphDef read_graph(const YAML::Node& document, int64_t budget) {
  const Graph graph;
  const Scope scope = graph.as_default();
  Builder builder(budget);
  for (const YAML::Node& item : document) builder.add(item);
  return export_graph(graph).def;
}

}  // namespace engine::internal::tensor_stream
