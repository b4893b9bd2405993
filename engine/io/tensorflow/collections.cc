// Collections in a GraphDef.
#include "engine/io/tensorflow/collections.h"

#include <algorithm>
#include <map>
#include <set>

#include "engine/io/tensorflow/attr_proto.h"

namespace engine::internal {
namespace {

constexpr std::string_view kNames = "_collections", kOutputs = "_collection_outputs",
                           kPositions = "_collection_positions";

}  // namespace

std::vector<Membership> take_memberships(proto::GraphDef& def) {
  std::multimap<int64_t, Membership> by_position;  // Ties keep the order of the file.
  for (int node = 0; node < def.node_size(); ++node) {
    AttrEntries& attrs = *def.mutable_node(node)->mutable_attr();
    const auto& names = attr_of(attrs, kNames).list().s();
    if (names.empty()) continue;
    const auto item = [&](std::string_view list, int index) {
      const auto& numbers = attr_of(attrs, list).list().i();
      require(numbers.empty() || (numbers.size() == names.size() && numbers[index] >= 0),
              "the attribute {} of '{}' does not fit its {}", list, def.node(node).name(), kNames);
      return numbers.empty() ? 0 : numbers[index];
    };
    for (int i = 0; i < names.size(); ++i) {
      by_position.emplace(item(kPositions, i), Membership{names[i], node, item(kOutputs, i)});
    }
    for (const std::string_view name : {kNames, kOutputs, kPositions}) erase_attr(attrs, name);
  }
  std::vector<Membership> memberships;
  for (auto& [position, member] : by_position) memberships.push_back(std::move(member));
  return memberships;
}

void put_memberships(const std::vector<Membership>& memberships, proto::GraphDef& def) {
  std::map<std::string_view, std::vector<const Membership*>> collections;
  for (const Membership& member : memberships) collections[member.collection].push_back(&member);
  std::set<int> nodes;
  for (const auto& [name, members] : collections) {
    const bool in_file_order = std::ranges::is_sorted(members, {}, &Membership::node);
    for (size_t position = 0; position < members.size(); ++position) {
      AttrEntries& attrs = *def.mutable_node(members[position]->node)->mutable_attr();
      mutable_attr(attrs, kNames).mutable_list()->add_s(name);
      mutable_attr(attrs, kOutputs).mutable_list()->add_i(members[position]->output);
      mutable_attr(attrs, kPositions).mutable_list()->add_i(in_file_order ? 0 : position);
      nodes.insert(members[position]->node);
    }
  }
  for (const int node : nodes) {
    AttrEntries& attrs = *def.mutable_node(node)->mutable_attr();
    for (const std::string_view list : {kOutputs, kPositions}) {
      if (std::ranges::all_of(attr_of(attrs, list).list().i(), std::logical_not())) erase_attr(attrs, list);
    }
  }
}

}  // namespace engine::internal
