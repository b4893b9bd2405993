// Numbering the layers that want one name in one scope.
#include "engine/ops/weights/layer_names.h"

#include <algorithm>
#include <mutex>
#include <ranges>
#include <set>
#include <tuple>
#include <utility>
#include <vector>

#include "engine/ops/enclosing_graph.h"
#include "engine/ops/state/eager_variables.h"

namespace engine::internal {
namespace {

// The names that layers have in one graph, or in eager mode.
struct Names : LayerAliases {
  // By the layer, and then by the scope. A layer uses one of its names at most.
  std::map<int64_t, std::map<std::string, std::string>> set_aside;
  std::set<std::string> held;  // The same names.
};

struct Registry {
  std::mutex mutex;
  int64_t clock = 0;
  std::map<int64_t, const LayerName*> living;  // In the order of construction.
  Names eager;
};

// Never destroyed, since a static object may hold a layer.
Registry& registry() {
  static auto* const instance = new Registry;
  return *instance;
}

Names& names_in(GraphData* graph) { return graph != nullptr ? graph->extension<Names>() : registry().eager; }

std::string numbered(const std::string& name, int number) { return number == 0 ? name : text("{}_{}", name, number); }

bool has_eager_variables(const std::string& scope) { return free_eager_name(scope) != scope; }

const std::string& set_aside(Names& names, int64_t layer, const std::string& scope, const std::string& wanted) {
  const BuildContext& context = build_context();
  std::string& name = names.set_aside[layer][scope];
  if (!name.empty()) return name;
  const std::string plain = scope + wanted;
  name = context.eager ? plain : Access::data(get_default_graph()).unique_name(plain);
  // The same "_1" as in a graph, so that one checkpoint serves both.
  for (int number = 1; context.eager && (names.held.contains(name) || has_eager_variables(name)); ++number) {
    name = numbered(plain, number);
  }
  names.held.insert(name);
  return name;
}

// For the layer that is just taking `name`: the first that was free, had each layer taken one only when it was called.
std::string name_by_first_call(const Names& names, const std::string& wanted, const std::string& name) {
  const BuildContext& context = build_context();
  const std::string plain = context.name_prefix + wanted;
  const std::string plain_then = renamed(context.name_prefix, names.by_first_call) + wanted;
  std::set<std::string_view> taken;
  for (const auto& [now, then] : names.by_first_call) {
    if (then.starts_with(plain_then) && (!context.eager || has_eager_variables(now))) taken.insert(then);
  }
  bool is_below_own = true;
  for (int number = 0;; ++number) {
    const std::string now = numbered(plain, number);
    is_below_own = is_below_own && now != name;
    const bool is_no_layer = is_below_own && !names.held.contains(now);  // It is an op's, or another scope's.
    if (!is_no_layer && !taken.contains(numbered(plain_then, number))) return numbered(plain_then, number);
  }
}

std::weak_ptr<GraphData> current_graph() { return Access::data(outermost_graph()).weak_from_this(); }

bool are_same(const std::weak_ptr<GraphData>& a, const std::weak_ptr<GraphData>& b) {
  return !a.owner_before(b) && !b.owner_before(a);
}

}  // namespace

LayerName::LayerName(std::string wanted, bool is_given)
    : wanted_(std::move(wanted)), is_given_(is_given), made_in_(current_graph()) {
  const std::lock_guard guard(registry().mutex);
  constructed_ = ++registry().clock;
  registry().living.emplace(constructed_, this);
}

LayerName::~LayerName() {
  Registry& all = registry();
  const std::lock_guard guard(all.mutex);
  all.living.erase(constructed_);
  for (const auto& [scope, name] : all.eager.set_aside[constructed_]) {
    all.eager.held.erase(name);
    all.eager.by_first_call.erase(name);
    all.eager.unnumbered.erase(name);
  }
  all.eager.set_aside.erase(constructed_);
}

void LayerName::set_holder(const LayerName& holder) {
  const std::lock_guard guard(registry().mutex);
  if (holder_ == 0 && &holder != this) holder_ = holder.constructed_;
}

// The caller's own layers come first, so that their names do not depend on the rest of the program.
int LayerName::precedence(const Caller& caller) const {
  const int64_t parent = caller.name != nullptr ? caller.name->constructed_ : 0;
  if (holder_ == parent || (caller.has_members && constructed_ > parent)) return 0;
  return holder_ == 0 ? 1 : 2;
}

std::string LayerName::reserve(const std::string& scope, const Caller& caller, GraphData* graph) const {
  const std::weak_ptr<GraphData> here = graph != nullptr ? graph->weak_from_this() : std::weak_ptr<GraphData>();
  // Whether another layer has been called yet may be the compiler's choice, so it must not matter. What matters is
  // whether the two waited for their first calls together, or each together with a third.
  const auto rank = [&](const LayerName* layer) { return std::pair(layer->precedence(caller), layer->constructed_); };
  std::vector<const LayerName*> ahead;
  int64_t waiting_since = constructed_;
  for (const LayerName* other : registry().living | std::views::values | std::views::reverse) {
    if (other->wanted_ != wanted_ || other->called_ < waiting_since || !are_same(other->made_in_, made_in_)) continue;
    const bool is_called = other->called_ != INT64_MAX;
    if (is_called && !are_same(other->called_in_, here)) continue;
    waiting_since = std::min(waiting_since, other->constructed_);
    // A name that the user chose is not given up for a layer that is elsewhere, or likely to be.
    if (is_given_ && (is_called || other->precedence(caller) != precedence(caller))) continue;
    if (rank(other) < rank(this)) ahead.push_back(other);
  }
  std::ranges::sort(ahead, {}, rank);

  Names& names = names_in(graph);
  for (const LayerName* other : ahead) set_aside(names, other->constructed_, scope, wanted_);
  return set_aside(names, constructed_, scope, wanted_);
}

std::string LayerName::claim(const Caller& caller, const Caller& outer) {
  if (wanted_.ends_with('/')) return wanted_.substr(0, wanted_.size() - 1);  // As for name_scope().
  GraphData* graph = build_context().eager ? nullptr : &Access::data(outermost_graph());
  const std::lock_guard guard(registry().mutex);
  if (graph != nullptr) called_in_ = graph->weak_from_this();
  Names& names = names_in(graph);
  scope_ = build_context().name_prefix;
  std::string name = reserve(scope_, caller, graph);
  const std::string by_first_call = name_by_first_call(names, wanted_, name);
  // A shared layer is named inside its first holder, even if another is called before that.
  const auto holder = registry().living.find(holder_);
  if (holder != registry().living.end() && caller.name != nullptr && holder->second->called_ == INT64_MAX &&
      !holder->second->wanted_.ends_with('/')) {
    scope_ = holder->second->reserve(caller.name->scope_, outer, graph) + '/';
    name = reserve(scope_, {holder->second}, graph);
  }
  names.by_first_call.emplace(name, by_first_call);
  names.unnumbered.emplace(name, scope_ + wanted_);
  called_ = ++registry().clock;
  return name;
}

std::string renamed(const std::string& name, const Renaming& scopes) {
  for (size_t end = name.size(); end > 0 && (end = name.rfind('/', end - 1)) != std::string::npos;) {
    const auto found = scopes.find(std::string_view(name).substr(0, end));
    if (found != scopes.end()) return found->second + name.substr(end);
  }
  return name;
}

Renaming LayerAliases::without_gaps() const {
  // This order has a layer before those inside it, and "dense_9" before "dense_10".
  std::set<std::tuple<std::string, size_t, std::string>> layers;
  for (const auto& [name, plain] : unnumbered) layers.emplace(plain, name.size(), name);
  Renaming names;
  std::set<std::string> taken;
  std::map<std::string, int> numbers;
  for (const auto& [plain, length, name] : layers) {
    const std::string wanted = renamed(plain, names);
    int& number = numbers[wanted];
    while (!taken.insert(numbered(wanted, number)).second) ++number;
    names.emplace(name, numbered(wanted, number));
  }
  return names;
}

LayerAliases layer_aliases(GraphData* graph) {
  const std::lock_guard guard(registry().mutex);
  const Names& names = names_in(graph);
  LayerAliases aliases = {names.by_first_call, names.unnumbered};
  // In eager mode only variables held a name, so a layer without any may share its name with another.
  if (graph == nullptr) {
    std::erase_if(aliases.by_first_call, [](const auto& entry) { return !has_eager_variables(entry.first); });
  }
  return aliases;
}

void add_layer(GraphData& graph, const std::string& name, const std::string& by_first_call,
               const std::string& unnumbered) {
  const std::lock_guard guard(registry().mutex);
  Names& names = names_in(&graph);
  names.held.insert(name);
  names.by_first_call.emplace(name, by_first_call);
  names.unnumbered.emplace(name, unnumbered);
}

}  // namespace engine::internal
