// Trains a small classifier twice and logs every kind of summary. Usage: tensorboard_tour [LOGDIR]
#include <engine/engine.h>

#include <cmath>
#include <iostream>
#include <numbers>

using namespace engine;

constexpr int kPoints = 200, kHidden = 16, kSide = 48, kSteps = 300;

// Two interleaved spirals, and the class of each point.
std::pair<Tensor, Tensor> spirals() {
  std::vector<float> points, classes;
  for (int i = 0; i < kPoints; ++i) {
    const float radius = 0.1f + 0.9f * i / kPoints, angle = 6 * radius + std::numbers::pi_v<float> * (i % 2);
    points.insert(points.end(), {radius * std::cos(angle), radius * std::sin(angle)});
    classes.push_back(i % 2);
  }
  return {Tensor(points, {kPoints, 2}), Tensor(classes, {kPoints, 1})};
}

// A point for each pixel of a picture of the plane.
Tensor grid() {
  std::vector<float> points;
  for (int i = 0; i < kSide * kSide; ++i) {
    const int row = i / kSide, column = i % kSide;
    points.insert(points.end(), {2.0f * column / kSide - 1, 1 - 2.0f * row / kSide});
  }
  return Tensor(points, {kSide * kSide, 2});
}

// Half a second of a tone that falls with the loss.
Tensor tone(double loss, float sample_rate) {
  std::vector<float> samples(sample_rate / 2);
  for (size_t i = 0; i < samples.size(); ++i) {
    samples[i] = 0.3 * std::sin(2 * std::numbers::pi * (220 + 660 * loss) * i / sample_rate);
  }
  return samples;
}

Value layer(const Value& input, int inputs, int outputs, std::string_view name) {
  const Scope scope = name_scope(name);
  const Variable weights = variable(random_normal({inputs, outputs}), "weights");
  summary::histogram("weights", weights, {.collections = {"details"}});
  return matmul(input, weights) + variable(zeros({outputs}), "bias");
}

void run_trial(const std::string& folder, double learning_rate) {
  const Scope scope = Graph().as_default();
  set_random_seed(1);
  const Value x = placeholder(float32, {-1, 2}, "inputs/x"), y = placeholder(float32, {-1, 1}, "inputs/y");
  const Value hidden = tanh(layer(x, 2, kHidden, "hidden"), "hidden/tanh");
  const Value logits = layer(hidden, kHidden, 1, "output"), chance = sigmoid(logits, "output/chance");
  const Value loss =
      reduce_mean(nn::sigmoid_cross_entropy_with_logits(y, logits, "loss/each"), {}, {.name = "loss/mean"});
  const Variable step = train::create_global_step();
  const Operation descend = train::Adam(learning_rate).minimize(loss, {.global_step = step});

  // The model names its summaries and their collections. The training code decides what is logged and printed.
  summary::scalar("loss", loss);
  summary::pr_curve("classes", y, chance, {.collections = {"details"}});
  const summary::Writer log(folder, {.console = {"summaries"}});
  log.hparams({{"learning_rate", learning_rate}, {"optimizer", "Adam"}, {"shuffle", false}});

  // As graph ops: the loss is written within each step, at the value of the step variable.
  const Operation write_loss = log.write_op(summary::merge_all(), step);
  const Value details = summary::merge_all({"details"});
  log.graph(get_default_graph());

  const auto [points, classes] = spirals();
  const std::vector<Feed> batch = {{x, points}, {y, classes}};
  const Session session;
  session.run(global_variables_initializer());
  std::vector<Tensor> frames;
  for (int i = 0; i < kSteps; ++i) {
    if (i % 20 == 0) {
      // As a fetched summary, and as a plain call.
      log.write(session.run(details, batch), i);
      frames.push_back(session.run(chance, {{x, grid()}}).reshaped({kSide, kSide, 1}));
      log.image("plane", frames.back(), i);
    }
    session.run({.feeds = batch, .targets = {descend, write_loss}});
  }

  const auto last_loss = session.run(loss, batch).item<double>();
  log.scalar("final_loss", last_loss, kSteps);
  log.video("learning", Tensor::stack(frames), kSteps, {.frames_per_second = 5});
  log.audio("tone", tone(last_loss, 8000), 8000, kSteps);
  log.text("formula", to_math(logits), kSteps);
  log.text("notes", "Two **spirals**, told apart by one hidden layer.", kSteps, {.markdown = true});
  log.embedding("hidden", session.run(hidden, batch), {.labels = classes});

  const Session timed = session.with_options({.profile = true});
  timed.run(descend, batch);
  log.profile(timed.take_profile(), kSteps);
  log.close();
}

int main(int argc, char** argv) {
  if (argc > 2 || (argc == 2 && argv[1][0] == '-')) {
    std::cerr << "usage: tensorboard_tour [LOGDIR]\n";
    return 2;
  }
  try {
    const std::string folder = summary::new_run_folder(argc == 2 ? argv[1] : "logs/tour");
    run_trial(folder + "/slow", 0.01);
    run_trial(folder + "/fast", 0.05);
    std::cerr << "The logs are in this folder, for `./dev tensorboard` or `engine logs`:\n";
    std::cout << folder << '\n';
  } catch (const Error& error) {
    std::cerr << "tensorboard_tour: " << error.what() << '\n';
    return 1;
  }
}
