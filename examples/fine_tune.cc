// Imports a model under a prefix, puts a new classifier on one of its layers, trains both, and freezes the result.
//
//   fine_tune [MODEL INPUT LAYER EXAMPLES.npy LABELS.npy [OUT.pb]]
//
// MODEL is a SavedModel folder or a frozen graph, INPUT and LAYER name two of its tensors, and the labels count from 0.
// Without arguments, it makes up a small model and its data.
#include <engine/engine.h>

#include <algorithm>
#include <filesystem>
#include <iostream>

using namespace engine;

// Trains the model that is under "base/" in the default graph. `restore` gives it its weights.
Graph fine_tune(const Value& input, const Value& layer, const Operation& restore, const Tensor& examples,
                const Tensor& labels) {
  const Session session;
  session.run(restore);
  const std::vector<Feed> feeds = {{input, examples}};
  const int64_t width = session.run(layer, feeds).size() / labels.size();
  const int64_t classes = std::ranges::max(labels.to_vector<int64_t>()) + 1;

  const Variable weights = variable(zeros({width, classes}), "head/weights");
  const Variable bias = variable(zeros({classes}), "head/bias");
  const Value logits = add(matmul(reshape(layer, {-1, width}), weights), bias, "logits");
  const Value loss = reduce_mean(nn::sparse_softmax_cross_entropy_with_logits(labels.cast(int64), logits));
  const Value accuracy = metrics::accuracy(labels, logits);

  // The head learns from nothing, while the base should only drift.
  const Operation step = group({train::Adam(0.03).minimize(loss, {.variables = trainable_variables("head")}),
                                train::Adam(0.0003).minimize(loss, {.variables = trainable_variables("base")})});
  session.run(global_variables_initializer());  // The base's initial values are its trained weights.
  for (int i = 0; i <= 200; ++i) {
    const Results results = session.run({.feeds = feeds, .fetches = {loss, accuracy}, .targets = {step}});
    if (i % 50 == 0) std::cout << "step " << i << ": loss " << results[0] << ", accuracy " << results[1] << '\n';
  }
  return freeze(session, {logits});
}

Graph fine_tune_file(const std::string& model, const std::string& input, const std::string& layer,
                     const Tensor& examples, const Tensor& labels) {
  const Graph graph = get_default_graph();
  Operation restore;
  if (std::filesystem::is_directory(model)) {
    restore = load_saved_model(model, {.graph = graph, .prefix = "base"}).initializer;
  } else {
    read_file(model, {.graph = graph, .prefix = "base", .constants_to_variables = true});
    restore = global_variables_initializer();
  }
  return fine_tune(graph.value("base/" + input), graph.value("base/" + layer), restore, examples, labels);
}

// Random features of points in the plane, and the task of telling whether a point is in the unit circle.
void fine_tune_stand_in() {
  const Session maker(Graph{});
  std::string model;
  Results data;
  program(
      [&] {
        set_random_seed(1);
        const Value hidden = tanh(matmul(placeholder(float32, {-1, 2}, "x"), variable(random_normal({2, 32}))) +
                                      variable(random_normal({32})),
                                  "hidden");
        const Value points = random_normal({500, 2});
        maker.run(global_variables_initializer());
        model = as_graph_def(freeze(maker, {hidden}));
        data = maker.run({.fetches = {points, cast(reduce_sum(square(points), 1) < 1, int32)}});
      },
      maker.graph());
  const Graph graph =
      import_graph_def(model, {.graph = get_default_graph(), .prefix = "base", .constants_to_variables = true});
  fine_tune(graph.value("base/x"), graph.value("base/hidden"), global_variables_initializer(), data[0], data[1]);
}

int main(int argc, char** argv) try {
  if (argc == 1) {
    fine_tune_stand_in();
  } else if (argc == 6 || argc == 7) {
    const Tensor examples = read_npy(argv[4]), labels = read_npy(argv[5]);
    if (labels.size() == 0 || labels.shape() != Shape{examples.shape()[0]}) {
      throw Error(ErrorCode::invalid_argument, "the labels must be a list with one number for each example");
    }
    const Graph tuned = fine_tune_file(argv[1], argv[2], argv[3], examples, labels);
    if (argc == 7) write_graph(tuned, argv[6]);
  } else {
    std::cerr << "usage: fine_tune [MODEL INPUT LAYER EXAMPLES.npy LABELS.npy [OUT.pb]]\n";
    return 2;
  }
} catch (const Error& error) {
  std::cerr << "fine_tune: " << error.what() << '\n';
  return 1;
}
