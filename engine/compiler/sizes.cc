// The table of sizes: symbols, assumptions, and the nodes that measure.
#include "engine/compiler/sizes.h"

#include <algorithm>

#include "engine/compiler/patterns.h"
#include "engine/compiler/specialize.h"
#include "engine/graph/graph_data.h"
#include "engine/graph/infer.h"
#include "engine/graph/signature.h"
#include "engine/ops/array/dimensions.h"

namespace engine::internal {
namespace {

// Here symbol s is axis s % kMaxRank of input s / kMaxRank.
struct Formulas : Object {
  static constexpr std::string_view kKind = "formulas of sizes";
  Dims sizes;
  Shape shape;
};

void measure_rule(ShapeContext& context) {
  const auto& formulas = object_as<Formulas>(context.attr<Tensor>("formulas"));
  const auto length = [&](int symbol) {
    const int64_t dim = context.input_shape(symbol / Shape::kMaxRank)[symbol % Shape::kMaxRank];
    return dim < 0 ? Size::unknown() : Size(dim);
  };
  Integers numbers;
  for (const Size& size : formulas.sizes) numbers.push_back(size.substitute(length).number().value_or(kUnknownInt));
  set_integers(context.output(), formulas.shape, numbers);
}

const OpDef& measure_op() {
  static const OpDef kOp = [] {
    OpDef def{.signature = "_Sizes<out_type: index>(inputs: *T) -> (sizes: out_type)",
              .attrs = {{"formulas", Attr()}},
              .shape = measure_rule};
    parse_signature(def);
    return def;
  }();
  return kOp;
}

bool holds_sizes(const TensorInfo& info) {
  return (kIndices.contains(info.dtype) || info.dtype == boolean) && is_small(info);
}

// Shows shape rules the elements that are numbers.
void publish(TensorInfo& output, const Dims& elements) {
  Integers numbers;
  for (const Size& element : elements) numbers.push_back(element.number().value_or(kUnknownInt));
  if (std::ranges::count(numbers, kUnknownInt) == 0) {
    output.value = Tensor(numbers, output.shape).cast(output.dtype);
    output.partial_value = Tensor();
  } else if (output.dtype != boolean && output.shape.rank() <= 1) {
    output.partial_value = Tensor(numbers, output.shape);
  }
}

}  // namespace

bool only_measures(const Node& node) {
  return node.def == &measure_op() || node.type == "Shape" || node.type == "ShapeN" || node.type == "Size" ||
         node.type == "Rank";
}

void Sizes::add_feeds(Node& feeds) {
  for (int i = 0; i < std::ssize(feeds.outputs); ++i) set_dims({&feeds, i}, {}, true);
  feed_symbols_ = static_cast<int>(symbols_.size());
}

void Sizes::analyze(Node& node) {
  for (int i = 0; i < std::ssize(node.outputs); ++i) {
    TensorInfo& output = node.outputs[i];
    if (output.value.has_value()) continue;
    if (output.shape.has_rank() && !output.shape.is_fully_defined()) {
      set_dims({&node, i}, output_dims(*this, node, i), shapes_are_foreseen(node));
    }
    if (node.effect != Effect::none || !kReal.contains(output.dtype)) continue;
    const auto foreseen = [&](Output input) { return value_is_foreseen(input); };
    if (std::ranges::all_of(node.inputs, foreseen)) entries_[{&node, i}].value_is_foreseen = true;
    if (!kIndices.contains(output.dtype) && output.dtype != boolean) continue;
    std::optional<Dims> found = output_elements(*this, node, i);
    if (!found) continue;
    if (output.shape == Shape{-1}) output.shape = {std::ssize(*found)};
    if (!holds_sizes(output) || output.shape.num_elements() != std::ssize(*found)) continue;
    publish(output, *found);
    Entry& entry = entries_[{&node, i}];
    entry.value_is_foreseen |= std::ranges::all_of(*found, [&](const Size& size) { return is_foreseen(size); });
    entry.elements = std::move(found);
  }
}

void Sizes::set_dims(Output value, Dims dims, bool are_foreseen) {
  Shape& shape = value.node->outputs[value.index].shape;
  if (!shape.has_rank() || shape.is_fully_defined()) return;
  if (std::ssize(dims) != shape.rank()) dims.assign(shape.rank(), Size::unknown());
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] >= 0) {
      dims[axis] = shape[axis];
    } else if (!dims[axis].is_never_negative()) {
      const int id = static_cast<int>(symbols_.size());
      symbols_.push_back({.value = value, .axis = axis, .is_foreseen = are_foreseen, .same_as = id});
      dims[axis] = Size::symbol(id);
    } else if (const std::optional<int64_t> number = dims[axis].number()) {
      shape.set(axis, *number);
    }
  }
  entries_[value].dims = std::move(dims);
}

std::vector<Output> Sizes::equivalents(const Node& node) {
  if (node.effect != Effect::none) return {};
  if (changes_nothing(*this, node)) return {node.inputs[0]};
  std::vector<Dims> lists;
  for (int i = 0; i < std::ssize(node.outputs); ++i) {
    const TensorInfo& output = node.outputs[i];
    std::optional<Dims> list = elements({const_cast<Node*>(&node), i});
    if (!list || output.dtype == boolean || output.shape.rank() > 1 || !std::ranges::all_of(*list, &Size::is_known))
      return {};
    lists.push_back(*std::move(list));
  }
  std::vector<Output> measured;
  for (size_t i = 0; i < lists.size(); ++i) {
    measured.push_back(measure(*node.graph, lists[i], node.outputs[i].dtype, node.outputs[i].shape, node.source()));
  }
  return measured;
}

