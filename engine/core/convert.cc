// Conversion of arrays between every pair of plain types.
#include "engine/core/convert.h"

#include "engine/core/types.h"

namespace engine::internal {

void convert_elements(DType from_type, const void* from, DType to_type, void* to, int64_t count) {
  require(kReal.contains(from_type) && kReal.contains(to_type), "cannot convert {} to {}", from_type, to_type);
  dispatch_plain(from_type, [&]<class From>(From) {
    dispatch_plain(to_type, [&]<class To>(To) {
      for (int64_t i = 0; i < count; ++i) static_cast<To*>(to)[i] = convert<To>(static_cast<const From*>(from)[i]);
    });
  });
}

}  // namespace engine::internal
