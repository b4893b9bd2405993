// Saving and restoring sessions and eager mode.
#include "engine/saver.h"

#include <thread>

#include "engine/core/object.h"
#include "engine/graph_files.h"
#include "engine/layers.h"
#include "engine/math.h"
#include "engine/optimizers.h"
#include "engine/random.h"
#include "engine/saved_model.h"
#include "engine/schedules.h"
#include "test/checkpoint/folder.h"
#include "test/support/eagerly.h"

namespace engine::test {
namespace {

using internal::identical;
using train::Saver;

struct Position : Checkpointable {
  Tensor save_state() const override { return number; }
  void restore_state(const Tensor& state) override {
    if (state.item<int>() > limit) throw Error(ErrorCode::out_of_range, "past the end");
    number = state.item<int>();
  }
  int number = 0, limit = 100;
};

Value noisy_loss(const Variable& w) { return reduce_sum(square(w - random_normal({2}))); }

// No seed: a checkpoint holds the one that was drawn.
struct Training : InGraph {
  Variable w = variable({1.0, 2.0}, "w");
  Variable step = train::create_global_step();
  Operation descend = train::Adam(0.1).minimize(noisy_loss(w), {.global_step = step});

  Tensor after_steps(int count) const {
    for (int i = 0; i < count; ++i) session.run(descend);
    return session.run(w);
  }
};

TEST_CASE("A fresh session carries on, bit for bit, with the slots, the step and the random numbers") {
  const Folder folder;
  const Training first;
  first.session.run(global_variables_initializer());
  first.after_steps(3);
  Saver().save(first.session, folder.path);
  const Tensor expected = first.after_steps(3);

  const Training second;
  Saver().restore(second.session, folder.path);
  Saver().save(second.session, folder.path);  // Before any kernel has asked for its state.
  CHECK(identical(second.after_steps(3), expected));
  CHECK(second.session.run(second.step).item<int>() == 6);
  Saver().restore(first.session, folder.path);
  CHECK(identical(first.after_steps(3), expected));
}

TEST_CASE_METHOD(Training, "A random stream that had not begun when it was saved begins again") {
  const Folder folder;
  session.run(global_variables_initializer());
  Saver().save(session, folder.path);
  const Tensor expected = after_steps(2);
  Saver().restore(session, folder.path);
  CHECK(identical(after_steps(2), expected));
}

TEST_CASE_METHOD(Training, "The last checkpoints are kept, and other files are left alone") {
  const Folder folder;
  session.run(global_variables_initializer());
  CHECK_FALSE(train::latest_checkpoint(folder.path));
  CHECK_FALSE(train::latest_checkpoint(folder.path + "/missing"));
  folder.write("checkpoint-1.ckpt", "mine");
  std::string last;
  const Saver saver({.max_to_keep = 2});
  for (int i = 0; i < 4; ++i) last = saver.save(session, folder.path);
  CHECK(folder.names() ==
        std::vector<std::string>{"checkpoint-000003.ckpt", "checkpoint-000004.ckpt", "checkpoint-1.ckpt"});
  CHECK(train::latest_checkpoint(folder.path) == last);
  CHECK(Saver().save(session, folder.path + "/new/deep/") == folder.path + "/new/deep/checkpoint-000001.ckpt");
}

TEST_CASE_METHOD(Training, "What cannot be saved or found fails by name") {
  const Folder folder;
  CHECK_FAILS(Saver().save(session, folder.path), "is not initialized");
  CHECK_FAILS(Saver().save(Session(Graph()), folder.path), "no variables");
  CHECK_FAILS(Saver().save(folder.path), "pass the Session");
  CHECK_FAILS(Saver().restore(session, folder.path), "holds no checkpoint");
  CHECK_FAILS(Saver().restore(session, folder.path + "/gone.ckpt"), "gone.ckpt': No such file");
  CHECK_FAILS(Saver({.max_to_keep = -1}), "max_to_keep");
  session.run(global_variables_initializer());
  CHECK_FAILS(Saver().save(session, folder.write("file", "")), "file': Not a directory");
}

TEST_CASE("A checkpoint of another model fails by name and changes nothing") {
  const Folder folder;
  Position first, second;
  const Saver saver({.objects = {{"first", first}, {"second", second}}});
  const auto check_refused = [&](const std::function<void()>& build, const Saver& restorer, const char* cause) {
    const InGraph other;
    const Variable a = variable(5.0, "a");
    build();
    other.session.run(global_variables_initializer());
    CHECK_FAILS(restorer.restore(other.session, folder.path), cause);
    CHECK(other.session.run(a).item<float>() == 5);
    CHECK(first.number == 0);
  };
  {
    const InGraph saved;
    variable(1.0, "a");
    variable({1.0, 2.0}, "bias");
    saved.session.run(global_variables_initializer());
    first.number = second.number = 7;
    saver.save(saved.session, folder.path);
    first.number = second.number = 0;
  }
  const auto same = [] { variable({0.0, 0.0}, "bias"); };
  check_refused([] { variable({1.0, 2.0, 3.0}, "bias"); }, saver, "'bias' is float32 [3]");
  check_refused([] { variable({1, 2}, "bias"); }, saver, "'bias' is int32 [2]");
  check_refused([] { variable(1.0, "bais"); }, saver, "no variable 'bais'; the nearest");
  check_refused([] {}, saver, "'bias', which the model lacks");
  check_refused(same, Saver({.objects = {{"first", first}, {"third", second}}}), "no object 'third'");
  second.limit = 3;
  check_refused(same, saver, "checkpoint-000001.ckpt': the state of 'second' does not fit: past the end");
}

TEST_CASE_METHOD(Training, "A part of a checkpoint serves inference, a frozen graph and a reader") {
  const Folder folder;
  session.run(global_variables_initializer());
  const Tensor trained = after_steps(1);
  const std::string path = Saver().save(session, folder.path);

  const InGraph inference;
  const Value reference =
      add_operation({.type = "VariableV2", .attrs = {{"dtype", float32}, {"shape", Shape{2}}}, .name = "w"}).output();
  Saver().restore(inference.session, path);
  CHECK(identical(inference.session.run(reference), trained));

  const Session fresh(graph);
  Saver({.variables = {{step}}}).restore(fresh, path);
  CHECK(fresh.run(step).item<int>() == 1);
  CHECK_FAILS(fresh.run(w), "not initialized");

  CHECK(identical(CheckpointReader(path).get_tensor("w"), trained));
  const Graph imported = import_graph_def(as_graph_def(graph), {.checkpoint = folder.path});
  const Scope inside = imported.as_default();
  const Session loaded;
  loaded.run(global_variables_initializer());
  CHECK(identical(loaded.run(imported.value("w/read")), trained));
}

TEST_CASE_METHOD(InGraph, "Saves from several threads each see the variables between two steps") {
  const Folder folder;
  const Variable a = variable(0, "a"), b = variable(0, "b");
  const Callable step = session.compile({.targets = {assign_add(a, 1), assign_add(b, 1)}});
  session.run(global_variables_initializer());
  const auto work = [&] {
    for (int i = 0; i < 10; ++i) {
      step();
      Saver({.max_to_keep = 0}).save(session, folder.path);
    }
  };
  {
    const std::jthread one(work), other(work);
  }
  CHECK(folder.names().size() == 20);
  for (const std::string& name : folder.names()) {
    const CheckpointReader reader(folder.path + '/' + name);
    CHECK(identical(reader.get_tensor("a"), reader.get_tensor("b")));
  }
}

TEST_CASE_METHOD(Training, "A session with other options saves and restores the state that it shares") {
  const Folder folder;
  const Session other = session.with_options({.threads = 1});
  session.run(global_variables_initializer());
  after_steps(2);
  Saver().save(other, folder.path);
  const Tensor expected = after_steps(2);
  Saver().restore(other, folder.path);
  CHECK(identical(after_steps(2), expected));
}

TEST_CASE_METHOD(InGraph, "A restore waits for a step that is under way, in any session on the same variables") {
  const Folder folder;
  const Variable a = variable(0, "a"), b = variable(0, "b");
  const Value first = assign_add(a, 1);
  const Operation second = assign_add(b, first * 0 + 1);
  session.run(global_variables_initializer());
  Saver().save(session, folder.path);

  std::jthread restorer;
  const auto restore_meanwhile = [&](auto&&...) {
    restorer = std::jthread([&] { Saver().restore(session, folder.path); });
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  };
  session.with_options({.breakpoints = {{first, restore_meanwhile}}}).run(second);
  restorer.join();
  CHECK(session.run(a + b).item<int>() == 0);
}

struct EagerTraining : Eagerly {
  Variable w = variable({1.0, 2.0}, "w");
  train::Adam optimizer{0.1};

