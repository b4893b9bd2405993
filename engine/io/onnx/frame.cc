// Looking names up in a frame, and converting its nodes one by one.
#include "engine/io/onnx/frame.h"

#include <algorithm>

#include "engine/core/limits.h"
#include "engine/graph/build.h"
#include "engine/graph/graph_data.h"
#include "engine/graph/tensor_names.h"
#include "engine/inputs.h"
#include "engine/io/onnx/tensors.h"
#include "engine/io/tensorflow/graph_limits.h"
#include "engine/ops/imported/unsupported.h"

namespace engine::internal::onnx {
namespace {

bool is_one_of(const std::string& op, std::initializer_list<std::string_view> ops) {
  return std::ranges::find(ops, op) != ops.end();
}

std::string full_op_name(const pb::NodeProto& node) {
  return canonical_domain(node.domain()).empty() ? node.op_type() : text("{}.{}", node.domain(), node.op_type());
}

NodeState state_of(const pb::NodeProto& node, const Frame& frame) {
  NodeState state = {node, frame};
  for (const std::string& name : node.input()) state.inputs.push_back(name.empty() ? Binding() : frame.find(name));
  state.is_asked_for.resize(node.input_size());
  state.outputs.resize(node.output_size());
  for (const pb::AttributeProto& attribute : node.attribute()) {
    Attribute value = {&attribute, &frame};
    if (!attribute.ref_attr_name().empty()) {
      if (frame.call_attributes == nullptr || !frame.call_attributes->contains(attribute.ref_attr_name())) continue;
      value = frame.call_attributes->at(attribute.ref_attr_name());
    }
    value.is_read = false;
    require(state.attributes.emplace(attribute.name(), value).second, "the node '{}' has two attributes named '{}'",
            node.name(), attribute.name());
  }
  return state;
}

// The optimizer of PyTorch's newer exporter adds nodes without a module. They join that of an input.
std::string module_for(const NodeState& state) {
  if (std::ranges::count(state.proto.metadata_props(), "namespace", &pb::Entry::key) > 0) return module_of(state.proto);
  const auto placed = std::ranges::find_if(state.inputs, [](const Binding& input) { return !input.module.empty(); });
  return placed == state.inputs.end() || state.proto.name().find('/') != std::string::npos ? "" : placed->module;
}

std::string scope_name(const pb::NodeProto& node, const std::string& module) {
  const std::string& name = !node.name().empty() || node.output().empty() ? node.name() : node.output(0);
  return node_name(module + (name.empty() ? node.op_type() : name));
}

void count_conversion(Import& import) {
  if (++import.conversions <= limit_of(Limit::graph_nodes)) return;
  fail_past(Limit::graph_nodes, text("with its calls and loops laid out, the graph has {} nodes", import.conversions));
}

// Graphs in attributes can be passed down a chain of calls, which Functions does not measure.
class Nesting {
 public:
  Nesting(Import& import, std::string_view name) : depth_(import.depth) {
    check_call_depth(depth_, name);
    ++depth_;
  }
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;
  ~Nesting() { --depth_; }

