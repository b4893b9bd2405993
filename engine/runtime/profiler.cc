// Timing steps, and the table of a profile.
#include "engine/runtime/profiler.h"

#include <algorithm>
#include <chrono>
#include <ostream>

#include "engine/core/names.h"

namespace engine {
namespace internal {
namespace {

using Clock = std::chrono::steady_clock;

struct OpenStep {
  const Node* step;
  Clock::time_point start;
  Clock::duration inside{};  // Spent in nested steps.
};

thread_local std::vector<OpenStep> open_steps;

}  // namespace

void Profiler::begin(const Node& step) {
  // A step that threw was never closed, and a step never nests in itself.
  std::erase_if(open_steps, [&](const OpenStep& open) { return open.step == &step; });
  open_steps.push_back({&step});
  open_steps.back().start = Clock::now();
}

void Profiler::end(const Node& step, std::span<const Tensor> outputs, bool counted) {
  const Clock::time_point now = Clock::now();
  while (!open_steps.empty() && open_steps.back().step != &step) open_steps.pop_back();
  if (open_steps.empty()) return;
  const OpenStep closed = open_steps.back();
  open_steps.pop_back();
  if (counted) {
    int64_t bytes = 0;
    for (const Tensor& output : outputs) bytes += static_cast<int64_t>(output.byte_size());
    const std::lock_guard guard(mutex_);
    Profile::Node& node = nodes_[step.source().name];
    if (node.op.empty()) node = {step.source().name, step.source().type};
    node.seconds += std::chrono::duration<double>(now - closed.start - closed.inside).count();
    ++node.calls;
    node.output_bytes = std::max(node.output_bytes, bytes);
  }
  if (!open_steps.empty()) open_steps.back().inside += Clock::now() - closed.start;
}

std::vector<Profile::Node> Profiler::take() {
  const std::lock_guard guard(mutex_);
  std::vector<Profile::Node> nodes;
  for (auto& [name, node] : nodes_) nodes.push_back(std::move(node));
  nodes_.clear();
  std::ranges::sort(nodes, std::greater(), &Profile::Node::seconds);
  return nodes;
}

}  // namespace internal

std::ostream& operator<<(std::ostream& out, const Profile& profile) {
  using internal::printable;
  using internal::text;
  double total = 0;
  size_t width = 2;
  for (const Profile::Node& node : profile.nodes) total += node.seconds, width = std::max(width, node.op.size());
  out << text("{:>12} {:>6} {:>9} {:>12}  {:{}}  node\n", "time (ms)", "share", "calls", "bytes", "op", width);
  for (const Profile::Node& node : profile.nodes) {
    out << text("{:12.4f} {:5.1f}% {:9} {:12}  {:{}}  {}\n", node.seconds * 1e3,
                total > 0 ? 100 * node.seconds / total : 0, node.calls, node.output_bytes, printable(node.op), width,
                printable(node.name));
  }
  return out << text("{:12.4f} in all, on {}\n", total * 1e3, printable(profile.device));
}

}  // namespace engine
