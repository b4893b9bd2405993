// A program written against release 0.1. It is never edited: every later release must compile it and let it pass.
// `program open FOLDER` also checks the files that `program store FOLDER` wrote with release 0.1.
#include <engine/c_api.h>
#include <engine/engine.h>

#include <cmath>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>

using namespace engine;
using namespace std::chrono_literals;
using Values = std::vector<Value>;

namespace {

int failures = 0;

void expect(bool holds, std::source_location where = std::source_location::current()) {
  if (holds) return;
  std::cerr << "line " << where.line() << " fails\n";
  ++failures;
}

bool near(const Tensor& tensor, const std::vector<double>& expected) {
  const auto is_near = [](double a, double b) { return std::abs(a - b) < 1e-3; };
  return std::ranges::equal(tensor.to_vector<double>(), expected, is_near);
}

bool fails_with(ErrorCode code, const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    return error.code() == code && !error.cause().empty();
  }
  return false;
}

void ops_and_gradients() {
  const Scope scope = Graph().as_default();
  const Session session({.threads = 1, .device = "cpu"});
  const Value m = constant({{1, 2}, {3, 4}}, {.dtype = float32}), x = placeholder(float32, {}, "x");
  expect(near(session.run(matmul(m, m, {.transpose_b = true})), {5, 11, 11, 25}));
  expect(near(session.run(einsum("ij->j", {m}) - reduce_max(m, 0, {.keepdims = true})), {1, 2}));
  expect(near(session.run(index(concat({m, transpose(m)}, 0), {Slice{1, 3}, -1})), {4, 3}));
  expect(near(session.run(gather(pad(range(3), {{1, 0}}), {3, 0})), {2, 0}));
  expect(near(session.run(top_k(cumsum(where(m > 1, m, 0), 1), 1).values), {2, 7}));
  expect(near(session.run(nn::softmax(zeros({2}))), {0.5, 0.5}));
  const Value picture = reshape(m, {1, 2, 2, 1});
  expect(
      near(session.run(nn::max_pool(nn::conv2d(picture, ones({2, 2, 1, 1}), {.padding = nn::Padding::same}))), {10}));
  expect(near(session.run(image::resize(image::flip_left_right(picture), {1, 2})), {3, 2}));
  expect(near(session.run(reduce_all(random_uniform({9}, {.minval = 1, .maxval = 2, .seed = 1}) >= 1)), {1}));

  Value cube = while_loop([](const Values& v) { return v[0] < 3; },
                          [&](const Values& v) { return Values{v[0] + 1, v[1] * x}; }, {0, 1.0F})[1];
  const Value chosen = cond(x > 0, [&] { return cube; }, [&] { return -x; });
  const Value slope = gradients(chosen, {x})[0];
  const Results results = session.run({.feeds = {{"x", 2.0F}}, .fetches = {slope, gradients(slope, {x})[0]}});
  expect(near(results[0], {12}) && near(results[1], {12}));

  expect(fails_with(ErrorCode::invalid_argument, [&] { m + ones({3}); }));
  expect(fails_with(ErrorCode::not_found, [] { get_default_graph().value("nothing"); }));
  expect(fails_with(ErrorCode::deadline_exceeded,
                    [&] { session.run({.feeds = {{x, 2.0F}}, .fetches = {cube}, .options = {.timeout = 0s}}); }));
}

void own_op() {
  register_op(
      {.signature = "Twice<T: float32>(x: T) -> (y: T)",
       .shape = [](const OpContext& node) { return std::vector<Shape>{node.input_shape(0)}; },
       .kernel = [](const KernelContext& call) { call.output().values<float>()[0] = 2 * call.input(0).item<float>(); },
       .gradient = [](const GradientArguments& given) { return Values{given.grads[0] * 2}; }});
  const Scope scope = Graph().as_default();
  enable_eager_execution();
  GradientTape tape;
  const Value x = constant(3.0F), y = square(add_operation({.type = "Twice", .inputs = {x}}).output());
  expect(near(eval(y), {36}) && near(eval(tape.gradient(y, {x})[0]), {24}));
}

