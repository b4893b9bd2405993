// Diagonals and bands of matrices. Versions 2 and 3 of an op take a band of diagonals, and 3 its alignment too.
#include "engine/ops/array/diagonals.h"

#include "engine/math.h"
#include "engine/ops/array/dimensions.h"
#include "engine/ops/array/families.h"

namespace engine::internal {
namespace {

// The shape of the packed diagonals of `matrices`.
Shape packed_shape(const Shape& matrices, const Band& band) {
  const int64_t rows = matrices[-2];
  const int64_t columns = matrices[-1];
  for (const int64_t diagonal : {band.lower, band.upper}) {
    require(diagonal == 0 || ((rows < 0 || diagonal > -rows) && (columns < 0 || diagonal < columns)),
            "matrices of shape {} have no diagonal {}", matrices, diagonal);
  }
  Shape packed = sub_shape(matrices, 0, -2);
  if (band.count() > 1) packed.push_back(band.count());
  packed.push_back(band.longest(rows, columns));
  return packed;
}

void diag_rule(ShapeContext& context) {
  const Shape& packed = context.input_shape(0);
  const bool sized = context.input_count() > 1;
  if (sized) with_rank(context.input_shape(4), 0, "the padding value");
  const std::optional<Band> band = band_of(context, 1);
  if (!band) return;
  const int packed_axes = band->count() > 1 ? 2 : 1;
  require_min_rank(packed, packed_axes, "the diagonals");
  const Shape batch = sub_shape(packed, 0, -packed_axes);
  const std::optional<int64_t> given_rows = sized ? context.integer(2) : -1;
  const std::optional<int64_t> given_columns = sized ? context.integer(3) : -1;
  if (!given_rows || !given_columns || packed[-1] < 0) return context.set_output(concat_shapes(batch, {-1, -1}));

  // A side of -1 is as short as it can be, but when both are, the matrix is square.
  const int64_t least_rows = add_dims(packed[-1], std::max<int64_t>(-band->upper, 0));
  const int64_t least_columns = add_dims(packed[-1], std::max<int64_t>(band->lower, 0));
  Shape sides = {*given_rows == -1 ? least_rows : *given_rows, *given_columns == -1 ? least_columns : *given_columns};
  if (given_rows == -1 && given_columns == -1) sides = {std::max(sides[0], sides[1]), std::max(sides[0], sides[1])};
  const Shape matrices = concat_shapes(batch, sides);
  require(
      band->longest(sides[0], sides[1]) == packed[-1] && (packed_axes == 1 || dims_agree(packed[-2], band->count())),
      "diagonals of shape {} do not fit matrices of shape {}", packed, matrices);
  context.set_output(matrices);
}

void diag_part_rule(ShapeContext& context) {
  require_min_rank(context.input_shape(0), 2, "the input");
  if (context.input_count() > 1) with_rank(context.input_shape(2), 0, "the padding value");
  if (const std::optional<Band> band = band_of(context, 1))
    context.set_output(packed_shape(context.input_shape(0), *band));
}

void set_diag_rule(ShapeContext& context) {
  require_min_rank(context.input_shape(0), 2, "the input");
  same_shape(context);
  const std::optional<Band> band = band_of(context, 2);
  if (!band) return;
  const Shape packed = packed_shape(context.input_shape(0), *band);
  require(packed.is_compatible_with(context.input_shape(1)), "the diagonals must have shape {}, but have shape {}",
          packed, context.input_shape(1));
}

// Builds version 3 of an op, on the same band as the node whose gradient is being built.
class SameBand {
 public:
  SameBand(const GradientContext& context, int band_input)
      : band_(band_input < context.input_count() ? context.input(band_input) : constant(0)),
        zero_(scalar_like(context.output(), 0)) {
    const Attr* align = context.node().find_attr("align");
    attrs_ = {{"align", align != nullptr ? *align : Attr("LEFT_LEFT")}};
  }

  Value read(const Value& matrices) const { return make_op("MatrixDiagPartV3", {matrices, band_, zero_}, attrs_); }
  Value write(const Value& matrices, const Value& packed) const {
    return make_op("MatrixSetDiagV3", {matrices, packed, band_}, attrs_);
  }
  Value cleared(const Value& matrices) const { return write(matrices, zeros_like(read(matrices))); }

