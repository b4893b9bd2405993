// Attributes of the neural-network ops.
#include "engine/ops/nn/attributes.h"

#include "engine/graph/registry.h"

namespace engine::internal {

Attrs attrs_for(std::string_view type, const NodeView& node) {
  Attrs shared;
  for (const auto& [name, fallback] : op_registry().get(type).attrs) {
    if (const Attr* value = node.node().find_attr(name)) shared.emplace_back(name, *value);
  }
  return shared;
}

const char* format_name(nn::DataFormat format, int rank) {
  if (format == nn::DataFormat::channels_first) return rank == 5 ? "NCDHW" : "NCHW";
  return rank == 5 ? "NDHWC" : "NHWC";
}

const char* padding_name(nn::Padding padding) { return padding == nn::Padding::same ? "SAME" : "VALID"; }

std::vector<int64_t> sizes_by_axis(const std::vector<int64_t>& sizes, int spatial_rank, nn::DataFormat format,
                                   std::string_view name) {
  require(sizes.size() == 1 || std::ssize(sizes) == spatial_rank,
          "{} must have one element, or one for each of the {} spatial axes, but is {}", name, spatial_rank,
          list_text(sizes));
  std::vector<int64_t> all(height_axis(format) + (spatial_rank == 1 ? 1 : 0), 1);
  for (int axis = 0; axis < spatial_rank; ++axis) all.push_back(sizes[sizes.size() == 1 ? 0 : axis]);
  if (format == nn::DataFormat::channels_last) all.push_back(1);
  return all;
}

}  // namespace engine::internal