// Fits y = 2 x + 1 to a CSV file in `folder`.
struct Training {
  explicit Training(const std::string& folder)
      : batches(data::from_csv(folder + "/line.csv", {{{"x"}}, {{"y"}}}).repeat().shuffle(4).batch(4).iterator()) {
    const Value x = placeholder(float32, {-1}, "x"), y = placeholder(float32, {-1}, "y");
    const layers::Sequential model({layers::Dense(1, {.kernel_initializer = zeros_initializer()})}, "model");
    const Value prediction = identity(squeeze(model(expand_dims(x, 1)), {1}), "prediction");
    const Value loss = losses::mean_squared_error(y, prediction);
    summary::scalar("loss", loss);
    summary::histogram("predictions", prediction, {.buckets = 2, .collections = {"details"}});
    const Variable steps = train::create_global_step();
    const Value rate = train::exponential_decay(0.05, steps, 1000, 0.5);
    const Operation descend = train::Momentum(rate, 0.8).minimize(loss, {.global_step = steps});
    group({global_variables_initializer()}, "init");
    step = session.compile(
        {.feeds = {x, y}, .fetches = {summary::merge_all({"summaries", "details"})}, .targets = {descend}});
  }

  Graph graph;
  Scope scope = graph.as_default();
  Session session;
  data::Iterator batches;
  train::Saver saver{{.objects = {{"batches", batches}}, .max_to_keep = 1}};
  Callable step;
};

void store(const std::string& folder) {
  std::filesystem::create_directories(folder);
  std::ofstream(folder + "/line.csv") << "x,y\n-1,-1\n0,1\n1,3\n2,5\n";
  const Training training(folder);
  training.session.run(*training.graph.operation("init"));
  std::ostringstream console;
  const summary::Writer log(folder + "/logs", {.console = {"summaries"}, .console_stream = &console});
  log.graph(training.graph);
  for (int step = 0; step < 300; ++step) {
    const Results results = training.step.run(*training.batches.next());
    if (step % 100 == 0) log.write(results[0], step);
  }
  log.scalar("accuracy", 0.75, 300);
  log.text("note", "done", 300);
  log.close();
  expect(console.str().find("loss") != std::string::npos);
  training.saver.save(training.session, folder + "/checkpoints");
  const Graph frozen = freeze(training.session, {training.graph.value("prediction")});
  for (const char* name : {"/frozen.pb", "/frozen.pbtxt", "/frozen.yaml"}) write_graph(frozen, folder + name);
  write_npy(data::read_csv(folder + "/line.csv").column("x").cast(float32), folder + "/x.npy");
}

void open(const std::string& folder) {
  const Tensor xs = read_npy(folder + "/x.npy");
  const auto predicts = [&](const Session& session) {
    return near(session.run(session.graph().value("prediction"), {{"x", xs}}), {-1, 1, 3, 5});
  };
  for (const char* name : {"/frozen.pb", "/frozen.pbtxt", "/frozen.yaml"}) {
    expect(predicts(Session(read_file(folder + name))));
  }
  const Training training(folder);
  training.saver.restore(training.session, *train::latest_checkpoint(folder + "/checkpoints"));
  const std::vector<summary::Item> items = summary::read(training.step.run(*training.batches.next())[0]);
  expect(items.at(0).tag == "loss" && std::get<double>(items.at(0).data) < 1e-6);
  expect(predicts(training.session) && near(training.session.run(*train::get_global_step()), {301}));

  engine_model* model = nullptr;
  expect(engine_model_load((folder + "/frozen.pb").c_str(), nullptr, &model) == ENGINE_OK);
  engine_model_free(model);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  ops_and_gradients();
  own_op();
  if (std::string(argv[1]) == "store") store(argv[2]);
  open(argv[2]);
  return failures == 0 ? 0 : 1;
}
