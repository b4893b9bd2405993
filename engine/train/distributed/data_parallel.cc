// The public functions of engine/distributed.h: choosing which gradients to average, and their buckets.
#include <algorithm>
#include <map>
#include <unordered_set>

#include "engine/distributed.h"
#include "engine/graph/operand_types.h"
#include "engine/graph/subgraph.h"
#include "engine/graph/traits.h"
#include "engine/train/distributed/averaging.h"
#include "engine/train/distributed/broadcast.h"
#include "engine/train/distributed/world.h"
#include "engine/train/optimizers/gradient_exchange.h"

namespace engine {
namespace internal {
namespace {

using Pair = train::GradientAndVariable;

const Node& node_of(const Value& value) { return *Access::output(value).node; }

// Whether the value is a mean, or is made of means and variables alone, as a clipped gradient is. To miss one costs
// only time. An eager value does not remember its inputs.
bool is_averaged(const Value& value) {
  if (node_of(value).graph == nullptr) return node_of(value).type == kFinishAverage;
  bool found = false;
  std::unordered_set<const Node*> seen;
  for (std::vector<const Node*> pending = {&node_of(value)}; !pending.empty();) {
    const Node& node = *pending.back();
    pending.pop_back();
    if (node.type == "ReadVariableOp" || !seen.insert(&node).second) continue;
    if (node.type == kFinishAverage) {
      found = true;
      continue;
    }
    if (node.effect == Effect::reads_state || has_trait(node, Trait::placeholder)) return false;
    for (const Output& input : node.inputs) pending.push_back(input.node);
  }
  return found;
}

// Models with equal variables can still differ in their ops. Those that only pass a value on, such as a print that one
// rank has, do not count.
std::vector<std::string> describe_model(const Value& loss) {
  if (!loss.has_value()) return {};
  std::map<std::string, int> counts;
  std::unordered_set<const Node*> seen;
  for (std::vector<const Node*> pending = {&node_of(loss)}; !pending.empty();) {
    const Node& node = *pending.back();
    pending.pop_back();
    if (node.inputs.empty() || !seen.insert(&node).second) continue;
    if (node.type == "Identity" || node.type == "Print" || node.type == "CheckNumerics") {
      pending.push_back(node.inputs[0].node);
      continue;
    }
    if (node.type != "ReadVariableOp") ++counts[node.type];
    for (const Output& input : node.inputs) pending.push_back(input.node);
  }
  std::vector<std::string> clauses;
  for (const auto& [type, count] : counts) clauses.push_back(text("has {} {} in its loss", count, type));
  return clauses;
}

class Averaging final : public GradientExchange {
 public:
  explicit Averaging(int64_t bucket_bytes) : bucket_bytes_(bucket_bytes) {}

  std::vector<Pair> exchange(std::vector<Pair> pairs, const Value& loss) override {
    std::vector<Pair*> local;
    for (Pair& pair : pairs) {
      if (pair.gradient.has_value() && (loss.has_value() || !is_averaged(pair.gradient))) local.push_back(&pair);
    }
    if (local.empty()) return pairs;
    const Scope scope = scope_of(local[0]->variable, "data_parallel");
    if (World::get().size() == 1) {
      // This hides that a gradient is sparse, which would change what some optimizers do with it.
      for (Pair* pair : local) pair->gradient = make_op("Identity", {pair->gradient});
      return pairs;
    }
    const Scope after_broadcast = control_dependencies(make_variables_equal(local, loss));
    average(fill_buckets(std::move(local)));
    return pairs;
  }

 private:
  using Buckets = std::vector<std::vector<Pair*>>;

  std::vector<Operation> make_variables_equal(const std::vector<Pair*>& pairs, const Value& loss) {
    if (node_of(pairs[0]->variable).graph != nullptr) return {broadcast_variables_op(describe_model(loss))};
    const size_t known = eager_variables_.size();
    for (const Pair* pair : pairs) eager_variables_.insert(node_of(pair->variable).id);
    if (eager_variables_.size() > known) broadcast_eager_variables();
    return {};
  }

  // In the order in which the backward pass makes the gradients.
  Buckets fill_buckets(std::vector<Pair*> pairs) const {
    std::ranges::stable_sort(pairs, {}, [](const Pair* pair) { return node_of(pair->gradient).id; });
    struct Open {
      size_t index = 0;
      int64_t room = 0;
    };
    std::map<DType, Open> open;
    Buckets buckets;
    for (Pair* pair : pairs) {
      const DType dtype = pair->gradient.dtype();
      Open& bucket = open[dtype];
      if (bucket.room <= 0) {
        bucket = {buckets.size(), bucket_bytes_};
        buckets.emplace_back();
      }
      buckets[bucket.index].push_back(pair);
      bucket.room -= std::max<int64_t>(pair->variable.shape().num_elements(), 1) * static_cast<int64_t>(size_of(dtype));
    }
    return buckets;
  }

  static void average(const Buckets& buckets) {
    std::vector<std::vector<Summand>> summands;
    std::vector<Value> tickets;
    for (const std::vector<Pair*>& bucket : buckets) {
      summands.emplace_back();
      for (const Pair* pair : bucket) {
        summands.back().push_back(
            {pair->gradient, pair->variable.shape(), text("the gradient of '{}'", pair->variable.name())});
      }
      tickets.push_back(start_average(summands.back()));
    }
    for (size_t i = 0; i < buckets.size(); ++i) {
      const std::vector<Value> means = finish_average(tickets[i], summands[i]);
      for (size_t j = 0; j < means.size(); ++j) buckets[i][j]->gradient = means[j];
    }
  }

  const int64_t bucket_bytes_;
  std::unordered_set<int64_t> eager_variables_;  // Those that were broadcast.
};

std::shared_ptr<Averaging> make_averaging(const distributed::DataParallelOptions& options) {
  require(options.bucket_bytes > 0, "bucket_bytes must be positive, not {}", options.bucket_bytes);
  World::get();
  return std::make_shared<Averaging>(options.bucket_bytes);
}

}  // namespace
}  // namespace internal

namespace distributed {

using namespace internal;

int rank() { return World::get().rank(); }

int world_size() { return World::get().size(); }

DataParallel::DataParallel(const train::Optimizer& optimizer, const DataParallelOptions& options)
    : Optimizer(optimizer, make_averaging(options)) {}

Value average(const Operand& value, std::string_view name) {
  const Value own = convert_to_tensor(value);
  at_call_site([&] { require(is_floating(own.dtype()), "average takes floating-point numbers, not {}", own.dtype()); });
  if (world_size() == 1) return make_op("StopGradient", {own}, {}, name);
  const Scope scope = scope_of(own, name.empty() ? "average" : name);
  const std::vector<Summand> bucket = {{own, own.shape(), name.empty() ? "a value" : text("'{}'", name)}};
  return finish_average(start_average(bucket), bucket, build_context().name_prefix)[0];
}

}  // namespace distributed
}  // namespace engine