 private:
  size_t& depth_;
};

Outputs inline_call(NodeState& call, const pb::FunctionProto& function) {
  const Nesting nesting(call.frame.import, function.name());
  require(std::ssize(call.inputs) <= function.input_size() && std::ssize(call.outputs) <= function.output_size(),
          "the function has {} inputs and {} outputs", function.input_size(), function.output_size());
  Frame frame = {call.frame.import, function.opset_import().empty() ? call.frame.opsets : function.opset_import()};
  for (const std::string& name : function.attribute()) {
    if (call.attributes.contains(name)) call.attributes.at(name).is_read = true;
  }
  for (const pb::AttributeProto& fallback : function.attribute_proto()) {
    call.attributes.try_emplace(fallback.name(), Attribute{&fallback, &frame}).first->second.is_read = true;
  }
  frame.call_attributes = &call.attributes;
  frame.declare(function.value_info());
  for (int i = 0; i < function.input_size(); ++i) {
    frame.bind(function.input(i), i < std::ssize(call.inputs) ? call.inputs[i] : Binding());
  }
  call.is_asked_for.assign(call.inputs.size(), true);
  convert_nodes(frame, function.node());
  Outputs results;
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    call.outputs[i] = frame.find(function.output(static_cast<int>(i)));
    const Value& result = call.outputs[i].value;
    // Feeding or differentiating one result must not touch another that is computed from it.
    results.push_back(call.outputs.size() > 1 && result.has_value() ? identity(result) : result);
  }
  return results;
}

void require_all_read(NodeState& state, const Outputs& results) {
  const NodeContext node(state);
  std::string unread;
  for (const auto& [name, attribute] : state.attributes) {
    if (!attribute.is_read) unread += text("{}'{}'", unread.empty() ? "" : " and ", name);
  }
  if (!unread.empty()) node.refuse("the attribute {}", unread);
  for (size_t i = 0; i < state.inputs.size(); ++i) {
    if (state.inputs[i].value.has_value() && !state.is_asked_for[i]) node.refuse("input {}", i);
  }
  for (int i = 0; i < node.num_outputs(); ++i) {
    if (node.wants_output(i) && (i >= std::ssize(results) || !results[i].has_value())) node.refuse("output {}", i);
  }
}

// An output that the file does not declare gets the type of the first input, so that the nodes after it can be checked.
Outputs refuse(NodeState& state, const Refusal& refusal) {
  Values inputs;
  for (const Binding& input : state.inputs) {
    if (input.value.has_value()) inputs.push_back(input.value);
  }
  std::vector<TensorInfo> outputs;
  for (const std::string& name : state.proto.output()) {
    TensorInfo& info = outputs.emplace_back(declared_info(state.frame.declared_type(name)));
    if (info.dtype == DType::invalid) info.dtype = inputs.empty() ? float32 : inputs[0].dtype();
  }
  state.outputs.assign(outputs.size(), {.is_doubtful = true});
  return add_unsupported(refusal, inputs, outputs, build_context().name_prefix);
}

Outputs convert_or_refuse(NodeState& state) {
  const pb::NodeProto& proto = state.proto;
  // A file may define an op that we have, for the runtimes that lack it. Its definition is what it means.
  const pb::FunctionProto* function = state.frame.import.functions.find(proto);
  const Converter* converter = converters().find(canonical_domain(proto.domain()), proto.op_type());
  const std::string op = full_op_name(proto);
  if (function == nullptr && converter == nullptr) return refuse(state, {op, text("the op {}", op)});
  try {
    NodeContext node(state);
    Outputs results = function != nullptr ? inline_call(state, *function) : (*converter)(node);
    require_all_read(state, results);
    return results;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::resource_exhausted) throw;
    if (error.code() == ErrorCode::unimplemented && error.site().op.empty()) {
      return refuse(state, {op, text("{} of {}", error.cause(), op)});
    }
    return refuse(state, {.op = op,
                          .cause = error.cause(),
                          .is_lacking = false,
                          .is_consequence = std::ranges::any_of(state.inputs, &Binding::is_doubtful)});
  }
}

Origin* origin_for(const NodeState& state) {
  const std::string& op = state.proto.op_type();
  Origin origin;
  for (const Binding& input : state.inputs) {
    if (!input.value.has_value()) continue;
    if (input.origin == nullptr) return nullptr;
    if (!is_one_of(op, {"Shape", "Size"})) origin.sources.push_back(input.origin);
    if (op == "CastLike") break;
  }
  return &state.frame.import.origins.emplace_back(std::move(origin));
}

// What an output has in common with the inputs.
void inherit(const NodeState& state, Binding& output) {
  output.is_doubtful |= std::ranges::any_of(state.inputs, &Binding::is_doubtful);
  if (state.inputs.empty()) return;
  const Binding& first = state.inputs[0];
  if (first.narrow_type != ElementType::undefined &&
      is_one_of(state.proto.op_type(), {"Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Pad",
                                        "Slice", "Split", "Concat", "Gather", "Expand", "Tile", "TensorScatter"})) {
    output.narrow_type = first.narrow_type;
  }
  if (state.proto.op_type() == "Identity") output.is_optional = first.is_optional;
}

void convert_node(Frame& frame, const pb::NodeProto& proto) {
  count_conversion(frame.import);
  NodeState state = state_of(proto, frame);
  const std::string module = module_for(state);
  const Scope scope = name_scope(scope_name(proto, module));
  const int64_t first_id = next_node_id();
  const Outputs results = convert_or_refuse(state);
  Origin* const origin = origin_for(state);
  for (int i = 0; i < proto.output_size(); ++i) {
    if (proto.output(i).empty()) continue;
    Binding& binding = state.outputs[i];
    binding.value = results[i];
    const Output output = Access::output(binding.value);
    // A tensor that can be fed needs an output of its own.
    if (frame.publish && (output.node->id < first_id || tensor_name(output) != nullptr)) {
      binding.value = identity(binding.value, build_context().name_prefix);
    }
    binding.origin = origin;
    binding.module = module;
    inherit(state, binding);
    frame.bind(proto.output(i), std::move(binding));
  }
}

}  // namespace

const Tensor& TensorCache::get(const pb::TensorProto& proto) {
  Tensor& tensor = tensors_[&proto];
  if (!tensor.has_value()) tensor = file_.tensor(proto);
  return tensor;
}

