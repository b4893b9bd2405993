// The limits' defaults, and reading others from the environment.
#include "engine/core/limits.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>

#include "engine/core/fail.h"

namespace engine::internal {
namespace {

struct Setting {
  const char* variable;
  uint64_t by_default;
};

constexpr uint64_t kGiB = uint64_t{1} << 30;
// Sums of many sizes up to this cannot overflow.
constexpr uint64_t kHighest = 1024 * kGiB;

// In the order of Limit.
constexpr std::array kSettings = {
    Setting{"ENGINE_MAX_TENSOR_BYTES", 64 * kGiB},
    Setting{"ENGINE_MAX_GRAPH_NODES", 5'000'000},
    Setting{"ENGINE_MAX_RECORD_BYTES", kGiB},
    Setting{"ENGINE_MAX_DECOMPRESSED_BYTES", 16 * kGiB},
};

uint64_t read(const Setting& setting) {
  const char* given = std::getenv(setting.variable);
  if (given == nullptr || *given == '\0') return setting.by_default;
  const std::string_view word = given;
  uint64_t number = 0;
  const std::string_view unit(std::from_chars(word.data(), word.data() + word.size(), number).ptr);
  constexpr std::array<std::string_view, 5> kUnits = {"", "K", "M", "G", "T"};
  const auto shift = 10 * (std::ranges::find(kUnits, unit) - kUnits.begin());
  require(number > 0 && shift <= 40 && number <= kHighest >> shift,
          "{} is '{}', but must be a whole number from 1 to 1T, such as 5000000 or 8G", setting.variable, word);
  return number << shift;
}

}  // namespace

uint64_t limit_of(Limit limit) {
  static const auto kLimits = [] {
    std::array<uint64_t, kSettings.size()> limits = {};
    std::ranges::transform(kSettings, limits.begin(), read);
    return limits;
  }();
  return kLimits[static_cast<size_t>(limit)];
}

void fail_past(Limit limit, const std::string& subject) {
  fail(ErrorCode::resource_exhausted, "{}, and the limit is {}; the environment variable {} changes it", subject,
       limit_of(limit), kSettings[static_cast<size_t>(limit)].variable);
}

void check_tensor_bytes(DType dtype, const Shape& shape) {
  uint64_t bytes = 0;
  const bool overflows = __builtin_mul_overflow(shape.num_elements(), size_of(dtype), &bytes);
  if (!overflows && bytes <= limit_of(Limit::tensor_bytes)) return;
  fail_past(Limit::tensor_bytes, text("not enough memory for a {} tensor of shape {}: it has {} bytes", dtype, shape,
                                      overflows ? "over 2^64" : std::to_string(bytes)));
}

}  // namespace engine::internal
