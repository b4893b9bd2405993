// Making, reshaping, slicing and joining tensors. A list of integers, such as a shape, may mix numbers and Values.
#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/operand.h"

namespace engine {

// Shapes.

/// The dimensions of `input` in a run, as a vector. `input.shape()` is what is known of them beforehand.
Value shape(const Operand& input, DType out_type = int32, std::string_view name = {});
/// The shape of each of `inputs`.
std::vector<Value> shape_n(const Operands& inputs, DType out_type = int32, std::string_view name = {});
/// The number of dimensions, as an int32 scalar.
Value rank(const Operand& input, std::string_view name = {});
/// The number of elements.
Value size(const Operand& input, DType out_type = int32, std::string_view name = {});
/// `input`, which must fit `shape`. That is checked as early as possible, and known from here on.
ENGINE_MUST_RUN Value ensure_shape(const Operand& input, const Shape& shape, std::string_view name = {});

/// The same elements in another shape. One dimension may be -1, and takes up the rest.
Value reshape(const Operand& tensor, const Operand& shape, std::string_view name = {});
/// Inserts a dimension of 1, which becomes `axis` of the result.
Value expand_dims(const Operand& input, const Operand& axis, std::string_view name = {});
/// Removes the given dimensions of 1, or all of them.
Value squeeze(const Operand& input, const std::vector<int64_t>& axes = {}, std::string_view name = {});
/// Axis i of the result is axis `perm[i]` of `input`. By default the axes are reversed.
Value transpose(const Operand& input, const Operand& perm = {}, std::string_view name = {});
/// Swaps the last two axes.
Value matrix_transpose(const Operand& input, std::string_view name = {});
/// The same bits as another type. A narrower type adds a last axis, and a wider one takes it away.
Value bitcast(const Operand& input, DType type, std::string_view name = {});

/// Repeats `input` to `shape`, as element-wise ops do.
Value broadcast_to(const Operand& input, const Operand& shape, std::string_view name = {});
/// The shape that two shapes broadcast to.
Value broadcast_dynamic_shape(const Operand& shape_x, const Operand& shape_y, std::string_view name = {});
/// For each of two shapes, the axes to sum over to undo their broadcast.
std::pair<Value, Value> broadcast_gradient_args(const Operand& shape_x, const Operand& shape_y,
                                                std::string_view name = {});

// Generators.

/// A tensor of shape `dims` that repeats the scalar `value`.
Value fill(const Operand& dims, const Operand& value, std::string_view name = {});
/// Zeros, false or empty strings; ones or true.
Value zeros(const Operand& shape, DType dtype = float32, std::string_view name = {});
Value ones(const Operand& shape, DType dtype = float32, std::string_view name = {});
/// The same in the shape of `input`, and by default in its type.
Value zeros_like(const Operand& input, DType dtype = DType::invalid, std::string_view name = {});
Value ones_like(const Operand& input, DType dtype = DType::invalid, std::string_view name = {});

/// The options of `range`.
struct RangeOptions {
  /// By default the type of the Values among the bounds, or else the widest of the literals' types.
  DType dtype = DType::invalid;
  std::string name = {};
};

/// The numbers from `start` up to but without `limit`, in steps of `delta` or 1. `range(n)` is 0 to n - 1.
Value range(const Operand& start, const Operand& limit = {}, const Operand& delta = {},
            const RangeOptions& options = {});

/// The options of `eye`.
struct EyeOptions {
  /// As many as the rows by default.
  Operand num_columns = {};
  /// Leading dimensions, along which the matrix is repeated.
  Operand batch_shape = {};
  DType dtype = float32;
  std::string name = {};
};

/// The identity matrix.
Value eye(const Operand& num_rows, const EyeOptions& options = {});

/// The options of `one_hot`.
struct OneHotOptions {
  /// One and zero by default.
  Operand on_value = {};
  Operand off_value = {};
  /// Where the new axis goes; -1 is last.
  int64_t axis = -1;
  /// By default the type of those values, or float32.
  DType dtype = DType::invalid;
  std::string name = {};
};

/// For each index, `depth` elements that are on at that index only. An index out of range leaves all of them off.
Value one_hot(const Operand& indices, const Operand& depth, const OneHotOptions& options = {});

// Joining and splitting.

/// Joins tensors along an axis that they have.
Value concat(const Operands& values, const Operand& axis, std::string_view name = {});
/// Joins tensors of one shape along a new axis.
Value stack(const Operands& values, int64_t axis = 0, std::string_view name = {});
/// Cuts along `axis` into a number of equal parts, or into parts of the listed sizes, of which one may be -1.
std::vector<Value> split(const Operand& value, const Operand& num_or_size_splits, const Operand& axis = 0,
                         std::string_view name = {});

/// The options of `unstack`.
struct UnstackOptions {
  /// The length of the axis, which is needed if it is not known.
  int64_t num = -1;
  std::string name = {};
};

/// The slices along `axis`, without that axis.
std::vector<Value> unstack(const Operand& value, int64_t axis = 0, const UnstackOptions& options = {});

// Slicing.

/// The block of `size` that starts at `begin`. A size of -1 reaches to the end.
Value slice(const Operand& input, const Operand& begin, const Operand& size, std::string_view name = {});

/// Bit i of each mask is about entry i of `begin`, `end` and `strides`.
struct StridedSliceOptions {
  int64_t begin_mask = 0;        ///< From the start, whatever `begin` says.
  int64_t end_mask = 0;          ///< To the end, whatever `end` says.
  int64_t ellipsis_mask = 0;     ///< The whole of all the axes that the other entries leave.
  int64_t new_axis_mask = 0;     ///< A new axis of length 1.
  int64_t shrink_axis_mask = 0;  ///< Only position `begin`, and without the axis.
  std::string name = {};
};

/// Slices each axis from `begin` to `end` in steps of `strides` or 1. `index` says the same more readably.
Value strided_slice(const Operand& input, const Operand& begin, const Operand& end, const Operand& strides = {},
                    const StridedSliceOptions& options = {});

/// NumPy's `start:stop:step`, of which any part may be left out: `Slice{}`, `Slice{1, -1}`, `Slice{.step = -1}`.
struct Slice {
  Operand start = {};
  Operand stop = {};
  Operand step = {};
};

/// One item of a NumPy subscript: a position, a Slice, `newaxis` or `ellipsis`.
class Subscript {
 public:
  /// Which of those it is.
  enum class Kind { position, slice, new_axis, ellipsis };