const Tensor& TensorCache::get(const pb::SparseTensorProto& proto) {
  Tensor& tensor = tensors_[&proto];
  if (tensor.has_value()) return tensor;
  auto bytes = static_cast<double>(size_of(get(proto.values()).dtype()));
  for (const int64_t dim : proto.dims()) bytes *= static_cast<double>(std::max<int64_t>(dim, 0));
  dense_bytes_ += bytes;
  if (dense_bytes_ > static_cast<double>(limit_of(Limit::decompressed_bytes))) {
    fail_past(Limit::decompressed_bytes, text("the sparse tensors come to {:.0f} bytes", dense_bytes_));
  }
  return tensor = file_.tensor(proto);
}

const Binding& Frame::find(std::string_view name) const {
  for (const Frame* frame = this; frame != nullptr; frame = frame->outer) {
    if (const auto found = frame->bindings.find(name); found != frame->bindings.end()) return found->second;
  }
  fail(ErrorCode::not_found, "the tensor '{}' is used, but no node, input or initializer gives it", name);
}

const pb::TypeProto& Frame::declared_type(std::string_view name) const {
  for (const Frame* frame = this; frame != nullptr; frame = frame->outer) {
    if (const auto found = frame->declared.find(name); found != frame->declared.end()) return *found->second;
  }
  return pb::TypeProto::default_instance();
}

void Frame::declare(const google::protobuf::RepeatedPtrField<pb::ValueInfoProto>& infos) {
  for (const pb::ValueInfoProto& info : infos) declared[info.name()] = &info.type();
}

void Frame::bind(const std::string& name, Binding binding) {
  require(!bindings.contains(name), "two tensors are named '{}'", name);
  if (publish) publish(name, binding);
  bindings.emplace(name, std::move(binding));
}

TensorInfo declared_info(const pb::TypeProto& type) {
  if (type.has_sequence_type() || type.has_optional_type()) {
    const auto& container = type.has_sequence_type() ? type.sequence_type() : type.optional_type();
    const TensorInfo item = declared_info(container.elem_type());
    if (item.dtype == DType::invalid) return {};
    return {.dtype = DType::variant, .shape = {}, .element_dtype = item.dtype, .element_shape = item.shape};
  }
  return {.dtype = storage_type(static_cast<ElementType>(type.tensor_type().elem_type())),
          .shape = to_shape(type.tensor_type())};
}

Binding constant_binding(Import& import, const Tensor& tensor, int32_t type, std::string_view name) {
  const auto element = static_cast<ElementType>(type);
  return {.value = make_op("Const", {}, {{"value", tensor}, {"dtype", tensor.dtype()}}, name),
          .narrow_type = is_narrow(element) ? element : ElementType::undefined,
          .origin = &import.origins.emplace_back()};
}

void convert_nodes(Frame& frame, const Nodes& nodes) {
  for (const pb::NodeProto* node : sorted_nodes(nodes)) convert_node(frame, *node);
}

Bindings convert_subgraph(const Attribute& attribute, const Bindings& arguments) {
  const pb::GraphProto& graph = attribute.proto->g();
  const Frame& outer = *attribute.frame;
  const Nesting nesting(outer.import, graph.name());
  Frame frame = {outer.import, outer.opsets, &outer, outer.call_attributes};
  for (const auto* infos : {&graph.value_info(), &graph.output(), &graph.input()}) frame.declare(*infos);
  for (int i = 0; i < std::min<int64_t>(graph.input_size(), std::ssize(arguments)); ++i) {
    frame.bind(graph.input(i).name(), arguments[i]);
  }
  const auto add_constant = [&](const auto& proto, const pb::TensorProto& values) {
    if (frame.bindings.contains(values.name())) return;
    const Tensor& tensor = frame.import.tensors.get(proto);
    frame.bind(values.name(), constant_binding(frame.import, tensor, values.data_type(), node_name(values.name())));
  };
  for (const pb::TensorProto& tensor : graph.initializer()) add_constant(tensor, tensor);
  for (const pb::SparseTensorProto& sparse : graph.sparse_initializer()) add_constant(sparse, sparse.values());
  const auto is_bound = [&](const pb::ValueInfoProto& input) { return frame.bindings.contains(input.name()); };
  require(std::ssize(arguments) <= graph.input_size() && std::ranges::all_of(graph.input(), is_bound),
          "its graph takes {} inputs, but gets {}", graph.input_size(), arguments.size());
  convert_nodes(frame, graph.node());
  Bindings results;
  for (const pb::ValueInfoProto& output : graph.output()) {
    results.push_back(frame.find(output.name()));
    require(results.back().value.has_value(), "its graph gives '{}', which is left out", output.name());
  }
  return results;
}

}  // namespace engine::internal::onnx
