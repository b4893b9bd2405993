// Adding nodes, constants, inputs and outputs to ONNX's messages.
#include "engine/io/onnx/export/graph_writer.h"

#include <utility>

#include "engine/core/unicode.h"
#include "engine/io/onnx/export/prune.h"
#include "engine/io/onnx/tensors.h"

namespace engine::internal::onnx_export {
namespace {

thread_local GraphWriter* current_writer = nullptr;

constexpr std::string_view kRefusal = "?";
// Shape inference reads such constants, but not in an enclosing graph or another file.
constexpr size_t kSmallConstantBytes = 256;

int32_t type_number(DType dtype) {
  const onnx::ElementType type = onnx::element_type(dtype);
  if (type == onnx::ElementType::undefined) fail(ErrorCode::unimplemented, "ONNX has no tensors of {}", dtype);
  return static_cast<int32_t>(type);
}

void set_attribute(pb::AttributeProto& proto, const Attr& value) {
  if (value.is<int64_t>() || value.is<bool>() || value.is<DType>()) {
    proto.set_type(pb::AttributeProto::INT);
    proto.set_i(value.is<bool>()    ? value.as<bool>()
                : value.is<DType>() ? type_number(value.as<DType>())
                                    : value.as<int64_t>());
  } else if (value.is<float>()) {
    proto.set_type(pb::AttributeProto::FLOAT);
    proto.set_f(value.as<float>());
  } else if (value.is<std::string>()) {
    proto.set_type(pb::AttributeProto::STRING);
    proto.set_s(value.as<std::string>());
  } else {
    proto.set_type(pb::AttributeProto::INTS);
    for (const int64_t number : value.as<Integers>()) proto.add_ints(number);
  }
}

}  // namespace

Term::Term(const Tensor& constant, std::string name)
    : Term(Data{std::move(name), constant.dtype(), constant.shape(), constant}) {}
Term::Term(int64_t number) : Term(Data{"", int64, {}, number, true}) {}
Term::Term(double number) : Term(Data{"", float64, {}, number, true}) {}
Term::Term(const Integers& numbers) : Term(Tensor(numbers)) {}

Term Term::with_shape(const Shape& shape) const {
  return is_known() ? *this : Term(Data{data_->name, data_->dtype, shape});
}

void set_value_info(pb::ValueInfoProto& info, const std::string& name, DType dtype, const Shape& shape,
                    bool names_dims) {
  info.set_name(name);
  pb::TensorType& type = *info.mutable_type()->mutable_tensor_type();
  type.set_elem_type(static_cast<int32_t>(onnx::element_type(dtype)));
  if (shape.has_rank()) type.mutable_shape();
  for (int axis = 0; axis < shape.rank(); ++axis) {
    pb::Dimension& dim = *type.mutable_shape()->add_dim();
    // Two dimensions of one name would be a promise that they are equal.
    if (shape[axis] >= 0) dim.set_dim_value(shape[axis]);
    if (shape[axis] < 0 && names_dims) dim.set_dim_param(text("{}_dim{}", name, axis));
  }
}

GraphWriter::GraphWriter(pb::GraphProto& main) : levels_{{&main}}, outer_(std::exchange(current_writer, this)) {
  main.set_name("main");
}

GraphWriter::~GraphWriter() { current_writer = outer_; }

GraphWriter& GraphWriter::current() { return *current_writer; }

GraphWriter::Subgraph::Subgraph(pb::GraphProto& graph) {
  if (!graph.has_name()) graph.set_name(current().unique_name(current().prefix_ + "/graph"));
  current().levels_.push_back({&graph});
}

GraphWriter::Subgraph::~Subgraph() { current().levels_.pop_back(); }

std::string GraphWriter::unique_name(const std::string& wanted) {
  const std::string stem = valid_utf8(wanted);
  std::string name = stem;
  while (!last_suffix_.try_emplace(name, 0).second) name = text("{}_{}", stem, ++last_suffix_[stem]);
  return name;
}

std::string GraphWriter::name_of(const Term& term) {
  if (!term.has_value()) return "";
  if (!term.is_known()) return term->name;
  const Tensor& value = term->known;
  type_number(value.dtype());
  const bool is_text = value.dtype() == DType::string, is_small = !is_text && value.byte_size() <= kSmallConstantBytes;
  // Equal weights stay apart, since training the model further would part them.
  const bool is_weight = is_floating(value.dtype()) && value.rank() > 0;
  std::string key = text("{}{}", value.dtype(), value.shape());
  if (is_small) key += (is_weight ? term->name : "") + '\0';
  if (is_small && value.size() > 0) key.append(static_cast<const char*>(value.data()), value.byte_size());
  std::string& name = is_small ? levels_.back().small_constants[key] : large_constants_[{value.data(), key}];
  if (!name.empty()) return name;
  name = unique_name(term->name.empty() ? prefix_ + "/constant" : term->name);
  pb::TensorProto& proto = *(is_small ? levels_.back() : levels_.front()).graph->add_initializer();
  proto.set_name(name);
  onnx::set_tensor(proto, value, /*with_data=*/is_small || is_text);
  if (!is_small && !is_text) proto.set_data_location(1);
  if (!is_small) weights_[name] = value;  // This also keeps the address from being used again.
  return name;
}

Terms GraphWriter::add(std::string_view op, const Terms& inputs, const Attrs& attrs, const std::vector<DType>& types) {
  pb::NodeProto node;
  node.set_op_type(std::string(op));
  for (const Term& input : inputs) node.add_input(name_of(input));
  while (node.input_size() > 0 && node.input(node.input_size() - 1).empty()) node.mutable_input()->RemoveLast();
  for (const auto& [name, value] : attrs) {
    set_attribute(*node.add_attribute(), value);
    node.mutable_attribute()->rbegin()->set_name(name);
  }
  Terms outputs;
  for (const DType dtype : types) {
    outputs.emplace_back(Term::Data{unique_name(text("{}/{}", prefix_, op)), dtype});
    node.add_output(outputs.back()->name);
    levels_.back().computed.insert(outputs.back()->name);
  }
  if (!outputs.empty()) node.set_name(node.output(0));
  *levels_.back().graph->add_node() = std::move(node);
  return outputs;
}

void GraphWriter::attach(std::string_view attribute, pb::GraphProto& graph) {
  pb::AttributeProto& proto = *levels_.back().graph->mutable_node()->rbegin()->add_attribute();
  proto.set_name(std::string(attribute));
  proto.set_type(pb::AttributeProto::GRAPH);
  proto.mutable_g()->Swap(&graph);
}

Terms GraphWriter::add_refusal(const std::string& reason, const Terms& inputs, const std::vector<DType>& types) {
  Terms computed = inputs;
  std::erase_if(computed, [](const Term& input) { return input.is_known(); });
  return add(kRefusal, computed, {{"reason", reason}, {"node", prefix_}}, types);
}

Term GraphWriter::add_input(DType dtype, const Shape& shape, const std::string& name) {
  const Term term(Term::Data{name.empty() ? unique_name(prefix_ + "/argument") : name, dtype, shape});
  set_value_info(*levels_.back().graph->add_input(), term->name, dtype, shape, !name.empty());
  return term;
}

void GraphWriter::add_output(const Term& term, const std::string& name) {
  // Each output needs a node of its own in its own graph.
  const bool is_own =
      !term.is_known() && levels_.back().computed.contains(term->name) && !outputs_.contains(term->name);
  const std::string own = is_own ? term->name : add("Identity", {term}, {}, {term->dtype})[0]->name;
  outputs_.insert(own);
  if (!name.empty()) final_names_[own] = name;
  pb::ValueInfoProto& info = *levels_.back().graph->add_output();
  set_value_info(info, name, term->dtype, term->shape, !name.empty());
  info.set_name(own);
}

void GraphWriter::describe(const Term& term, const std::string& name) {
  if (term.is_known() || !levels_.back().computed.contains(term->name) || final_names_.contains(term->name)) return;
  final_names_[term->name] = unique_name(name);
  if (term->shape.has_rank())
    set_value_info(*levels_.back().graph->add_value_info(), term->name, term->dtype, term->shape, false);
}

std::unordered_map<std::string, Tensor> GraphWriter::finish() {
  pb::GraphProto& main = *levels_.front().graph;
  prune(main);
  std::map<std::string, std::pair<std::string, int>> refusals;
  for_each_graph(main, [&](pb::GraphProto& graph) {
    for (const pb::NodeProto& node : graph.node()) {
      if (node.op_type() != kRefusal) continue;
      ++refusals.try_emplace(node.attribute(0).s(), node.attribute(1).s(), 0).first->second.second;
    }
  });
  if (refusals.size() > 1) refusals.erase("");
  std::string list;
  for (const auto& [reason, first_and_count] : refusals) {
    const auto& [first, count] = first_and_count;
    list += text("\n  {} (in '{}'{})", reason, first, count > 1 ? text(" and {} more", count - 1) : "");
  }
  if (!list.empty()) fail(ErrorCode::unimplemented, "the outputs need what cannot be written as ONNX:{}", list);
  rename_values(main, final_names_);
  return std::move(weights_);
}

}  // namespace engine::internal::onnx_export
