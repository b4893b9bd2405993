// Moving blocks of space into the channels or the batch, and back. All lower to a transposition between reshapes.
#include <algorithm>

#include "engine/ops/array/dimensions.h"
#include "engine/ops/array/families.h"

namespace engine::internal {
namespace {

int64_t divide_dim(int64_t dim, int64_t divisor, std::string_view what) {
  if (dim < 0 || divisor < 0) return -1;
  require(dim % divisor == 0, "{} must be a multiple of {}, but is {}", what, divisor, dim);
  return dim / divisor;
}

int64_t block_size(const NodeView& view) {
  const int64_t block = view.attr<int64_t>("block_size");
  require(block >= 2, "the attribute 'block_size' must be 2 or more, but is {}", block);
  return block;
}

bool channels_last(const NodeView& view) {
  const auto& format = view.attr<std::string>("data_format");
  require(format == "NHWC" || format == "NCHW", "the attribute 'data_format' must be NHWC or NCHW");
  return format == "NHWC";
}

// Splits the input's axes into `split_dims`, permutes them, and merges them into `result`.
Value shuffle_axes(const Value& input, const Shape& split_dims, const Integers& perm, const Shape& result) {
  const auto listed = [](const Shape& dims) { return Integers(dims.begin(), dims.end()); };
  return reshape(transpose(reshape(input, listed(split_dims)), perm), listed(result));
}

void depth_rule(ShapeContext& context, bool to_depth) {
  const int64_t block = block_size(context);
  const int64_t area = multiply_dims(block, block);
  const int channels = channels_last(context) ? 3 : 1;
  Shape result = with_rank(context.input_shape(0), 4, "the input");
  for (int axis = 1; axis < 4; ++axis) {
    const int64_t factor = axis == channels ? area : block;
    result.set(axis, (axis == channels) == to_depth
                         ? multiply_dims(result[axis], factor)
                         : divide_dim(result[axis], factor, to_depth ? "each side of the image" : "the depth"));
  }
  context.set_output(result);
}

Values lower_space_to_depth(const LowerContext& context) {
  const int64_t block = block_size(context);
  const Shape& in = context.input_shape(0);
  const Shape& out = context.output_shape();
  if (channels_last(context)) {
    return {shuffle_axes(context.input(), {in[0], out[1], block, out[2], block, in[3]}, {0, 1, 3, 2, 4, 5}, out)};
  }
  return {shuffle_axes(context.input(), {in[0], in[1], out[2], block, out[3], block}, {0, 3, 5, 1, 2, 4}, out)};
}

Values lower_depth_to_space(const LowerContext& context) {
  const int64_t block = block_size(context);
  const Shape& in = context.input_shape(0);
  const Shape& out = context.output_shape();
  if (channels_last(context)) {
    return {shuffle_axes(context.input(), {in[0], in[1], in[2], block, block, out[3]}, {0, 1, 3, 2, 4, 5}, out)};
  }
  return {shuffle_axes(context.input(), {in[0], block, block, out[1], in[2], in[3]}, {0, 3, 4, 1, 5, 2}, out)};
}

// The blocks and the paddings or crops of the spatial axes, with -1 where unknown.
struct Blocking {
  Integers blocks;
  Integers margins;
};

// The old ops have two spatial axes and an attribute in place of `block_shape`.
std::optional<Blocking> blocking_of(const NodeView& view) {
  const bool old = view.input_count() == 2;
  if (old) with_rank(view.input_shape(0), 4, "the input");
  std::optional<Integers> blocks = old ? Integers(2, block_size(view)) : listed_integers(view, 1, "the block shape");
  if (!blocks) return std::nullopt;
  for (int64_t& block : *blocks) {
    require(block > 0 || block == kUnknownInt, "a block cannot have size {}", block);
    block = std::max<int64_t>(block, -1);
  }
  int count = Shape::unknown(std::ssize(*blocks)).rank();
  require_min_rank(view.input_shape(0), count + 1, "for these blocks the input");
  return Blocking{*blocks, listed_pairs(view, view.input_count() - 1, count, "the paddings or crops")};
}

void batch_rule(ShapeContext& context, bool to_batch) {
  Shape result = context.input_shape(0);
  const std::optional<Blocking> blocking = blocking_of(context);
  if (!blocking) return context.set_output(Shape::unknown(result.rank()));
  for (int64_t i = 0; i < std::ssize(blocking->blocks); ++i) {
    const int64_t block = blocking->blocks[i];
    const int64_t margin = add_dims(blocking->margins[2 * i], blocking->margins[2 * i + 1]);
    if (to_batch) {
      result.set(0, multiply_dims(result[0], block));
      result.set(i + 1, divide_dim(add_dims(result[i + 1], margin), block, "each padded length"));
    } else {
      const int64_t length = multiply_dims(result[i + 1], block);
      require(length < 0 || margin <= length, "cannot crop {} from a length of {}", margin, length);
      result.set(0, divide_dim(result[0], block, "the batch"));
      result.set(i + 1, length < 0 || margin < 0 ? -1 : length - margin);
    }
  }
  context.set_output(result);
}

// The axes of the padded space, as [batch, count 1, block 1, count 2, block 2..., rest], and their order in the batched
// form, [block 1, block 2..., batch, count 1, count 2..., rest].
struct BlockLayout {
  Shape padded;
  Shape split_dims;
  Integers batched_order;

