// Types, shapes and tensors to and from their messages.
#include "engine/io/tensorflow/tensor_proto.h"

#include <algorithm>
#include <bit>
#include <complex>
#include <cstring>

#include "engine/core/convert.h"
#include "engine/core/types.h"

namespace engine::internal {
namespace {

static_assert(std::endian::native == std::endian::little, "tensor_content is used as it is");

template <class T>
const auto& listed_elements(const proto::TensorProto& message) {
  if constexpr (std::same_as<T, float>) {
    return message.float_val();
  } else if constexpr (std::same_as<T, double>) {
    return message.double_val();
  } else if constexpr (std::same_as<T, std::complex<float>>) {
    return message.scomplex_val();
  } else if constexpr (std::same_as<T, std::complex<double>>) {
    return message.dcomplex_val();
  } else if constexpr (HalfFloat<T>) {
    return message.half_val();
  } else if constexpr (std::same_as<T, int64_t>) {
    return message.int64_val();
  } else if constexpr (std::same_as<T, uint32_t>) {
    return message.uint32_val();
  } else if constexpr (std::same_as<T, uint64_t>) {
    return message.uint64_val();
  } else if constexpr (std::same_as<T, bool>) {
    return message.bool_val();
  } else if constexpr (std::same_as<T, std::string>) {
    return message.string_val();
  } else {
    return message.int_val();
  }
}

// A complex number is listed as its two parts.
template <class T>
int listed_count(const proto::TensorProto& message) {
  return listed_elements<T>(message).size() / (ComplexElement<T> ? 2 : 1);
}

template <class Visitor>
auto dispatch_listed(DType dtype, const Visitor& visitor) {
  return is_complex(dtype) ? dispatch<std::complex<float>, std::complex<double>>(dtype, visitor)
                           : dispatch_plain(dtype, visitor);
}

template <class T>
Tensor from_list(const proto::TensorProto& message, const Shape& shape) {
  const auto& listed = listed_elements<T>(message);
  const int64_t count = shape.num_elements();
  const int given = listed_count<T>(message);
  require(given <= count, "a tensor of shape {} lists {} elements", shape, given);
  require(!ComplexElement<T> || listed.size() % 2 == 0, "a complex tensor lists an odd number of parts");
  if (repeated_bytes(message) > kMostRepeatedBytes) {
    fail(ErrorCode::unimplemented, "a constant of shape {} is larger than 2 GiB", shape);
  }
  Tensor tensor = Tensor::uninitialized(dtype_of<T>, shape);
  T* elements = static_cast<T*>(tensor.data());
  for (int i = 0; i < given; ++i) {
    if constexpr (HalfFloat<T>) {
      elements[i].bits = static_cast<uint16_t>(listed[i]);
    } else if constexpr (ComplexElement<T>) {
      elements[i] = {listed[2 * i], listed[2 * i + 1]};
    } else {
      elements[i] = static_cast<T>(listed[i]);
    }
  }
  std::fill(elements + given, elements + count, given == 0 ? T{} : elements[given - 1]);
  return tensor;
}

Tensor from_content(DType dtype, const Shape& shape, const std::string& bytes, std::shared_ptr<const void> owner) {
  const size_t width = size_of(dtype);
  require(bytes.size() % width == 0 && static_cast<int64_t>(bytes.size() / width) == shape.num_elements(),
          "a {} tensor of shape {} has {} bytes of data", dtype, shape, bytes.size());
  // Only 0 and 1 may be read as a bool.
  if (dtype == boolean) return Tensor::wrap(uint8, shape, bytes.data()).cast(boolean);
  return Tensor::wrap(dtype, shape, bytes.data(), std::move(owner)).owned();
}

}  // namespace

DType from_proto(proto::DataType type) {
  switch (type) {
    case proto::DT_QINT8: return int8;
    case proto::DT_QUINT8: return uint8;
    case proto::DT_QINT16: return int16;
    case proto::DT_QUINT16: return uint16;
    case proto::DT_QINT32: return int32;
    default: break;
  }
  constexpr int kReference = proto::DT_FLOAT_REF - proto::DT_FLOAT;
  const bool is_reference = type > kReference && type < 2 * kReference;
  return is_reference ? from_proto(static_cast<proto::DataType>(type - kReference)) : static_cast<DType>(type);
}

proto::DataType to_proto(DType type) { return static_cast<proto::DataType>(type); }

Shape from_proto(const proto::TensorShapeProto& shape) {
  if (shape.unknown_rank()) return Shape::unknown();
  if (shape.dim_size() > Shape::kMaxRank) {
    fail(ErrorCode::unimplemented, "a shape has {} dimensions, and the limit is {}", shape.dim_size(), Shape::kMaxRank);
  }
  Shape result;
  for (const auto& dim : shape.dim()) result.push_back(std::max<int64_t>(dim.size(), -1));
  return result;
}

void to_proto(const Shape& shape, proto::TensorShapeProto& message) {
  message.Clear();
  message.set_unknown_rank(!shape.has_rank());
  for (const int64_t dim : shape) message.add_dim()->set_size(dim);
}

Tensor from_proto(const proto::TensorProto& message, std::shared_ptr<const void> owner) {
  const DType dtype = from_proto(message.dtype());
  const Shape shape = from_proto(message.tensor_shape());
  const bool has_content = !message.tensor_content().empty();
  if (!kPlain.contains(dtype) && (dtype != DType::string || has_content)) {
    fail(ErrorCode::unimplemented, "the engine cannot read a constant of {}", dtype);
  }
  require(shape.is_fully_defined(), "a tensor has the incomplete shape {}", shape);
  if (has_content) return from_content(dtype, shape, message.tensor_content(), std::move(owner));
  if (dtype == DType::string) return from_list<std::string>(message, shape);
  return dispatch_listed(dtype, [&]<class T>(T) { return from_list<T>(message, shape); });
}

double repeated_bytes(const proto::TensorProto& message) {
  const DType dtype = from_proto(message.dtype());
  if (!message.tensor_content().empty() || (!kPlain.contains(dtype) && dtype != DType::string)) return 0;
  double count = 1;
  for (const auto& dim : message.tensor_shape().dim()) count *= static_cast<double>(std::max<int64_t>(dim.size(), 0));
  if (dtype == DType::string) {
    const auto& listed = message.string_val();
    return (count - listed.size()) *
           static_cast<double>(size_of(dtype) + (listed.empty() ? 0 : listed.rbegin()->size()));
  }
  return dispatch_listed(dtype, [&]<class T>(T) { return (count - listed_count<T>(message)) * sizeof(T); });
}

void to_proto(const Tensor& tensor, proto::TensorProto& message) {
  message.Clear();
  message.set_dtype(to_proto(tensor.dtype()));
  to_proto(tensor.shape(), *message.mutable_tensor_shape());
  if (tensor.dtype() == DType::string) {
    for (const std::string& element : tensor.values<std::string>()) message.add_string_val(element);
    return;
  }
  require(kPlain.contains(tensor.dtype()), "a tensor of {} cannot be written to a file", tensor.dtype());
  if (tensor.size() == 0) return;
  // One number stands for a tensor that repeats it, and can be read in a text file.
  const std::string_view bytes(static_cast<const char*>(tensor.data()), tensor.byte_size());
  const size_t width = size_of(tensor.dtype());
  const bool repeats = bytes.starts_with(bytes.substr(width));
  switch (repeats ? tensor.dtype() : DType::invalid) {
    case float32: return message.add_float_val(tensor.values<float>()[0]);
    case float64: return message.add_double_val(tensor.values<double>()[0]);
    case int32: return message.add_int_val(tensor.values<int32_t>()[0]);
    case int64: return message.add_int64_val(tensor.values<int64_t>()[0]);
    case boolean: return message.add_bool_val(tensor.values<bool>()[0]);
    default: return message.set_tensor_content(bytes);
  }
}

}  // namespace engine::internal
