// Summary values as C++ values, and the one form of each kind that both of TensorBoard's loaders show.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "engine/core/unicode.h"
#include "engine/summary.h"
#include "summary/events.h"

namespace engine::internal {

// Reads any form. `kind` stands in for metadata that the value lacks. Fails if the data does not suit its kind.
summary::Item decode_value(const ValueView& value, std::string_view kind = {});
// The number in a value, if it has exactly one.
std::optional<double> decode_scalar(const ValueView& value);

// Adds `item` to a serialized Summary. `metadata` is a serialized SummaryMetadata, for its descriptions and for the
// plugin content of kinds that the engine does not know.
void append_item(std::string& summary, const summary::Item& item, std::string_view metadata = {});
// Adds a tensor as the kind that `metadata` names, failing if it does not suit that kind.
void append_tensor(std::string& summary, std::string_view tag, const Tensor& tensor, std::string_view metadata);
// Adds another writer's value in the safe form, and returns what it holds.
summary::Item append_mended(std::string& summary, const ValueView& value, std::string_view kind);

// A serialized SummaryMetadata.
std::string metadata_of(std::string_view kind, std::string_view content = {});

// Strings that TensorBoard shows as they are and not as Markdown, and the reverse. Others pass the second unchanged.
Tensor to_literal(const Tensor& strings);
Tensor from_literal(const Tensor& strings);

}  // namespace engine::internal