Output Sizes::measure(GraphData& graph, const Dims& sizes, DType dtype, const Shape& shape, const Node& origin) {
  Output& result = measures_[{dtype, shape.rank(), sizes}];
  if (result.node != nullptr) return result;
  Node& node = add_bare_node(graph, measure_op(), origin);
  const auto as_input = [&](int id) {
    const Symbol& symbol = symbols_[id];
    const auto place = std::ranges::find(node.inputs, symbol.value) - node.inputs.begin();
    if (place == std::ssize(node.inputs)) node.inputs.push_back(symbol.value);
    return Size::symbol(static_cast<int>(place) * Shape::kMaxRank + symbol.axis);
  };
  const auto formulas = std::make_shared<Formulas>();
  formulas->shape = shape;
  for (const Size& size : sizes) formulas->sizes.push_back(size.substitute(as_input));
  node.attrs = {{"formulas", object_tensor(DType::variant, formulas)}, {"out_type", dtype}};
  infer(node);
  result = {&node, 0};
  const bool foreseen = std::ranges::all_of(sizes, [&](const Size& size) { return is_foreseen(size); });
  entries_[result] = {.elements = sizes, .value_is_foreseen = foreseen};
  return result;
}

void Sizes::inherit(Output value, Output replaced) {
  if (!std::ranges::all_of(dims(value), &Size::is_known)) entries_[value].dims = dims(replaced);
}

Dims Sizes::dims(Output value) const {
  const Shape& shape = value.info().shape;
  if (!shape.has_rank() || shape.is_fully_defined()) return Dims(shape.begin(), shape.end());
  const auto entry = entries_.find(value);
  const bool is_listed = entry != entries_.end() && std::ssize(entry->second.dims) == shape.rank();
  return is_listed ? renamed(entry->second.dims) : Dims(shape.rank(), Size::unknown());
}

std::optional<Dims> Sizes::elements(Output value) const {
  const TensorInfo& info = value.info();
  if (!holds_sizes(info)) return std::nullopt;
  if (info.value.has_value()) {
    const Integers numbers = info.value.to_vector<int64_t>();
    return Dims(numbers.begin(), numbers.end());
  }
  const auto entry = entries_.find(value);
  if (entry != entries_.end() && entry->second.elements) return renamed(*entry->second.elements);
  return Dims(info.shape.num_elements(), Size::unknown());
}

Size Sizes::renamed(const Size& size) const {
  if (std::ranges::all_of(size.symbols(), [&](int id) { return symbols_[id].same_as == id; })) return size;
  return size.substitute([&](int id) {
    while (symbols_[id].same_as != id) id = symbols_[id].same_as;
    return Size::symbol(id);
  });
}

Dims Sizes::renamed(Dims sizes) const {
  for (Size& size : sizes) size = renamed(size);
  return sizes;
}

bool Sizes::equal(const Size& a, const Size& b) const {
  if (a == b) return a.is_known();
  const Size difference = renamed(a - b);
  return difference == 0 || assumptions_.contains({difference}) || assumptions_.contains({difference * -1});
}

bool Sizes::equal(const Dims& a, const Dims& b) const {
  return std::ranges::equal(a, b, [&](const Size& x, const Size& y) { return equal(x, y); });
}

bool Sizes::assume_equal(const Size& a, const Size& b) {
  if (equal(a, b)) return true;
  const Size x = renamed(a), y = renamed(b), difference = x - y;
  if (difference.number() || !is_foreseen(difference)) return false;
  assumptions_.insert({difference});
  // Only symbols are renamed. A length put as "total - past" would change with every token, though it stays 1.
  if (const auto first = x.lone_symbol(), second = y.lone_symbol(); first && second) {
    symbols_[std::max(*first, *second)].same_as = std::min(*first, *second);
  }
  return true;
}

bool Sizes::assume_nonzero(const Size& size) {
  if (size.number() || !is_foreseen(size)) return size.number().value_or(0) != 0;
  assumptions_.insert({.size = size, .is_zero = false});
  return true;
}

bool Sizes::is_of_feeds(const Size& size) const {
  return std::ranges::all_of(size.symbols(), [&](int id) { return id < feed_symbols_; });
}

bool Sizes::is_foreseen(const Size& size) const {
  return size.is_known() && std::ranges::all_of(size.symbols(), [&](int id) { return symbols_[id].is_foreseen; });
}

bool Sizes::shape_is_foreseen(Output value) const {
  return value.info().shape.has_rank() &&
         std::ranges::all_of(dims(value), [&](const Size& size) { return is_foreseen(size); });
}

bool Sizes::value_is_foreseen(Output value) const {
  const auto entry = entries_.find(value);
  return value.info().value.has_value() || (entry != entries_.end() && entry->second.value_is_foreseen);
}

// A wrong yes costs only time: the second stage finds an assumption that it cannot check, and the program is not used.
bool Sizes::shapes_are_foreseen(const Node& node) const {
  const KernelDef* kernel = kernels_.find(node.type);
  if (kernel != nullptr && kernel->prepare_tensors) return false;
  const std::vector<const ArgDef*> args = input_args(*node.def, node.attrs, node.inputs.size());
  for (size_t i = 0; i < args.size(); ++i) {
    if (!(args[i]->is_const ? value_is_foreseen(node.inputs[i]) : shape_is_foreseen(node.inputs[i]))) return false;
  }
  return true;
}

}  // namespace engine::internal
