// Tensors as text for people.
#include <ostream>

#include "engine/core/convert.h"
#include "engine/core/names.h"
#include "engine/core/types.h"
#include "engine/tensor.h"

namespace engine {
namespace {

std::string element_text(const Tensor& tensor, int64_t index) {
  using internal::text;
  if (tensor.dtype() == DType::string) return text("\"{}\"", internal::printable(tensor.values<std::string>()[index]));
  if (!internal::kPlain.contains(tensor.dtype())) return text("<{}>", tensor.dtype());
  if (is_complex(tensor.dtype())) {
    return internal::dispatch<float, double>(real_type(tensor.dtype()), [&]<class T>(T) {
      const T* parts = static_cast<const T*>(tensor.data()) + 2 * index;
      return text("{}{:+}i", parts[0], parts[1]);
    });
  }
  return internal::dispatch_plain(tensor.dtype(), [&]<class T>(T) {
    const T value = tensor.values<T>()[index];
    if constexpr (internal::HalfFloat<T>) {
      return text("{:.5}", static_cast<float>(value));
    } else {
      return text("{}", value);
    }
  });
}

// Appends the block of `count` elements that starts at `first` and spans the axes from `axis` on.
void append_block(const Tensor& tensor, int axis, int64_t first, int64_t count, int64_t edge_items, std::string& out) {
  if (axis == tensor.rank()) {
    out += element_text(tensor, first);
    return;
  }
  const int64_t dim = tensor.shape()[axis];
  out += '[';
  for (int64_t i = 0; i < dim; ++i) {
    if (i > 0) out += ' ';
    if (i == edge_items && dim - edge_items > edge_items) {
      out += "...";
      i = dim - edge_items - 1;
    } else {
      append_block(tensor, axis + 1, first + i * (count / dim), count / dim, edge_items, out);
    }
  }
  out += ']';
}

}  // namespace

std::string to_string(const Tensor& tensor, int64_t edge_items) {
  if (!tensor.has_value()) return "<unset>";
  if (tensor.size() == 0) return "[]";
  std::string out;
  append_block(tensor, 0, 0, tensor.size(), edge_items, out);
  return out;
}

std::ostream& operator<<(std::ostream& out, const Tensor& tensor) {
  return out << to_string(tensor, tensor.size() > 1000 ? 3 : -1);
}

}  // namespace engine
