// Random ops. Each comes in up to three forms, which find their stream in a counter of their own, in a `seed` input, or
// in `key` and `counter` inputs.
#include "engine/random.h"

#include "engine/math.h"
#include "engine/ops/array/dimensions.h"
#include "engine/ops/composite.h"
#include "engine/ops/random/register.h"
#include "engine/ops/random/seeds.h"

namespace engine::internal {
namespace {

// Values of the input `alg`.
constexpr int64_t kPhilox = 1, kAnyAlgorithm = 3;

// The inputs besides the data are the same in every op, so their names say what to check.
void check_common_inputs(const ShapeContext& context) {
  for (int i = 0; i < context.input_count(); ++i) {
    const std::string& name = context.node().def->inputs[i].name;
    const Shape& shape = context.input_shape(i);
    if (name == "seed") require(shape.is_compatible_with({2}), "the seed must have shape [2], but has shape {}", shape);
    if (name == "key") require(shape.is_compatible_with({1}), "the key must have shape [1], but has shape {}", shape);
    if (name == "counter") {
      const int64_t length = with_rank(shape, 1, "the counter")[0];
      require(length < 0 || length >= 2, "the counter needs 2 elements, but has {}", length);
    }
    if (name == "minval" || name == "maxval" || name == "num_samples") with_rank(shape, 0, name);
    if (name == "alg" && context.integer(i).value_or(kPhilox) != kPhilox && context.integer(i) != kAnyAlgorithm) {
      fail(ErrorCode::unimplemented, "the only algorithm is Philox (1), but 'alg' is {}", *context.integer(i));
    }
  }
}

void sampler_rule(ShapeContext& context) {
  check_common_inputs(context);
  context.set_output(context.listed_shape(0));
}

void shuffle_rule(ShapeContext& context) {
  check_common_inputs(context);
  same_shape(context);
}

void multinomial_rule(ShapeContext& context) {
  check_common_inputs(context);
  const Shape logits = with_rank(context.input_shape(0), 2, "the logits");
  const std::optional<int64_t> samples = context.integer(1);
  require(logits[1] != 0, "there must be at least one class");
  require(samples.value_or(0) >= 0, "the number of samples cannot be {}", samples.value_or(0));
  context.set_output({logits[0], samples.value_or(-1)});
}

void key_counter_rule(ShapeContext& context) {
  check_common_inputs(context);
  context.set_output(0, {1});
  context.set_output(1, {2});
  if (context.output_count() > 2) context.set_output(2, {});
}

Values lower_key_counter_alg(const LowerContext& context) {
  Values outputs = make_operation("StatelessRandomGetKeyCounter", {context.input()}).outputs();
  outputs.push_back(constant(kPhilox));
  return outputs;
}

// The common part of the builders that sample a distribution, whose nodes go in one name scope.
class Sampler {
 public:
  template <class Options>
  Sampler(const Operand& shape, const Operand* stateless_seed, const Options& options, std::string_view default_name)
      : composite_(anchor_among({shape, stateless_seed != nullptr ? *stateless_seed : Operand()}, options),
                   options.name, default_name),
        inputs_{convert_to_tensor(shape)},
        dtype_(options.dtype),
        op_seed_(options.seed) {
    if (stateless_seed != nullptr) inputs_.push_back(*stateless_seed);
    check_call(stateless_seed == nullptr || !op_seed_,
               "a stateless op takes its seed as an argument, not as an option");
  }

  Value uniform(const Operand& minval, const Operand& maxval) const {
    if (is_integer(dtype_)) {
      check_call(maxval.has_value(), "random integers need a maxval");
      return composite_.result(draw("RandomUniformInt", "StatelessRandomUniformInt",
                                    {typed(minval.has_value() ? minval : 0), typed(maxval)}));
    }
    const Value unit = draw("RandomUniform", "StatelessRandomUniform");
    if (!minval.has_value()) return composite_.result(maxval.has_value() ? unit * typed(maxval) : unit);
    const Value low = typed(minval);
    return composite_.result(unit * (typed(maxval.has_value() ? maxval : 1) - low) + low);
  }

  Value normal(const RandomNormalOptions& options, bool truncated) const {
    Value numbers = truncated ? draw("TruncatedNormal", "StatelessTruncatedNormal")
                              : draw("RandomStandardNormal", "StatelessRandomNormal");
    if (options.stddev.has_value()) numbers = numbers * typed(options.stddev);
    return composite_.result(options.mean.has_value() ? numbers + typed(options.mean) : numbers);
  }

 private:
  static Operands parameters(const RandomUniformOptions& options) { return {options.minval, options.maxval}; }
  static Operands parameters(const RandomNormalOptions& options) { return {options.mean, options.stddev}; }

  template <class Options>
  static Value anchor_among(Operands operands, const Options& options) {
    for (const Operand& parameter : parameters(options)) operands.push_back(parameter);
    const Value* anchor = first_value(operands);
    return anchor != nullptr ? *anchor : Value();
  }

  Value typed(const Operand& parameter) const { return convert_to_tensor(parameter, dtype_); }

  Value draw(const char* stateful_op, const char* stateless_op, const Operands& bounds = {}) const {
    const bool stateless = inputs_.size() > 1;
    Attrs attrs = stateless ? Attrs() : seed_attrs(op_seed_);
    if (bounds.empty()) attrs.emplace_back("dtype", dtype_);
    Operands inputs = inputs_;
    inputs.insert(inputs.end(), bounds.begin(), bounds.end());
    return make_op(stateless ? stateless_op : stateful_op, inputs, std::move(attrs));
  }