  Tensor after_steps(int count) const {
    for (int i = 0; i < count; ++i) {
      const GradientTape tape;
      optimizer.minimize(noisy_loss(w));
    }
    return eval(w);
  }
};

TEST_CASE("Eager training resumes bit for bit, though its slots do not exist yet") {
  const Folder folder;
  Tensor expected;
  {
    const EagerTraining first;
    first.after_steps(3);
    Saver().save(folder.path);
    expected = first.after_steps(3);
  }
  const EagerTraining second;
  Saver().restore(folder.path);
  Saver().save(folder.path);
  Saver().restore(folder.path);
  CHECK(identical(second.after_steps(3), expected));
}

TEST_CASE("A model that was trained in a graph goes on training in eager mode") {
  const Folder folder;
  const Tensor x = random_tensor(float32, {4, 3}, 1);
  const auto make = [] { return layers::Sequential({layers::Dense(5), layers::BatchNorm(), layers::Dense(1)}); };
  const auto loss = [&](const layers::Layer& model) {
    return reduce_mean(square(model(x, layers::Mode::training) - 1));
  };
  const InGraph built;
  const layers::Sequential model = make();
  const Operation descend = train::Momentum(0.1, 0.9).minimize(loss(model));
  built.session.run(global_variables_initializer());
  built.session.run(descend);
  Saver().save(built.session, folder.path);
  built.session.run(descend);
  const Tensor expected = built.session.run(model(x));

  const Eagerly eagerly;
  const layers::Sequential eager_model = make();
  eager_model(x);
  Saver().restore(folder.path);
  const GradientTape tape;
  train::Momentum(0.1, 0.9).minimize(loss(eager_model));
  CHECK(difference(eval(eager_model(x)), expected) == "");
}

}  // namespace
}  // namespace engine::test
