// The writers of slices, gathers, scatters, diagonals and searches.
#include <algorithm>
#include <limits>

#include "engine/io/onnx/export/writers.h"
#include "engine/ops/array/gather.h"

namespace engine::internal::onnx_export {
namespace {

Term plain_slice(Given node) {
  const Term begin = listed(node[1]), size = listed(node[2]);
  return slice(node[0], begin, where(size < 0, kToEnd, begin + size));
}

// Of `x`, by inputs 1 to 3 and the masks. Axes after an ellipsis count from the back, so no rank is needed.
Term strided_slice(Given node, const Term& x) {
  const int count =
      static_cast<int>(std::max({node.input_shape(1)[0], node.input_shape(2)[0], node.input_shape(3)[0]}));
  if (count < 0) refuse("with an unknown number of bounds");
  const auto has = [&](const char* mask, int i) { return (node.attr<int64_t>(mask) >> i & 1) != 0; };
  const auto bound = [&](int input, int i) {
    const std::optional<Integers> partial = node.partial_integers(input);
    return partial && (*partial)[i] != kUnknownInt ? Term(Tensor((*partial)[i])) : gather(listed(node[input]), i);
  };
  Terms starts, ends, steps;
  Integers axes, dropped, added;
  int64_t from = 0, to = 0;  // The next axes of the input and of the output.
  for (int i = 0; i < count; ++i) {
    if (has("ellipsis_mask", i)) {
      from = to = 0;
      for (int later = i + 1; later < count; ++later) {
        from -= !has("new_axis_mask", later);
        to -= has("new_axis_mask", later) || !has("shrink_axis_mask", later);
      }
      continue;
    }
    if (has("new_axis_mask", i)) {
      added.push_back(to++);
      continue;
    }
    const int64_t axis = from++;
    Term start = bound(1, i), end, step = 1;
    if (has("shrink_axis_mask", i)) {
      end = where(equal(start, -1), kToEnd, start + 1);
      dropped.push_back(axis);
    } else {
      ++to;
      step = bound(3, i);
      const bool is_whole =
          has("begin_mask", i) && has("end_mask", i) && step.is_known() && step->known.item<int64_t>() == 1;
      if (is_whole) continue;
      const Term forward = step > 0;
      end = has("end_mask", i) ? where(forward, kToEnd, INT64_MIN) : bound(2, i);
      if (has("begin_mask", i)) {
        start = where(forward, 0, -1);
      } else if (!forward.is_known() || !forward->known.item<bool>()) {
        // Going backwards from before the first element, ONNX would still take that one.
        end = where(!forward && start + dim(x, axis) < 0, 0, end);
      }
    }
    starts.push_back(start);
    ends.push_back(end);
    steps.push_back(step);
    axes.push_back(axis);
  }
  return unsqueeze(squeeze(slice(x, join(starts), join(ends), axes, join(steps)), dropped), added);
}

Term strided_slice_gradient(Given node) {
  const Term sizes = listed(node[0]);
  return add_at(sizes, strided_slice(node, positions(sizes)), node[4]);
}

Term gather_slices(Given node) {
  const Term &x = node[0], &indices = node[1];
  if (node.input_count() == 2) return gather(x, indices);
  if (node.attr<int64_t>("batch_dims") == 0) return gather(x, indices, node.known(2).at(0));
  const std::optional<GatherAxes> axes = gather_axes(node);
  if (!axes) refuse("with an unknown axis or rank");
  // As [batch, outer, rows, inner], of which each item of the batch picks its own rows.
  const Term batch = product(dims(x, 0, axes->batch_dims)), outer = product(dims(x, axes->batch_dims, axes->axis));
  const Term inner = product(dims(x, axes->axis + 1)), picks = dims(indices, axes->batch_dims);
  const Term places = reshape(indices, join({batch, 1, product(picks), 1}));
  const Terms inputs = {reshape(x, join({batch, outer, dim(x, axes->axis), inner})),
                        expand(places, join({1, outer, 1, inner}))};
  return reshape(op("GatherElements", inputs, {{"axis", 2}}),
                 join({dims(x, 0, axes->axis), picks, dims(x, axes->axis + 1)}));
}

// Indices as tuples that begin with a 0, into a tensor with one more axis in front. So they may have no coordinates.
Term coordinates(Given node, int index) {
  if (ignores_bad_indices(node)) refuse("that ignores bad indices");
  return node.input_shape(index)[-1] == 0 ? zeros(join({dims(node[index], 0, -1), 1}), int64) : wide_index(node[index]);
}

Term gather_nd(Given node) {
  return op("GatherND", {node.input_shape(1)[-1] == 0 ? unsqueeze(node[0], 0) : node[0], coordinates(node, 1)});
}

// The updates come after the indices.
Term scatter_nd(Given node, const Term& x, int indices, const std::string& reduction) {
  if (x->dtype == boolean && reduction == "add") return scatter_nd(node, cast(x, int32), indices, reduction) > 0;
  const bool has_no_coordinates = node.input_shape(indices)[-1] == 0;
  Term places = coordinates(node, indices), updates = cast(node[indices + 1], x->dtype);
  // A vector of indices is a list of places, unless the updates are one slice.
  if (node.rank(indices) == 1 && node.rank(indices + 1) > 0 && node.rank(indices + 1) == node.output_shape().rank()) {
    places = unsqueeze(places, 1);
  }
  if (reduction == "sub") updates = 0 - updates;
  const Terms inputs = {has_no_coordinates ? unsqueeze(x, 0) : x, places, updates};
  const Term result = op("ScatterND", inputs, {{"reduction", reduction == "sub" ? "add" : reduction}});
  return has_no_coordinates ? squeeze(result, 0) : result;
}

// What an empty segment holds.
Term neutral(const std::string& reduction, DType dtype) {
  if (reduction == "add" || reduction == "mul") return scalar(reduction == "add" ? 0 : 1, dtype);
  const double largest = dtype == float64    ? std::numeric_limits<double>::max()
                         : dtype == float16  ? 65504
                         : dtype == bfloat16 ? 0x1.FEp127
                                             : std::numeric_limits<float>::max();
  return scalar(reduction == "max" ? -largest : largest, dtype);
}

// The rows of negative ids go to one more segment, which is dropped.
Term reduce_segments(const Term& data, const Term& ids, const Term& count, const std::string& reduction,
                     const Term& start) {
  if (!ids->shape.has_rank()) refuse("with an input of unknown rank");
  const Term row = dims(data, ids->shape.rank()), flat_ids = listed(ids), sizes = join({count + 1, row});
  const Term rows = reshape(data, join({dim(flat_ids, 0), row})), places = where(flat_ids < 0, count, flat_ids);
  return slice(scatter_rows(expand(cast(start, data->dtype), sizes), places, rows, reduction), 0, count);
}

Term reduce_sorted_segments(Given node, const std::string& reduction) {
  const Term &data = node[0], count = reduce("ReduceMax", join({node[1], -1}), Integers{0}, true) + 1;
  Term result = reduce_segments(data, node[1], count, reduction, neutral(reduction, node.input_type(0)));
  if (reduction == "add" || reduction == "mul") return result;
  const Term ones = expand(scalar(1, int32), shape_of(data)).with_shape(data->shape);
  return where(reduce_segments(ones, node[1], count, "add", 0) > 0, result, 0);
}

// Of the rows that go to one place the last stays, which a scatter does not promise.
Term stitch(Given node) {
  const int count = node.input_count() / 2;
  const Term row = dims(node[count], node.rank(0));
  Terms indices, rows = {zeros(join({1, row}), node[count]->dtype)};
  for (int i = 0; i < count; ++i) {
    indices.push_back(listed(node[i]));
    rows.push_back(reshape(node[count + i], join({dim(indices[i], 0), row})));
  }
  const Term all = join(indices), size = reduce("ReduceMax", join({all, -1}), Integers{0}, true) + 1;
  return gather(concat(rows), scatter_rows(zeros(size, int64), all, range(dim(all, 0)) + 1, "max"));
}

Term true_places(const Term& flags) { return listed(op("NonZero", {flags}, {}, int64)); }

Terms partition(Given node) {
  const Term ids = listed(node[1]), rows = reshape(node[0], join({dim(ids, 0), dims(node[0], node.rank(1))}));
  Terms parts;
  for (int i = 0; i < node.output_count(); ++i) parts.push_back(gather(rows, true_places(equal(ids, i))));
  return parts;
}

Term nonzero_places(Given node) {
  const Term flags = cast(node[0], boolean);
  if (node.input_shape(0).rank() == 0) return zeros(join({wide_index(flags), 0}), int64);
  return transpose(op("NonZero", {flags}, {}, int64), {1, 0});
}

Terms unique(Given node) {
  const Term x = is_integer(node[0]->dtype) || node[0]->dtype == boolean ? wide_index(node[0]) : node[0];
  Terms found = GraphWriter::current().add("Unique", {x}, {{"sorted", 0}}, {x->dtype, int64, int64, int64});
  found.erase(found.begin() + 1);
  found.resize(node.output_count());
  return found;
}

Terms list_difference(Given node) {
  if (node.input_type(0) == DType::string) refuse("of strings");
  const Term matches = reduce("ReduceSum", cast(equal(unsqueeze(node[0], 1), node[1]), int32), Integers{1});
  const Term places = true_places(equal(matches, 0));
  return {gather(node[0], places), places};
}

// For each element of a matrix, the number of its diagonal: positive above the main one.
Term diagonal_numbers(const Term& rows, const Term& columns) { return range(columns) - unsqueeze(range(rows), 1); }

Term band_part(Given node) {
  const Term rows = dim(node[0], -2), columns = dim(node[0], -1), numbers = diagonal_numbers(rows, columns);
  const Term below = where(node[1] < 0, rows, listed(node[1])), above = where(node[2] < 0, columns, listed(node[2]));
  return where(!(numbers + below < 0) && !(numbers > above), node[0], scalar(0, node[0]->dtype));
}

// The later versions of these ops also take bands.
int64_t sole_diagonal(Given node, int index) {
  const Integers band = node.input_count() > index ? node.known(index) : Integers{0};
  if (band.front() != band.back()) refuse("of several diagonals");
  return band.front();
}

Term diagonal_of(Given node) {
  const int64_t number = sole_diagonal(node, 1), row = std::max<int64_t>(-number, 0),
                column = std::max<int64_t>(number, 0);
  const Term &x = node[0], rows = dim(x, -2), columns = dim(x, -1);
  const Term steps = range(maximum(minimum(rows - row, columns - column), 0));
  return gather(reshape(x, join({dims(x, 0, -2), rows * columns})), (steps + row) * columns + steps + column, -1);
}

Term with_diagonal(const Term& diagonal, int64_t number, const Term& rows, const Term& columns, const Term& others) {
  const Term last = maximum(dim(diagonal, -1) - 1, 0);
  const Term place = minimum(minimum(unsqueeze(range(rows), 1), range(columns)), last);
  return where(equal(diagonal_numbers(rows, columns), number), gather(diagonal, place, -1), others);
}

Term diagonal_matrix(Given node) {
  const int64_t number = sole_diagonal(node, 1);
  const Term length = dim(node[0], -1), side = length + std::abs(number);
  if (node.input_count() == 1) return with_diagonal(node[0], 0, side, side, scalar(0, node[0]->dtype));
  const Term rows = listed(node[2]), columns = listed(node[3]), is_square = rows < 0 && columns < 0;
  return with_diagonal(
      node[0], number, where(is_square, side, where(rows < 0, length + std::max<int64_t>(-number, 0), rows)),
      where(is_square, side, where(columns < 0, length + std::max<int64_t>(number, 0), columns)), node[4]);
}

// Boxes are corners in both, and ONNX takes a batch and classes.
Term suppress_boxes(Given node) {
  const Term overlap =
      node.input_count() > 3 ? cast(node[3], float32) : scalar(node.attr<float>("iou_threshold"), float32);
  const Terms inputs = {unsqueeze(cast(node[0], float32), 0), unsqueeze(cast(node[1], float32), Integers{0, 1}),
                        listed(node[2]), unsqueeze(overlap, 0),
                        node.input_count() > 4 ? unsqueeze(cast(node[4], float32), 0) : Term()};
  return gather(op("NonMaxSuppression", inputs, {}, int64), 2, 1);
}

}  // namespace

void add_indexing_writers(WriterTable& table) {
  table.moves("Slice", plain_slice);
  table.moves("StridedSlice", [](Given node) { return strided_slice(node, node[0]); });
  table.formula("StridedSliceGrad", strided_slice_gradient);
  table.moves("Gather GatherV2", gather_slices);
  table.moves("GatherNd", gather_nd);
  table.formula("ScatterNd",
                [](Given node) { return scatter_nd(node, zeros(listed(node[2]), node[1]->dtype), 0, "add"); });
  for (const auto& [name, reduction] :
       {std::pair("Update", "none"), {"Add", "add"}, {"Sub", "sub"}, {"Max", "max"}, {"Min", "min"}}) {
    table.formula(text("TensorScatter{}", name),
                  [how = reduction](Given node) { return scatter_nd(node, node[0], 1, how); });
  }
  for (const auto& [name, reduction] : {std::pair("Sum", "add"), {"Prod", "mul"}, {"Max", "max"}, {"Min", "min"}}) {
    table.formula(text("Segment{}", name), [how = reduction](Given node) { return reduce_sorted_segments(node, how); });
    table.formula(text("UnsortedSegment{}", name), [how = reduction](Given node) {
      return reduce_segments(node[0], node[1], listed(node[2]), how, neutral(how, node.input_type(0)));
    });
  }
  table.computes("DynamicStitch ParallelDynamicStitch", stitch);
  table.moves("DynamicPartition", partition);
  table.moves("InvertPermutation",
              [](Given node) { return scatter_rows(wide_index(node[0]), node[0], range(dim(node[0], 0))); });
  table.moves("Where", nonzero_places);
  table.formula("Unique UniqueWithCounts", unique);
  table.computes("ListDiff", list_difference);
  table.moves("NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3", suppress_boxes);

  table.computes("MatrixBandPart", band_part);
  table.moves("MatrixDiagPart MatrixDiagPartV2 MatrixDiagPartV3", diagonal_of);
  table.computes("MatrixDiag MatrixDiagV2 MatrixDiagV3", diagonal_matrix);
  table.computes("MatrixSetDiag MatrixSetDiagV2 MatrixSetDiagV3", [](Given node) {
    return with_diagonal(node[1], sole_diagonal(node, 2), dim(node[0], -2), dim(node[0], -1), node[0]);
  });
}

}  // namespace engine::internal::onnx_export
