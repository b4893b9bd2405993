// The gradient tape: gradients() over the eager nodes that a Recording keeps.
#include "engine/eager.h"
#include "engine/graph/operand_types.h"
#include "engine/graph/recording.h"

namespace engine {

using namespace internal;

namespace {

void require_state(bool condition, std::string_view otherwise) {
  if (!condition) at_call_site([&] { fail(ErrorCode::failed_precondition, "{}", otherwise); });
}

}  // namespace

GradientTape::GradientTape(const GradientTapeOptions& options, std::source_location where)
    : persistent_(options.persistent) {
  note_call_site(where);
  require_state(executing_eagerly(), "a GradientTape needs enable_eager_execution(); a graph has gradients()");
  recording_ = std::make_unique<Recording>();
}

GradientTape::~GradientTape() = default;

std::vector<Value> GradientTape::gradient(const Value& target, const Operands& sources, const GradientOptions& options,
                                          std::source_location where) {
  note_call_site(where);
  require_state(recording_ != nullptr, "the tape ended with its first gradient(); make it with {.persistent = true}");
  require_state(recording_->is_on_this_thread(), "a tape works only on the thread that made it");
  // Some gradient rules differentiate what they build, so the backward pass is recorded while it lasts.
  Recording backward;
  std::vector<Value> grads = gradients(Operands{target}, sources, options);
  const bool is_only_tape = backward.count() == 2;
  if (is_only_tape) backward.forget();
  if (!persistent_) recording_.reset();
  return grads;
}

}  // namespace engine
