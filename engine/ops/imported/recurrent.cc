// TensorFlow 1's fused LSTM cell, and the greedy decoding of what a speech or handwriting model makes of a sequence.
#include "engine/array.h"
#include "engine/linalg.h"
#include "engine/math.h"
#include "engine/ops/imported/register.h"
#include "engine/ops/support.h"

namespace engine::internal {
namespace {

// `first` is the position of the input x, which the states and the weights follow.
Shape state_shape(const ShapeContext& context, int first) {
  const Shape& x = context.input_shape(first);
  const Shape state = merge_shapes(with_rank(context.input_shape(first + 1), 2, "the cell state"),
                                   merge_shapes(context.input_shape(first + 2), {x[-2], -1}));
  const int64_t gates = multiply_dims(state[1], 4);
  merge_shapes(context.input_shape(first + 3), {add_dims(x[-1], state[1]), gates});
  for (int i = 4; i < 7; ++i) merge_shapes(context.input_shape(first + i), {state[1]});
  merge_shapes(context.input_shape(first + 7), {gates});
  return state;
}

// The op's seven outputs for one step. The cell state is the second, and the result the last.
Values lstm_step(const LowerContext& context, int first, const Value& x, const Value& cell, const Value& result) {
  const Value sums = matmul(concat({x, result}, 1), context.input(first + 3)) + context.input(first + 7);
  const Values parts = split(sums, 4, 1);
  const auto gate = [&](const Value& sum, int peephole, const Value& seen) {
    return sigmoid(context.attr<bool>("use_peephole") ? sum + seen * context.input(first + peephole) : sum);
  };
  const Value admit = gate(parts[0], 4, cell), candidate = tanh(parts[1]);
  const Value keep = gate(parts[2] + context.attr<float>("forget_bias"), 5, cell);
  Value next = candidate * admit + cell * keep;
  if (const float bound = context.attr<float>("cell_clip"); bound > 0) next = clip_by_value(next, -bound, bound);
  const Value show = gate(parts[3], 6, next), squashed = tanh(next);
  return {admit, next, keep, show, candidate, squashed, squashed * show};
}

void cell_shape(ShapeContext& context) {
  with_rank(context.input_shape(0), 2, "the input");
  for (int i = 0; i < context.output_count(); ++i) context.set_output(i, state_shape(context, 0));
}

void sequence_shape(ShapeContext& context) {
  with_rank(context.input_shape(0), 0, "seq_len_max");
  const int64_t steps = with_rank(context.input_shape(1), 3, "the input")[0];
  require(steps != 0, "the input has no steps");
  for (int i = 0; i < context.output_count(); ++i)
    context.set_output(i, concat_shapes({steps}, state_shape(context, 1)));
}

// The steps are laid out one after another. Those from seq_len_max on give zeros.
Values lower_sequence(const LowerContext& context) {
  if (context.input_shape(1)[0] < 0) fail(ErrorCode::unimplemented, "the gradient needs a known number of steps");
  std::vector<Operands> histories(context.output_count());
  Value cell = context.input(2), result = context.input(3);
  for (const Value& x : unstack(context.input(1))) {
    const Values step = lstm_step(context, 1, x, cell, result);
    for (size_t i = 0; i < step.size(); ++i) histories[i].emplace_back(step[i]);
    cell = step[1];
    result = step.back();
  }
  const Value is_taken =
      reshape(range(context.input_shape(1)[0], {}, {}, {.dtype = int64}) < context.input(0), {-1, 1, 1});
  Values outputs;
  for (const Operands& history : histories) outputs.push_back(where(is_taken, stack(history), 0));
  return outputs;
}

void decoder_shape(ShapeContext& context) {
  const Shape scores = with_rank(context.input_shape(0), 3, "the scores");
  const int64_t batch = merge_shapes(context.input_shape(1), {scores[1]})[0];
  if (scores[2] >= 0) {
    const int64_t blank = context.attr<int64_t>("blank_index");
    require(blank >= -scores[2] && blank < scores[2], "there is no class {} to be the blank", blank);
  }
  context.set_output(0, {-1, 2});
  context.set_output(1, {-1});
  context.set_output(2, {2});
  context.set_output(3, {batch, 1});
}

Values lower_decoder(const LowerContext& context) {
  const Shape& dims = context.input_shape(0);
  const int64_t blank = (context.attr<int64_t>("blank_index") + dims[2]) % dims[2];
  const Value scores = transpose(context.input(0), {1, 0, 2}), best = argmax(scores, 2);
  const Value is_given = sequence_mask(context.input(1), dims[0]);
  Value is_kept = logical_and(is_given, not_equal(best, blank));
  if (context.attr<bool>("merge_repeated")) {
    const Value before = slice(pad(best, {{0, 0}, {1, 0}}, {.constant_values = -1}), {0, 0}, {-1, dims[0]});
    is_kept = logical_and(is_kept, not_equal(best, before));
  }
  const Value kept = where(is_kept), counts = cast(is_kept, int64);
  const Value column = gather_nd(cumsum(counts, 1, {.exclusive = true}), kept);
  return {stack({index(kept, {Slice{}, 0}), column}, 1), gather_nd(best, kept),
          stack({dims[1], maximum(reduce_max(reduce_sum(counts, 1)), 0)}),
          -reduce_sum(where(is_given, reduce_max(scores, 2), 0), 1, {.keepdims = true})};
}

}  // namespace

void register_recurrent_ops(OpRegistry& registry) {
  const auto add_lstm = [&](std::string_view start, ShapeRule shape, Lowering lower) {
    registry.add(differentiate_by_lowering(
        {.signature = text("{}x: T, cs_prev: T, h_prev: T, w: T, wci: T, wcf: T, wco: T, b: T) -> "
                           "(i: T, cs: T, f: T, o: T, ci: T, co: T, h: T)",
                           start),
         .attrs = {{"forget_bias", 1.0}, {"cell_clip", 3.0}, {"use_peephole", false}},
         .shape = std::move(shape),
         .lower = std::move(lower)}));
  };
  add_lstm("LSTMBlockCell<T: float>(", cell_shape, [](const LowerContext& context) {
    return lstm_step(context, 0, context.input(0), context.input(1), context.input(2));
  });
  add_lstm("BlockLSTM<T: float>(seq_len_max: int64, ", sequence_shape, lower_sequence);
  registry.add({.signature =
                    "CTCGreedyDecoder<T: float>(inputs: T, sequence_length: int32) -> (decoded_indices: int64, "
                    "decoded_values: int64, decoded_shape: int64, log_probability: T)",
                .attrs = {{"merge_repeated", false}, {"blank_index", -1}},
                .shape = decoder_shape,
                .gradient = no_gradient,
                .lower = lower_decoder});
}

}  // namespace engine::internal
