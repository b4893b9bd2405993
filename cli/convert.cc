// `engine convert` and `engine freeze`: from one graph file to another.
#include "cli/commands.h"
#include "engine/core/fail.h"
#include "engine/io/graph_formats.h"
#include "engine/io/onnx/model_file.h"

namespace engine::cli {

bool names_graph_format(const std::string& path) { return internal::named_format(path).has_value(); }

void convert(const ConvertOptions& options) {
  if (internal::is_saved_model(options.input) || internal::onnx::open_model(options.input)) {
    write_graph(Model({.path = options.input}).graph(), options.output);
  } else {  // No node is interpreted, so none can change.
    internal::write_graph_def(internal::read_graph_def(options.input), options.output);
  }
}

void freeze(const FreezeOptions& options) {
  const Model model(options.model);
  std::vector<Value> outputs;
  for (const std::string& name : options.outputs) outputs.push_back(model.output(name));
  if (outputs.empty()) {
    for (const auto& [name, output] : model.signature().outputs) outputs.push_back(output);
  }
  internal::require(!outputs.empty(), "name the tensors to keep with --output; `engine inspect` lists the likely ones");

  const Session session(model.graph());
  model.restore(session);
  for (const std::string& name : options.inits) session.run(model.operation(name));
  try {
    write_graph(engine::freeze(session, outputs), options.file);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::failed_precondition || !options.model.checkpoint.empty()) throw;
    throw Error(error.code(),
                error.cause() + "; give the weights with --checkpoint, or an op that sets them with --init",
                error.site());
  }
}

}  // namespace engine::cli
