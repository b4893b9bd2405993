// Writes whole programs, with training, branches and loops, to a folder, for tensorflow_test.py to run.
#include <engine/engine.h>

#include <iostream>

using namespace engine;
using Values = std::vector<Value>;

namespace {

// `build` gives the results, and may add an op "exported_step" that is run a few times before they are fetched.
void write(const std::string& path, const std::function<Values()>& build) {
  const Graph graph = program([&] {
    for (const Value& result : build()) identity(result, "exported_result");
    group({global_variables_initializer()}, "exported_init");
  });
  for (const std::string& op : write_graph(graph, path + ".pb")) throw std::runtime_error("TensorFlow lacks " + op);
}

Value noise(const Shape& shape) { return reshape(sin(cast(range(shape.num_elements()), float32) * 1.7), shape); }

Values train_classifier(const train::Optimizer& optimizer) {
  const Variable filters = variable(noise({2, 2, 1, 3}), "filters"), rows = variable(noise({5, 12}), "rows");
  const Variable weights = variable(noise({12, 4}), "weights"), step = train::create_global_step();
  const Value images = nn::max_pool(nn::relu(nn::conv2d(noise({2, 5, 5, 1}), filters)));
  const Value logits = matmul(reshape(images, {-1, 12}) + gather(rows, {3, 3}), weights);
  const Value loss = reduce_mean(nn::sparse_softmax_cross_entropy_with_logits({1, 2}, logits));
  group({optimizer.minimize(loss, {.global_step = step})}, "exported_step");
  return {loss, filters, rows, weights, step};
}

Values second_derivative_of_a_branch_in_a_loop() {
  const Value x = placeholder_with_default({0.5F, 1.5F}, {2});
  const Values last =
      while_loop([](const Values& state) { return state[0] < 4; },
                 [&](const Values& state) -> Values {
                   return {state[0] + 1,
                           cond(equal(state[0] % 2, 0), [&] { return state[1] * x; }, [&] { return sin(state[1]); })};
                 },
                 {0, x});
  const Value slope = gradients(last[1], {x})[0];
  return {last[1], slope, gradients(slope, {x})[0]};
}

Values train_recurrent_net() {
  const Variable weights = variable(noise({3, 3}), "weights");
  const Value states = scan([&](const Value& state, const Value& row) { return tanh(matmul(state, weights) + row); },
                            noise({4, 2, 3}), zeros({2, 3}));
  const Value loss = reduce_sum(map_fn([](const Value& state) { return reduce_sum(square(state)); }, states));
  group({train::GradientDescent(0.05).minimize(loss)}, "exported_step");
  return {loss, weights};
}

Values differentiate_cases() {
  const Value x = placeholder_with_default(2.0F, {});
  const Value y =
      switch_case(placeholder_with_default(1, {}), std::vector<Branch>{[&] { return -x; }, [&] { return x * x * x; }});
  return {y, gradients(y, {x})[0]};
}

Values train_attention_in_a_loop() {
  const Variable x = variable(noise({2, 3, 4, 6}), "x"), scale = variable(noise({6}), "scale");
  const nn::RotaryAngles angles = nn::rotary_angles(range(4), 4);
  const auto block = [&](const Values& state) -> Values {
    const Value query = nn::rotary_embedding(nn::layer_norm(state[1], {.scale = scale}), angles.cos, angles.sin);
    const Value memory = nn::rms_norm(reduce_sum(state[1], 1, {.keepdims = true}));
    return {state[0] + 1, state[1] + nn::attention(query, memory, memory, {.causal = true, .length = {4, 2}})};
  };
  const Value loss =
      reduce_mean(square(while_loop([](const Values& state) { return state[0] < 2; }, block, {0, x})[1]));
  group({train::GradientDescent(0.05).minimize(loss)}, "exported_step");
  return {loss, x, scale};
}

Values decode_with_a_cache() {
  const nn::KeyValueCache cache({.heads = 2, .capacity = 6, .size = 3});
  const Value token = noise({1, 2, 1, 3}) + cast(cache.length(), float32);
  const Value output = cache.attend(token, token, token);
  group({output.operation()}, "exported_step");
  return {output};
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::runtime_error("usage: write_programs FOLDER");
  const std::string folder = std::string(argv[1]) + '/';
  write(folder + "descent", [] { return train_classifier(train::GradientDescent(0.1)); });
  write(folder + "momentum", [] { return train_classifier(train::Momentum(0.1, 0.9, {.use_nesterov = true})); });
  write(folder + "adam", [] { return train_classifier(train::Adam(0.01)); });
  write(folder + "adamw", [] { return train_classifier(train::AdamW(0.01)); });
  write(folder + "adagrad", [] { return train_classifier(train::Adagrad(0.1)); });
  write(folder + "adadelta", [] { return train_classifier(train::Adadelta(1.0)); });
  write(folder + "rmsprop", [] { return train_classifier(train::RMSProp(0.01, {.centered = true})); });
  write(folder + "loop", second_derivative_of_a_branch_in_a_loop);
  write(folder + "recurrent", train_recurrent_net);
  write(folder + "attention", train_attention_in_a_loop);
  write(folder + "cache", decode_with_a_cache);
  write(folder + "cases", differentiate_cases);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
