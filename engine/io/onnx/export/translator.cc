// Chooses for each node among folding, its writer, its lowering and refusal.
#include "engine/io/onnx/export/translator.h"

#include <algorithm>
#include <utility>

#include "engine/compiler/substitute.h"
#include "engine/graph/build.h"
#include "engine/graph/builtins.h"
#include "engine/graph/graph_data.h"
#include "engine/graph/infer.h"
#include "engine/graph/traits.h"
#include "engine/io/onnx/export/writers.h"
#include "engine/ops/control/branches.h"
#include "engine/ops/imported/unsupported.h"

namespace engine::internal::onnx_export {
namespace {

bool is_known(Output value) {
  return value.info().value.has_value() && value.info().dtype != DType::variant &&
         value.info().dtype != DType::resource;
}

Outputs outputs_of(Node& node) {
  Outputs outputs;
  for (int i = 0; i < std::ssize(node.outputs); ++i) outputs.push_back({&node, i});
  return outputs;
}

bool has_functions(const Node& node) {
  return std::ranges::any_of(node.attrs, [](const auto& attr) {
    const Attr& value = attr.second;
    return value.is<FunctionRef>() ||
           (value.is<std::vector<FunctionRef>>() && !value.as<std::vector<FunctionRef>>().empty());
  });
}

// A fill, or a weight in a wider type, would only make the file larger.
bool is_worth_folding(const Node& node) {
  int64_t budget = 1 << 14;
  for (const Output& input : node.inputs) budget += static_cast<int64_t>(input.info().value.byte_size());
  return std::ranges::all_of(node.outputs, [&](const TensorInfo& output) {
    const int64_t count = output.shape.num_elements();
    return count < 0 || count <= budget / static_cast<int64_t>(size_of(output.dtype));
  });
}

bool can_fold(const Node& node) {
  const auto is_data = [](const TensorInfo& output) {
    return kPlain.contains(output.dtype) || output.dtype == DType::string;
  };
  return node.effect == Effect::none && std::ranges::all_of(node.inputs, is_known) &&
         std::ranges::all_of(node.outputs, is_data);
}

bool can_lower(const Node& node) {
  if (!node.def->lower) return false;
  if (node.def->lowers_any_shape || has_trait(node, Trait::coarse) || is_ready(node)) return true;
  const std::vector<const ArgDef*> args = input_args(*node.def, node.attrs, node.inputs.size());
  for (size_t i = 0; i < args.size(); ++i) {
    if (args[i]->is_const && !is_known(node.inputs[i])) return false;
  }
  return lowers_unknown_sizes(node);
}

DType widened_type(DType dtype, Widening widening) {
  if (widening == Widening::none) return dtype;
  if (dtype == bfloat16 || (dtype == float16 && widening == Widening::float16_too)) return float32;
  if (dtype == uint32) return int64;
  return is_integer(dtype) && size_of(dtype) < 4 ? int32 : dtype;
}

Bundles run_writer(const Writer& writer, const Node& node, const Bundles& inputs) {
  Terms terms;
  for (const Bundle& input : inputs) {
    if (is_complex(input.tensor()->dtype)) refuse("of complex numbers");
    terms.push_back(cast(input.tensor(), widened_type(input.tensor()->dtype, writer.widening)));
  }
  Bundles results;
  for (const Term& term : writer.write(WriterContext(node, std::move(terms)))) results.push_back({.terms = {term}});
  return results;
}

}  // namespace

Translator::Translator(VariableValues values) : values_(std::move(values)), copies_(std::make_shared<GraphData>()) {}

Output Translator::bind(TensorInfo info, Bundle bundle) {
  Node node;
  node.type = "Placeholder";
  info.is_ref = false;
  node.outputs = {std::move(info)};
  const Output value = {&copies_->add(std::move(node)), 0};
  bundles_.emplace(value, std::move(bundle));
  return value;
}

Bundle Translator::bundle_of(Output value) const {
  const auto found = bundles_.find(value);
  if (found == bundles_.end()) {
    if (!is_known(value)) refuse("of a value that ONNX has no form for");
    return {.terms = {Term(value.info().value, value.node->source().name)}};
  }
  Bundle bundle = found->second;
  if (bundle.kind != Bundle::Kind::tensor || bundle.terms[0].is_known() || value.info().dtype == DType::resource)
    return bundle;
  return {.terms = {is_known(value) ? Term(value.info().value) : bundle.terms[0].with_shape(value.info().shape)}};
}

Outputs Translator::translate(const Source& source, const Outputs& feeds) {
  const auto guard = source.graph->lock();
  require(feeds.size() == source.subgraph.feeds.size(), "a function of {} arguments was given {}",
          source.subgraph.feeds.size(), feeds.size());
  Copies copies;
  for (size_t i = 0; i < feeds.size(); ++i) copies[source.subgraph.feeds[i]] = feeds[i];
  GraphWriter& writer = GraphWriter::current();
  const std::string outer_prefix = writer.prefix();
  for (Node* node : source.order) {
    const std::string name = scope_ + node->source().name;
    writer.set_prefix(name);
    translate_node(*node, copies);
    for (const Output& output : outputs_of(*node)) {
      const auto found = bundles_.find(copies.at(output));
      if (found == bundles_.end() || found->second.kind != Bundle::Kind::tensor || doubtful_.contains(found->first))
        continue;
      writer.describe(bundle_of(found->first).terms[0], output.index == 0 ? name : text("{}:{}", name, output.index));
    }
  }
  writer.set_prefix(outer_prefix);
  Outputs results;
  for (const Output& fetch : source.subgraph.fetches) results.push_back(copies.at(fetch));
  return results;
}

Outputs Translator::call(const Function& function, const Outputs& arguments) {
  struct Restore {
    ~Restore() { scope = std::move(outer); }
    std::string &scope, outer;
  } restore = {scope_, std::exchange(scope_, GraphWriter::current().prefix() + '/')};
  return translate(Source(function), arguments);
}

void Translator::translate_node(const Node& node, Copies& copies) {
  Outputs inputs;
  // What a lowering takes from outside itself is a copy already.
  for (const Output& input : node.inputs) inputs.push_back(copies.contains(input) ? copies.at(input) : input);
  const Outputs outputs = at_node(node, [&] { return emit(node, inputs); });
  const bool is_doubtful = std::ranges::any_of(inputs, [&](Output input) { return doubtful_.contains(input); });
  for (int i = 0; i < std::ssize(outputs); ++i) {
    copies.emplace(Output{const_cast<Node*>(&node), i}, outputs[i]);
    if (is_doubtful && std::ranges::find(inputs, outputs[i]) == inputs.end()) doubtful_.insert(outputs[i]);
  }
}

Outputs Translator::emit(const Node& original, const Outputs& inputs) {
  if (original.def == nullptr)
    return refuse_node(original, inputs, text("{}, which the engine lacks too", original.type));
  if (const std::optional<Refusal> refusal = refusal_of(original)) {
    return refuse_node(original, inputs, refusal->is_consequence ? "" : text("{}: {}", refusal->op, refusal->cause));
  }
  // Unlike a check or a print, a write changes what later runs give, so it cannot just be left out.
  if (original.def->effect == Effect::writes_variables) {
    fail(ErrorCode::invalid_argument,
         "an ONNX model cannot change variables; choose outputs that do not train, and call layers in inference mode");
  }
  if (has_trait(original, Trait::variable)) {
    const Tensor value = values_(original.source());
    const Bundle bundle = {.terms = {Term(value, original.source().name)}};
    if (original.outputs.at(0).is_ref) return {bind({value.dtype(), value.shape(), value}, bundle)};
    return {
        bind({.dtype = DType::resource, .shape = {}, .element_dtype = value.dtype(), .element_shape = value.shape()},
             bundle)};
  }
  const bool passes_variable =
      original.type == "_RefHandle" || original.type == "_HandleRef" || original.type == "RefIdentity";
  if ((passes_variable || has_trait(original, Trait::variable_read)) && !doubtful_.contains(inputs.at(0))) {
    const Bundle bundle = bundle_of(inputs[0]);
    const Term& value = bundle.tensor();
    if (original.type == "_RefHandle") {
      return {
          bind({.dtype = DType::resource, .shape = {}, .element_dtype = value->dtype, .element_shape = value->shape},
               bundle)};
    }
    return {bind({value->dtype, value->shape, value->known}, bundle)};
  }

  Node copy;
  copy.type = original.type;
  copy.attrs = original.attrs;
  copy.inputs = inputs;
  copy.origin = &original.source();
  copy.graph = copies_.get();
  try {
    infer(copy);
    return write(copies_->add(std::move(copy)));
  } catch (const Error& error) {
    // A failure inside a function has named its own node, and is not this op's.
    if (has_functions(original) && error.code() != ErrorCode::unimplemented &&
        error.site().node != original.source().name)
      throw;
    const bool is_doubtful = std::ranges::any_of(inputs, [&](Output input) { return doubtful_.contains(input); });
    const std::string& op = original.source().type;
    std::string reason = error.cause().empty() ? original.type : original.type + ' ' + error.cause();
    if (error.code() != ErrorCode::unimplemented) reason = text("{}: {}", original.type, error.cause());
    if (op != original.type) reason += text(", as part of {}", op);
    return refuse_node(original, inputs, is_doubtful && !error.cause().empty() ? "" : reason);
  }
}

Outputs Translator::write(Node& node) {
  if (has_trait(node, Trait::loop)) return settle(node, write_loop(*this, node));
  if (has_functions(node)) {
    const Selection selection = selection_of(node);
    const std::vector<FunctionRef> branches = branches_of(node);
    if (selection == Selection::none) return call(branches.at(0).get(), node.inputs);
    if (!is_known(node.inputs[0])) return settle(node, write_branches(*this, node));
    return call(branches[chosen_branch(selection, node.input(0).value, branches.size())].get(),
                Outputs(node.inputs.begin() + 1, node.inputs.end()));
  }
  Outputs outputs = outputs_of(node);
  const auto is_folded = [&] { return std::ranges::all_of(outputs, is_known); };  // Also of a check, which has none.
  const Writer* writer = writers().find(node.type);
  // An identity keeps the name of the weight behind it.
  const bool passes_on = node.def->lowers_any_shape && writer == nullptr;
  if (!is_folded() && can_fold(node) && (is_worth_folding(node) || (writer == nullptr && !node.def->lower)) &&
      !passes_on)
    kBuiltins.fold(node);
  if (outputs.empty() || (is_folded() && !passes_on)) return outputs;

  Bundles inputs;
  for (const Output& input : node.inputs) inputs.push_back(bundle_of(input));
  if (std::optional<Bundles> results = write_container_op(node, inputs)) return settle(node, std::move(*results));
  if (writer != nullptr) {
    try {
      return settle(node, run_writer(*writer, node, inputs));
    } catch (const Error&) {
      if (can_fold(node)) kBuiltins.fold(node);
      if (is_folded()) return outputs;
      if (!can_lower(node)) throw;
    }
  }
  if (!can_lower(node)) refuse(node.def->lower ? "with sizes that only a run can tell" : "");
  return lower(node);
}

Outputs Translator::settle(Node& node, Bundles results) {
  const Outputs outputs = outputs_of(node);
  for (size_t i = 0; i < outputs.size(); ++i) {
    Bundle& result = results.at(i);
    const DType dtype = node.outputs[i].dtype;
    if (kPlain.contains(dtype)) result.terms[0] = cast(result.tensor(), dtype);
    if (kPlain.contains(dtype) && result.terms[0].is_known())
      node.outputs[i] = {dtype, result.terms[0]->shape, result.terms[0]->known};
    bundles_[outputs[i]] = std::move(result);
  }
  return outputs;
}

Outputs Translator::lower(const Node& node) {
  const size_t first = copies_->size();
  Outputs outputs;
  {
    const Scope scope = enter({.graph = copies_, .origin = &node.source()});
    outputs = to_outputs(node.def->lower(LowerContext(node, to_values(node.inputs))));
  }
  Copies copies;
  for (const Node* part : copies_->nodes(first)) translate_node(*part, copies);
  for (Output& output : outputs) output = copies.contains(output) ? copies.at(output) : output;
  return outputs;
}

Outputs Translator::refuse_node(const Node& node, const Outputs& inputs, const std::string& reason) {
  Terms needed;
  for (const Output& input : inputs) {
    if (bundles_.contains(input)) std::ranges::copy(bundles_.at(input).flattened(), std::back_inserter(needed));
  }
  std::vector<DType> types;
  for (const TensorInfo& output : node.outputs) types.push_back(output.dtype);
  const Terms terms = GraphWriter::current().add_refusal(reason, needed, types);
  Outputs outputs;
  for (size_t i = 0; i < terms.size(); ++i) {
    TensorInfo info = node.outputs[i];
    info.value = {};
    doubtful_.insert(outputs.emplace_back(bind(std::move(info), {.terms = {terms[i]}})));
  }
  return outputs;
}

}  // namespace engine::internal::onnx_export
