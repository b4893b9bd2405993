// `engine run`: initializes, steps and fetches, with tensors in .npy files.
#include "cli/commands.h"
#include "cli/model.h"
#include "engine/core/fail.h"
#include "engine/gradients.h"
#include "engine/npy.h"
#include "engine/session.h"

namespace engine::cli {
namespace {

// An argument of the form TENSOR=FILE.
struct TensorFile {
  explicit TensorFile(const std::string& argument)
      : tensor(argument.substr(0, argument.find('='))), path(argument.substr(tensor.size() + 1)) {}

  std::string tensor;
  std::string path;
};

Tensor read_feed(const TensorFile& file, const Value& value) {
  const Tensor tensor = read_npy(file.path);
  const DType wanted = value.dtype();
  if (tensor.dtype() == wanted || wanted == DType::invalid) return tensor;
  if (wanted == bfloat16 && tensor.dtype() == float32) return tensor.cast(bfloat16);  // NumPy has no bfloat16.
  const std::string numpy_type = wanted == DType::string ? "bytes" : to_string(wanted == bfloat16 ? float32 : wanted);
  internal::fail("{} holds {}, but '{}' takes {}; save it with numpy.save(path, array.astype(\"{}\"))", file.path,
                 tensor.dtype(), file.tensor, wanted, numpy_type);
}

// What the flags name, all looked up before anything runs.
struct Job {
  std::vector<Value> fed;
  std::vector<Tensor> feeds;
  std::vector<Operation> inits;
  std::vector<Operation> targets;
  std::vector<Value> fetches;
  std::vector<std::string> fetch_paths;
};

Job resolve(const RunOptions& options, const Model& model) {
  Job job;
  for (const std::string& argument : options.feeds) {
    const TensorFile file(argument);
    job.fed.push_back(model.input(file.tensor));
    job.feeds.push_back(read_feed(file, job.fed.back()));
  }
  for (const std::string& name : options.inits) job.inits.push_back(model.operation(name));
  for (const std::string& name : options.targets) job.targets.push_back(model.operation(name));
  for (const std::string& argument : options.fetches) {
    const TensorFile file(argument);
    job.fetches.push_back(model.output(file.tensor));
    job.fetch_paths.push_back(file.path);
  }
  std::vector<Value> xs;
  for (const std::string& argument : options.grads) {
    const TensorFile file(argument);
    xs.push_back(model.input(file.tensor));
    job.fetch_paths.push_back(file.path);
  }
  if (!xs.empty()) {
    const std::vector<Value> grads = gradients(model.output(options.loss), xs, {.missing = MissingGradient::zeros});
    job.fetches.insert(job.fetches.end(), grads.begin(), grads.end());
  }
  return job;
}

}  // namespace

void run(const RunOptions& options) {
  const Model model(options.model);
  const Job job = resolve(options, model);
  const Session session(model.graph(), {.threads = options.threads,
                                        .device = options.device,
                                        .instruction_set = options.instruction_set,
                                        .disabled_passes = options.disabled_passes,
                                        .dump_plans = options.dump_plans});

  model.restore(session);
  if (!job.inits.empty()) session.compile({.feeds = job.fed, .targets = job.inits}).run(job.feeds);
  if (!job.targets.empty()) {
    const Callable step = session.compile({.feeds = job.fed, .targets = job.targets});
    for (int64_t i = 0; i < options.steps; ++i) step.run(job.feeds);
  }
  if (job.fetches.empty()) return;
  const Results results = session.compile({.feeds = job.fed, .fetches = job.fetches}).run(job.feeds);
  for (size_t i = 0; i < results.size(); ++i) write_npy(results[i], job.fetch_paths[i]);
}

}  // namespace engine::cli