  BlockLayout(const Integers& blocks, const Shape& space, const Shape& batched) : padded(space), split_dims{space[0]} {
    const int count = static_cast<int>(blocks.size());
    for (int i = 0; i < count; ++i) {
      padded.set(i + 1, batched[i + 1] * blocks[i]);
      split_dims = concat_shapes(split_dims, {batched[i + 1], blocks[i]});
      batched_order.push_back(2 * i + 2);
    }
    split_dims.push_back(sub_shape(space, count + 1).num_elements());
    batched_order.push_back(0);
    for (int i = 0; i <= count; ++i) batched_order.push_back(2 * i + 1);
  }
};

Values lower_space_to_batch(const LowerContext& context) {
  const auto [blocks, margins] = *blocking_of(context);
  const BlockLayout layout(blocks, context.input_shape(0), context.output_shape());
  Value space = context.input();
  if (layout.padded != space.shape()) {
    Tensor paddings(int64, {layout.padded.rank(), 2});
    std::ranges::copy(margins, paddings.values<int64_t>().begin() + 2);
    space = pad(space, paddings);
  }
  return {shuffle_axes(space, layout.split_dims, layout.batched_order, context.output_shape())};
}

Values lower_batch_to_space(const LowerContext& context) {
  const auto [blocks, margins] = *blocking_of(context);
  const Shape& result = context.output_shape();
  const BlockLayout layout(blocks, result, context.input_shape(0));
  Shape batched;
  Integers perm(layout.batched_order.size());
  for (const int64_t axis : layout.batched_order) {
    perm[axis] = batched.rank();
    batched.push_back(layout.split_dims[axis]);
  }
  const Value space = shuffle_axes(context.input(), batched, perm, layout.padded);
  if (layout.padded == result) return {space};
  Integers begin(result.rank(), 0);
  for (size_t i = 0; i < blocks.size(); ++i) begin[i + 1] = margins[2 * i];
  return {slice(space, begin, Integers(result.begin(), result.end()))};
}

// Registers two ops, each of which is the gradient of the other.
void add_pair(OpRegistry& registry, const std::string& from_space, const std::string& to_space, const Attrs& attrs,
              void (*rule)(ShapeContext&, bool), const Lowering& lower_from_space, const Lowering& lower_to_space) {
  for (const bool leaves_space : {true, false}) {
    const std::string& other = leaves_space ? to_space : from_space;
    registry.add({.signature = leaves_space ? from_space : to_space,
                  .attrs = attrs,
                  .shape = [=](ShapeContext& context) { rule(context, leaves_space); },
                  .gradient = adjoint_gradient(other.substr(0, other.find('<'))),
                  .lower = leaves_space ? lower_from_space : lower_to_space});
  }
}

}  // namespace

void register_block_ops(OpRegistry& registry) {
  add_pair(registry, "SpaceToDepth<T: any>(input: T) -> (output: T)", "DepthToSpace<T: any>(input: T) -> (output: T)",
           {{"block_size", Attr()}, {"data_format", "NHWC"}}, depth_rule, lower_space_to_depth, lower_depth_to_space);
  add_pair(registry,
           "SpaceToBatchND<T: any, Tblock_shape: index, Tpaddings: index>"
           "(input: T, const block_shape: Tblock_shape, const paddings: Tpaddings) -> (output: T)",
           "BatchToSpaceND<T: any, Tblock_shape: index, Tcrops: index>"
           "(input: T, const block_shape: Tblock_shape, const crops: Tcrops) -> (output: T)",
           {}, batch_rule, lower_space_to_batch, lower_batch_to_space);
  add_pair(registry, "SpaceToBatch<T: any, Tpaddings: index>(input: T, const paddings: Tpaddings) -> (output: T)",
           "BatchToSpace<T: any, Tidx: index>(input: T, const crops: Tidx) -> (output: T)", {{"block_size", Attr()}},
           batch_rule, lower_space_to_batch, lower_batch_to_space);
}

}  // namespace engine::internal

namespace engine {

using internal::make_op;

Value space_to_depth(const Operand& input, int64_t block_size, std::string_view name) {
  return make_op("SpaceToDepth", {input}, {{"block_size", block_size}}, name);
}

Value depth_to_space(const Operand& input, int64_t block_size, std::string_view name) {
  return make_op("DepthToSpace", {input}, {{"block_size", block_size}}, name);
}

Value space_to_batch(const Operand& input, const Operand& block_shape, const Operand& paddings, std::string_view name) {
  return make_op("SpaceToBatchND", {input, block_shape, paddings}, {}, name);
}

Value batch_to_space(const Operand& input, const Operand& block_shape, const Operand& crops, std::string_view name) {
  return make_op("BatchToSpaceND", {input, block_shape, crops}, {}, name);
}

}  // namespace engine
