// What the reader and the writer of safetensors share.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "engine/core/unicode.h"
#include "engine/dtype.h"

namespace engine::internal::safetensors {

inline constexpr uint64_t kLengthBytes = 8, kLongestHeader = 100'000'000;  // The reference's limit.
inline constexpr std::string_view kIndexEnding = ".safetensors.index.json";
inline constexpr const char* kMetadata = "__metadata__";

inline constexpr std::pair<DType, std::string_view> kTypeNames[] = {
    {boolean, "BOOL"}, {uint8, "U8"},   {int8, "I8"},     {int16, "I16"},     {uint16, "U16"},
    {float16, "F16"},  {int32, "I32"},  {uint32, "U32"},  {bfloat16, "BF16"}, {float32, "F32"},
    {int64, "I64"},    {uint64, "U64"}, {float64, "F64"}, {complex64, "C64"},
};

inline bool is_index(const std::string& path) { return ascii_lower_case(path).ends_with(kIndexEnding); }

}  // namespace engine::internal::safetensors
