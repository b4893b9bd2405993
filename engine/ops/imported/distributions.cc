// Samples of gamma and Poisson distributions, with which Keras's MixUp and CutMix and variational models draw.
#include "engine/ops/imported/register.h"
#include "engine/ops/support.h"

namespace engine::internal {
namespace {

// Each parameter gets samples of the listed shape.
void stateful_shape(ShapeContext& context) {
  context.set_output(concat_shapes(context.listed_shape(0), context.input_shape(1)));
}

// The listed shape ends with that of the parameters, which are the last input.
void stateless_shape(ShapeContext& context) {
  constexpr int64_t kPhilox = 1, kAnyAlgorithm = 3;
  if (context.input_count() == 3) {
    merge_shapes(context.input_shape(1), {2});
  } else {
    merge_shapes(context.input_shape(1), {1});
    const int64_t counter = with_rank(context.input_shape(2), 1, "the counter")[0];
    require(counter < 0 || counter >= 2, "the counter needs 2 elements, but has {}", counter);
    const int64_t algorithm = context.integer(3).value_or(kPhilox);
    if (algorithm != kPhilox && algorithm != kAnyAlgorithm) {
      fail(ErrorCode::unimplemented, "the only algorithm is Philox (1), but 'alg' is {}", algorithm);
    }
  }
  const Shape shape = context.listed_shape(0), parameters = context.input_shape(context.input_count() - 1);
  require(parameters.rank() <= 0 || sub_shape(shape, -parameters.rank()).is_compatible_with(parameters),
          "the shape {} must end with that of the parameters, {}", shape, parameters);
  context.set_output(shape);
}

}  // namespace

void register_distribution_ops(OpRegistry& registry) {
  for (const char* signature :
       {"RandomGamma<T: float, S: index>(const shape: S, alpha: T) -> (output: T)",
        "RandomPoissonV2<R: float|index, dtype: float|index = int64, S: index>(const shape: S, rate: R) -> "
        "(output: dtype)"}) {
    registry.add({.signature = signature,
                  .attrs = {{"seed", 0}, {"seed2", 0}},
                  .shape = stateful_shape,
                  .gradient = no_gradient,
                  .effect = Effect::reads_state});
  }
  for (const char* signature :
       {"StatelessRandomGammaV2<dtype: float, T: index, Tseed: index>(const shape: T, seed: Tseed, alpha: dtype) -> "
        "(output: dtype)",
        "StatelessRandomGammaV3<dtype: float, shape_dtype: index>(const shape: shape_dtype, key: uint64, "
        "counter: uint64, const alg: int32, alpha: dtype) -> (output: dtype)",
        "StatelessRandomPoisson<Rtype: float|index, dtype: float|index, T: index, Tseed: index>(const shape: T, "
        "seed: Tseed, lam: Rtype) -> (output: dtype)"}) {
    registry.add({.signature = signature, .shape = stateless_shape, .gradient = no_gradient});
  }
}

}  // namespace engine::internal
