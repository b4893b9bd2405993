// Attribute look-up on nodes, and errors that name them.
#include "engine/graph/node.h"

#include <algorithm>
#include <new>

#include "engine/graph/function.h"
#include "engine/graph/graph_data.h"
#include "engine/graph/op_def.h"

namespace engine::internal {
namespace {

ErrorSite site_of(const Node& node) {
  const Node& source = node.source();
  ErrorSite site{.node = source.name, .op = source.type};
  // A node that a lowering made has other inputs than the user's; the compiler's copy of it has the better shapes.
  for (const Output& input : (node.type == source.type ? node : source).inputs) {
    if (input.node != nullptr && static_cast<size_t>(input.index) < input.node->outputs.size()) {
      site.input_shapes.push_back(input.info().shape);
    }
  }
  if (source.location.line() > 0) {
    site.file = source.location.file_name();
    site.line = static_cast<int>(source.location.line());
  }
  return site;
}

}  // namespace

std::string Output::name() const { return text("{}:{}", node->name.empty() ? node->type : node->name, index); }

const Attr* find_attr(const Attrs& attrs, std::string_view name) {
  for (const auto& [key, value] : attrs) {
    if (key == name) return &value;
  }
  return nullptr;
}

void set_attr(Attrs& attrs, std::string_view name, Attr value) {
  for (auto& [key, old_value] : attrs) {
    if (key == name) {
      old_value = std::move(value);
      return;
    }
  }
  attrs.emplace_back(name, std::move(value));
}

const Attr* Node::find_attr(std::string_view attr_name) const {
  const Attr* found = internal::find_attr(attrs, attr_name);
  if (found == nullptr) found = internal::find_attr(implied_attrs, attr_name);
  if (found == nullptr && def != nullptr) found = internal::find_attr(def->attrs, attr_name);
  return found != nullptr && found->has_value() ? found : nullptr;
}

void Node::fail_on_attr(std::string_view attr_name) const {
  const Attr* found = find_attr(attr_name);
  if (found == nullptr) fail("the attribute '{}' is required", attr_name);
  fail("the attribute '{}' has a value of the wrong kind: {}", attr_name, to_string(*found));
}

void rethrow_at(const Node& node) {
  try {
    throw;
  } catch (const Error& error) {
    if (!error.site().op.empty()) throw;
    throw Error(error.code(), error.cause(), site_of(node));
  } catch (const std::bad_alloc&) {
    throw Error(ErrorCode::resource_exhausted, "out of memory", site_of(node));
  } catch (const std::length_error&) {
    throw Error(ErrorCode::resource_exhausted, "a size is too large", site_of(node));
  } catch (const std::exception& error) {
    throw Error(ErrorCode::internal, error.what(), site_of(node));
  }
}

const Function& FunctionRef::get() const {
  if (!function) fail(ErrorCode::not_found, "the function '{}' is not in the graph's library", name);
  return *function;
}

Effect strongest_effect(const GraphData& body) {
  Effect strongest = Effect::none;
  for (const Node* node : body.nodes()) strongest = std::max(strongest, node->effect);
  return strongest;
}

}  // namespace engine::internal