  template <std::convertible_to<Operand> T>
  Subscript(const T& position, std::source_location where = ENGINE_CALLER)
      : kind_(Kind::position), bounds_{Operand(position, where), {}, {}} {}
  Subscript(Slice bounds) : kind_(Kind::slice), bounds_(std::move(bounds)) {}
  Subscript(Kind kind) : kind_(kind) {}

  Kind kind() const { return kind_; }
  /// A position is its `start`.
  const Slice& bounds() const { return bounds_; }

 private:
  Kind kind_;
  Slice bounds_;
};

/// NumPy's `None` and `...`.
inline constexpr Subscript::Kind newaxis = Subscript::Kind::new_axis, ellipsis = Subscript::Kind::ellipsis;

/// NumPy's `input[0, 1:, ..., None]` is `index(input, {0, Slice{1}, ellipsis, newaxis})`.
Value index(const Operand& input, const std::vector<Subscript>& subscripts, std::string_view name = {});

// Rearranging.

/// Repeats `input` `multiples[i]` times along each axis i.
Value tile(const Operand& input, const Operand& multiples, std::string_view name = {});
/// Reverses the listed axes.
Value reverse(const Operand& tensor, const Operand& axes, std::string_view name = {});
/// Moves elements `shift` places along `axis`, wrapping around. Both may be lists.
Value roll(const Operand& input, const Operand& shift, const Operand& axis, std::string_view name = {});

/// The options of `reverse_sequence`.
struct ReverseSequenceOptions {
  int64_t seq_axis = 1;
  int64_t batch_axis = 0;
  std::string name = {};
};

/// Reverses the first `seq_lengths[i]` steps of each sequence i.
Value reverse_sequence(const Operand& input, const Operand& seq_lengths, const ReverseSequenceOptions& options = {});

/// What `pad` adds: a constant, or a mirror image without or with the edge itself.
enum class PadMode { constant, reflect, symmetric };

/// The options of `pad`.
struct PadOptions {
  PadMode mode = PadMode::constant;
  /// Zero by default.
  Operand constant_values = {};
  std::string name = {};
};

/// Adds `paddings[i][0]` elements before axis i and `paddings[i][1]` after it.
Value pad(const Operand& tensor, const Operand& paddings, const PadOptions& options = {});

/// Moves square blocks of the pixels of NHWC images into the channels, and back.
Value space_to_depth(const Operand& input, int64_t block_size, std::string_view name = {});
Value depth_to_space(const Operand& input, int64_t block_size, std::string_view name = {});
/// Pads the axes after the batch and moves blocks of them into the batch; and back, cropping the result.
Value space_to_batch(const Operand& input, const Operand& block_shape, const Operand& paddings,
                     std::string_view name = {});
Value batch_to_space(const Operand& input, const Operand& block_shape, const Operand& crops,
                     std::string_view name = {});

// Matrices, which are the last two axes.

/// Zeroes all but `num_lower` diagonals below the main one and `num_upper` above it. A negative number keeps them all.
Value matrix_band_part(const Operand& input, const Operand& num_lower, const Operand& num_upper,
                       std::string_view name = {});
/// Square matrices with the given main diagonals.
Value matrix_diag(const Operand& diagonal, std::string_view name = {});
/// The main diagonals.
Value matrix_diag_part(const Operand& input, std::string_view name = {});
/// `input` with other main diagonals.
Value matrix_set_diag(const Operand& input, const Operand& diagonal, std::string_view name = {});

// Selecting by index. An index out of range fails the run, unless it is said otherwise.

/// The options of `gather`.
struct GatherOptions {
  /// By default the first axis after the batch dimensions.
  std::optional<int64_t> axis = {};
  /// Leading dimensions that `params` and `indices` share: each item of the batch has its own indices.
  int64_t batch_dims = 0;
  std::string name = {};
};

/// The slices of `params` at `indices` along one axis.
Value gather(const Operand& params, const Operand& indices, const GatherOptions& options = {});
/// The slices of `params` whose leading coordinates are listed along the last axis of `indices`.
Value gather_nd(const Operand& params, const Operand& indices, std::string_view name = {});
/// Zeros of `shape`, with `updates` added where `gather_nd` would read them.
Value scatter_nd(const Operand& indices, const Operand& updates, const Operand& shape, std::string_view name = {});
/// A copy of `tensor` that is changed where `gather_nd` would read. Repeated indices apply in order.
Value tensor_scatter_nd_update(const Operand& tensor, const Operand& indices, const Operand& updates,
                               std::string_view name = {});
Value tensor_scatter_nd_add(const Operand& tensor, const Operand& indices, const Operand& updates,
                            std::string_view name = {});
Value tensor_scatter_nd_sub(const Operand& tensor, const Operand& indices, const Operand& updates,
                            std::string_view name = {});

/// The coordinates of the true or nonzero elements, as the rows of an int64 matrix.
Value where(const Operand& condition, std::string_view name = {});
/// The slices of `tensor` where `mask`, which has the shape of its dimensions from `axis` on, is true.
Value boolean_mask(const Operand& tensor, const Operand& mask, int64_t axis = 0, std::string_view name = {});
/// For each of `lengths`, a row of `maxlen` booleans that begins with that many true ones. By default the longest fits.
Value sequence_mask(const Operand& lengths, const Operand& maxlen = {}, std::string_view name = {});

/// Deals the slices of `data` out to the parts that the int32 `partitions` name, keeping their order.
std::vector<Value> dynamic_partition(const Operand& data, const Operand& partitions, int64_t num_partitions,
                                     std::string_view name = {});
/// Puts the slices of each `data[i]` at the int32 `indices[i]`. The last of a repeated index wins, and gaps are zero.
Value dynamic_stitch(const Operands& indices, const Operands& data, std::string_view name = {});

/// The elements of the vector `x` that are not in `y`, and their positions in `x`.
std::pair<Value, Value> setdiff1d(const Operand& x, const Operand& y, DType index_dtype = int32,
                                  std::string_view name = {});
/// The distinct elements of the vector `x` in order of appearance, and for each element of `x` its position among them.
std::pair<Value, Value> unique(const Operand& x, DType out_idx = int32, std::string_view name = {});
/// The vector y with y[x[i]] = i.
Value invert_permutation(const Operand& x, std::string_view name = {});

}  // namespace engine
