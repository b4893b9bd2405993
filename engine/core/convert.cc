// Conversion of arrays between every pair of plain types.
#include "engine/core/convert.h"

#include "engine/core/types.h"

namespace engine::internal {
namespace {

// Between a complex type and another. Only the op Cast drops an imaginary part, since there it is asked for.
void convert_across(DType from_type, const void* from, DType to_type, void* to, int64_t count) {
  require(is_complex(to_type) ? kReal.contains(from_type) : to_type == boolean, "cannot convert {} to {}", from_type,
          to_type);
  dispatch<float, double>(real_type(is_complex(to_type) ? to_type : from_type), [&]<class T>(T) {
    if (to_type == boolean) {
      const T* parts = static_cast<const T*>(from);
      for (int64_t i = 0; i < count; ++i) static_cast<bool*>(to)[i] = parts[2 * i] != 0 || parts[2 * i + 1] != 0;
      return;
    }
    T* parts = static_cast<T*>(to);
    convert_elements(from_type, from, dtype_of<T>, parts, count);
    for (int64_t i = count - 1; i >= 0; --i) parts[2 * i] = parts[i], parts[2 * i + 1] = 0;
  });
}

}  // namespace

void convert_elements(DType from_type, const void* from, DType to_type, void* to, int64_t count) {
  if (is_complex(from_type) && is_complex(to_type))
    return convert_elements(real_type(from_type), from, real_type(to_type), to, 2 * count);
  if (is_complex(from_type) || is_complex(to_type)) return convert_across(from_type, from, to_type, to, count);
  require(kReal.contains(from_type) && kReal.contains(to_type), "cannot convert {} to {}", from_type, to_type);
  dispatch_plain(from_type, [&]<class From>(From) {
    dispatch_plain(to_type, [&]<class To>(To) {
      for (int64_t i = 0; i < count; ++i) static_cast<To*>(to)[i] = convert<To>(static_cast<const From*>(from)[i]);
    });
  });
}

}  // namespace engine::internal