 private:
  Value band_;
  Value zero_;
  Attrs attrs_;
};

Values diag_gradient(const GradientContext& context) {
  const SameBand band(context, 1);
  if (context.input_count() == 1 || !context.needs(4)) return {band.read(context.grad())};
  return {band.read(context.grad()), {}, {}, {}, reduce_sum(band.cleared(context.grad()))};
}

Values diag_part_gradient(const GradientContext& context) {
  const SameBand band(context, 1);
  const Value spread = band.write(zeros_like(context.input()), context.grad());
  if (context.input_count() == 1 || !context.needs(2)) return {spread};
  return {spread, {}, reduce_sum(context.grad() - band.read(spread))};
}

Values set_diag_gradient(const GradientContext& context) {
  const SameBand band(context, 2);
  return {band.cleared(context.grad()), band.read(context.grad())};
}

void band_part_rule(ShapeContext& context) {
  const Shape& input = context.input_shape(0);
  require_min_rank(input, 2, "the input");
  for (const int side : {1, 2}) {
    with_rank(context.input_shape(side), 0, "a number of diagonals");
    const int64_t count = context.integer(side).value_or(0);
    require(input[side - 3] < 0 || count <= input[side - 3], "{} diagonals are too many for the shape {}", count,
            input);
  }
  same_shape(context);
}

// Diag and DiagPart pair each axis with a second one, as if the tensor were flat.
void tensor_diag_rule(ShapeContext& context) {
  require_min_rank(context.input_shape(0), 1, "the diagonal");
  context.set_output(concat_shapes(context.input_shape(0), context.input_shape(0)));
}

void tensor_diag_part_rule(ShapeContext& context) {
  const Shape& input = context.input_shape(0);
  if (!input.has_rank()) return;
  require(input.rank() > 0 && input.rank() % 2 == 0, "the input must have an even rank, but has shape {}", input);
  context.set_output(merge_shapes(sub_shape(input, 0, input.rank() / 2), sub_shape(input, input.rank() / 2)));
}

Values lower_tensor_diag(const LowerContext& context) {
  return {reshape(matrix_diag(reshape(context.input(), {-1})), context.output_shape())};
}

Values lower_tensor_diag_part(const LowerContext& context) {
  const int64_t side = context.output_shape().num_elements();
  return {reshape(matrix_diag_part(reshape(context.input(), {side, side})), context.output_shape())};
}

}  // namespace

std::optional<Band> band_of(const NodeView& view, int index) {
  if (index >= view.input_count()) return Band();
  const std::string align = view.node().type.ends_with("V3") ? view.attr<std::string>("align") : "LEFT_LEFT";
  require(align == "LEFT_LEFT" || align == "LEFT_RIGHT" || align == "RIGHT_LEFT" || align == "RIGHT_RIGHT",
          "the attribute 'align' must be LEFT_LEFT, LEFT_RIGHT, RIGHT_LEFT or RIGHT_RIGHT");
  const std::optional<Integers> ends = view.integers(index);
  if (!ends) return std::nullopt;
  if (ends->empty() || ends->size() > 2 || ends->front() > ends->back()) {
    fail("k must be one diagonal, or the lowest and the highest of a band, but is {}", list_text(*ends));
  }
  return Band{ends->front(), ends->back(), align.starts_with("LEFT"), align.ends_with("LEFT")};
}

void register_diagonal_ops(OpRegistry& registry) {
  const auto add_versions = [&](std::string_view op, std::string_view inputs, std::string_view band_inputs,
                                std::string_view output, const ShapeRule& rule, const GradientRule& gradient) {
    for (const std::string_view version : {"", "V2", "V3"}) {
      registry.add({.signature = text("{}{}<T: any>({}{}) -> ({}: T)", op, version, inputs,
                                      version.empty() ? "" : band_inputs, output),
                    .attrs = version == "V3" ? Attrs{{"align", "RIGHT_LEFT"}} : Attrs(),
                    .shape = rule,
                    .gradient = gradient,
                    .moves_elements = true});
    }
  };
  add_versions("MatrixDiag", "diagonal: T",
               ", const k: int32, const num_rows: int32, const num_cols: int32, padding_value: T", "output", diag_rule,
               diag_gradient);
  add_versions("MatrixDiagPart", "input: T", ", const k: int32, padding_value: T", "diagonal", diag_part_rule,
               diag_part_gradient);
  add_versions("MatrixSetDiag", "input: T, diagonal: T", ", const k: int32", "output", set_diag_rule,
               set_diag_gradient);
  registry.add({.signature = "MatrixBandPart<T: any, Tindex: index>"
                             "(input: T, const num_lower: Tindex, const num_upper: Tindex) -> (band: T)",
                .shape = band_part_rule,
                .gradient = adjoint_gradient("MatrixBandPart"),
                .moves_elements = true});
  registry.add({.signature = "Diag<T: number>(diagonal: T) -> (output: T)",
                .shape = tensor_diag_rule,
                .gradient = adjoint_gradient("DiagPart"),
                .lower = lower_tensor_diag});
  registry.add({.signature = "DiagPart<T: number>(input: T) -> (diagonal: T)",
                .shape = tensor_diag_part_rule,
                .gradient = adjoint_gradient("Diag"),
                .lower = lower_tensor_diag_part});
}

}  // namespace engine::internal

namespace engine {

using internal::make_op;

Value matrix_band_part(const Operand& input, const Operand& num_lower, const Operand& num_upper,
                       std::string_view name) {
  return make_op("MatrixBandPart", {input, num_lower, num_upper}, {}, name);
}

Value matrix_diag(const Operand& diagonal, std::string_view name) {
  return make_op("MatrixDiag", {diagonal}, {}, name);
}

Value matrix_diag_part(const Operand& input, std::string_view name) {
  return make_op("MatrixDiagPart", {input}, {}, name);
}

Value matrix_set_diag(const Operand& input, const Operand& diagonal, std::string_view name) {
  return make_op("MatrixSetDiag", {input, diagonal}, {}, name);
}

}  // namespace engine