  Composite composite_;
  Operands inputs_;
  DType dtype_;
  std::optional<int64_t> op_seed_;
};

}  // namespace

void register_random_ops(OpRegistry& registry) {
  const auto add_stateful = [&](std::string signature, ShapeRule rule, bool moves_elements = false) {
    registry.add({.signature = std::move(signature),
                  .attrs = {{"seed", 0}, {"seed2", 0}},
                  .shape = std::move(rule),
                  .gradient = no_gradient,
                  .moves_elements = moves_elements,
                  .effect = Effect::reads_state});
  };
  const auto add_stateless = [&](std::string signature, ShapeRule rule, bool moves_elements = false) {
    registry.add({.signature = std::move(signature),
                  .shape = std::move(rule),
                  .gradient = no_gradient,
                  .moves_elements = moves_elements});
  };
  constexpr std::string_view kKeyed = "key: uint64, counter: uint64, const alg: int32";
  const auto add_stateless_sampler = [&](std::string_view op, std::string_view types, std::string_view bounds = "") {
    add_stateless(
        text("Stateless{}<dtype: {}, T: index, Tseed: index>(const shape: T, seed: Tseed{}) -> (output: dtype)", op,
             types, bounds),
        sampler_rule);
    add_stateless(text("Stateless{}V2<dtype: {}, Tshape: index>(const shape: Tshape, {}{}) -> (output: dtype)", op,
                       types, kKeyed, bounds),
                  sampler_rule);
  };
  for (const char* op : {"RandomUniform", "RandomStandardNormal", "TruncatedNormal"}) {
    add_stateful(text("{}<dtype: float, T: index>(const shape: T) -> (output: dtype)", op), sampler_rule);
  }
  add_stateful("RandomUniformInt<Tout: index, T: index>(const shape: T, minval: Tout, maxval: Tout) -> (output: Tout)",
               sampler_rule);
  for (const char* op : {"RandomUniform", "RandomNormal", "TruncatedNormal"})
    add_stateless_sampler(op, "float = float32");
  add_stateless_sampler("RandomUniformInt", "index|uint32|uint64", ", minval: dtype, maxval: dtype");
  add_stateless_sampler("RandomUniformFullInt", "index|uint32|uint64 = uint64");

  add_stateful("RandomShuffle<T: any>(value: T) -> (output: T)", shuffle_rule, true);
  add_stateless(text("StatelessShuffle<T: any>(value: T, {}) -> (output: T)", kKeyed), shuffle_rule, true);
  add_stateful(
      "Multinomial<T: float, output_dtype: index = int64>"
      "(logits: T, const num_samples: int32) -> (output: output_dtype)",
      multinomial_rule);
  add_stateless(
      "StatelessMultinomial<T: float, Tseed: index, output_dtype: index = int64>"
      "(logits: T, const num_samples: int32, seed: Tseed) -> (output: output_dtype)",
      multinomial_rule);

  add_stateless("StatelessRandomGetKeyCounter<Tseed: index>(seed: Tseed) -> (key: uint64, counter: uint64)",
                key_counter_rule);
  add_stateless("StatelessRandomGetAlg() -> (alg: int32)",
                [](ShapeContext& context) { set_integers(context.output(), {}, {kPhilox}); });
  registry.add({.signature = "StatelessRandomGetKeyCounterAlg<Tseed: index>"
                             "(seed: Tseed) -> (key: uint64, counter: uint64, alg: int32)",
                .shape = key_counter_rule,
                .gradient = no_gradient,
                .lower = lower_key_counter_alg,
                .lowers_any_shape = true});
}

}  // namespace engine::internal

namespace engine {

using namespace internal;

Value random_uniform(const Operand& shape, const RandomUniformOptions& options) {
  return Sampler(shape, nullptr, options, "random_uniform").uniform(options.minval, options.maxval);
}

Value random_normal(const Operand& shape, const RandomNormalOptions& options) {
  return Sampler(shape, nullptr, options, "random_normal").normal(options, false);
}

Value truncated_normal(const Operand& shape, const RandomNormalOptions& options) {
  return Sampler(shape, nullptr, options, "truncated_normal").normal(options, true);
}

Value stateless_random_uniform(const Operand& shape, const Operand& seed, const RandomUniformOptions& options) {
  return Sampler(shape, &seed, options, "stateless_random_uniform").uniform(options.minval, options.maxval);
}

Value stateless_random_normal(const Operand& shape, const Operand& seed, const RandomNormalOptions& options) {
  return Sampler(shape, &seed, options, "stateless_random_normal").normal(options, false);
}

Value stateless_truncated_normal(const Operand& shape, const Operand& seed, const RandomNormalOptions& options) {
  return Sampler(shape, &seed, options, "stateless_truncated_normal").normal(options, true);
}

Value random_shuffle(const Operand& value, const RandomShuffleOptions& options) {
  const Value x = convert_to_tensor(value);
  const Scope scope = scope_of(x);
  return make_op("RandomShuffle", {x}, seed_attrs(options.seed), options.name);
}

Value multinomial(const Operand& logits, const Operand& num_samples, const MultinomialOptions& options) {
  const Value x = convert_to_tensor(logits);
  const Scope scope = scope_of(x);
  Attrs attrs = seed_attrs(options.seed);
  attrs.emplace_back("output_dtype", options.dtype);
  return make_op("Multinomial", {x, num_samples}, std::move(attrs), options.name);
}

}  // namespace engine
