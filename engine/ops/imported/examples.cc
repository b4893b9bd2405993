// Ops that parse the dense features of tf.Example messages, with which serving signatures and input graphs begin.
#include "engine/core/names.h"
#include "engine/ops/imported/register.h"
#include "engine/ops/support.h"

namespace engine::internal {
namespace {

// The strings of the inputs [first, last), as far as they are known.
std::vector<std::string> known_keys(const ShapeContext& context, int first, int last) {
  std::vector<std::string> keys;
  for (int i = first; i < last; ++i) {
    if (context.constant(i) == nullptr) continue;
    for (const std::string& key : context.constant(i)->values<std::string>()) keys.push_back(key);
  }
  return keys;
}

void refuse_kind(const ShapeContext& context, std::string_view kind, std::string_view types,
                 const std::vector<std::string>& keys) {
  if (context.attr<std::vector<DType>>(types).empty()) return;
  std::string names;
  for (const std::string& key : keys) names += text("{}'{}'", names.empty() ? " such as " : ", ", printable(key));
  fail(ErrorCode::unimplemented, "{} features{} are not supported; feed the tensors that come after them", kind, names);
}

// The defaults are the last inputs.
void dense_shapes(ShapeContext& context, const Shape& batch) {
  const auto& shapes = context.attr<std::vector<Shape>>("dense_shapes");
  const int count = static_cast<int>(context.attr<std::vector<DType>>("Tdense").size());
  require(std::ssize(shapes) == count && context.output_count() == count,
          "there must be a shape and an output for each of the {} dense features", count);
  for (int i = 0; i < count; ++i) {
    const DType type = context.output_type(i);
    require(type == float32 || type == int64 || type == DType::string,
            "feature {} cannot be {}: a tf.Example holds float32, int64 and string", i, type);
    require(shapes[i].has_rank() && (shapes[i].rank() == 0 || sub_shape(shapes[i], 1).is_fully_defined()),
            "only the first dimension of a feature may be unknown, unlike {}", shapes[i]);
    context.set_output(i, concat_shapes(batch, shapes[i]));
    const Shape& fallback = context.input_shape(context.input_count() - count + i);
    if (!fallback.is_fully_defined()) continue;
    const int64_t given = fallback.num_elements();
    require(shapes[i].is_fully_defined() ? given == 0 || given == shapes[i].num_elements() : given == 1,
            "feature {} has the shape {}, which a default value of {} does not fit", i, shapes[i], fallback);
  }
}

void version_1_shape(ShapeContext& context) {
  const int sparse = static_cast<int>(context.attr<int64_t>("Nsparse"));
  refuse_kind(context, "sparse", "sparse_types", known_keys(context, 2, 2 + sparse));
  dense_shapes(context, with_rank(context.input_shape(0), 1, "the examples"));
}

void version_2_shape(ShapeContext& context) {
  refuse_kind(context, "sparse", "sparse_types", known_keys(context, 2, 3));
  refuse_kind(context, "ragged", "ragged_value_types", known_keys(context, 4, 5));
  require(context.input_shape(0).rank() <= 1, "the examples must be a scalar or a vector");
  dense_shapes(context, context.input_shape(0));
}

void single_shape(ShapeContext& context) {
  refuse_kind(context, "sparse", "sparse_types", context.attr<std::vector<std::string>>("sparse_keys"));
  dense_shapes(context, with_rank(context.input_shape(0), 0, "the example"));
}

}  // namespace

void register_example_ops(OpRegistry& registry) {
  registry.add({.signature =
                    "ParseExample(serialized: string, names: string, sparse_keys: Nsparse*string, dense_keys: "
                    "Ndense*string, dense_defaults: *Tdense) -> (sparse_indices: Nsparse*int64, sparse_values: "
                    "*sparse_types, sparse_shapes: Nsparse*int64, dense_values: *Tdense)",
                .attrs = {{"dense_shapes", Attr()}},
                .shape = version_1_shape,
                .gradient = no_gradient});
  registry.add({.signature =
                    "ParseExampleV2(serialized: string, names: string, sparse_keys: string, dense_keys: string, "
                    "ragged_keys: string, dense_defaults: *Tdense) -> (sparse_indices: num_sparse*int64, "
                    "sparse_values: *sparse_types, sparse_shapes: num_sparse*int64, dense_values: *Tdense, "
                    "ragged_values: *ragged_value_types, ragged_row_splits: *ragged_split_types)",
                .attrs = {{"dense_shapes", Attr()}},
                .shape = version_2_shape,
                .gradient = no_gradient});
  registry.add({.signature = "ParseSingleExample(serialized: string, dense_defaults: *Tdense) -> (sparse_indices: "
                             "num_sparse*int64, sparse_values: *sparse_types, sparse_shapes: num_sparse*int64, "
                             "dense_values: *Tdense)",
                .attrs = {{"sparse_keys", Attr()}, {"dense_keys", Attr()}, {"dense_shapes", Attr()}},
                .shape = single_shape,
                .gradient = no_gradient});
}

}  // namespace engine::internal
