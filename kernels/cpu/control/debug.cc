// The kernels that print tensors and check them.
#include <algorithm>
#include <atomic>
#include <charconv>
#include <cmath>
#include <iostream>
#include <mutex>

#include "engine/core/convert.h"
#include "engine/core/names.h"
#include "engine/device/kernel.h"

namespace engine::internal {
namespace {

using Inputs = std::span<const Tensor>;

// Lines from concurrent runs do not interleave.
void emit(std::ostream& out, const std::string& line) {
  static std::mutex mutex;
  const std::lock_guard guard(mutex);
  out << line << std::flush;
}

std::string plain_element(const Tensor& tensor, int64_t index) {
  if (tensor.dtype() == DType::string) return printable(tensor.values<std::string>()[index], /*keep_newlines=*/true);
  const char* element = static_cast<const char*>(tensor.data()) + index * size_of(tensor.dtype());
  return to_string(Tensor::wrap(tensor.dtype(), {}, element));
}

// Appends the elements from `next` up to `limit` that lie in one block of the axes from `axis` on.
void append_leading(const Tensor& tensor, int axis, int64_t& next, int64_t limit, std::string& out) {
  const int64_t dim = tensor.rank() == 0 ? 1 : tensor.shape()[axis];
  out += '[';
  int64_t i = 0;
  for (; i < dim && next < limit; ++i) {
    if (axis + 1 < tensor.rank()) {
      append_leading(tensor, axis + 1, next, limit, out);
    } else {
      out += (i > 0 ? " " : "") + plain_element(tensor, next++);
    }
  }
  out += i < dim && tensor.size() > 0 ? "...]" : "]";
}

struct PrintCount : Object {
  static constexpr std::string_view kKind = "a count of prints";
  std::atomic<int64_t> count = 0;
};

TensorKernel print(KernelSetup& setup) {
  const int64_t first_n = setup.attr<int64_t>("first_n"), summarize = setup.attr<int64_t>("summarize");
  const auto printed = first_n >= 0 ? setup.node_state<PrintCount>() : nullptr;
  const std::string message = printable(setup.attr<std::string>("message"), /*keep_newlines=*/true);
  return [=](Inputs inputs, std::span<Tensor> outputs) {
    outputs[0] = inputs[0];
    if (printed && printed->count++ >= first_n) return;
    std::string line = message;
    for (const Tensor& tensor : inputs.subspan(1)) {
      int64_t next = 0;
      append_leading(tensor, 0, next, summarize < 0 ? tensor.size() : std::min(summarize, tensor.size()), line);
    }
    emit(std::cerr, line + '\n');
  };
}

TensorKernel print_v2(KernelSetup& setup) {
  std::ostream& out = setup.attr<std::string>("output_stream") == "stdout" ? std::cout : std::cerr;
  return [&out, end = setup.attr<std::string>("end")](Inputs inputs, std::span<Tensor>) {
    emit(out, printable(inputs[0].item<std::string>() + end, /*keep_newlines=*/true));
  };
}

// StringFormat's result is a value, so from here on the text is laid out exactly as by TensorFlow.

std::string quoted(std::string_view bytes) {
  constexpr std::string_view kSpecial = "\n\r\t\"'\\", kEscapes = "nrt\"'\\";
  std::string out = "\"";
  for (const char letter : bytes) {
    if (const size_t special = kSpecial.find(letter); special != kSpecial.npos) {
      out += {'\\', kEscapes[special]};
    } else if (const auto byte = static_cast<unsigned char>(letter); byte < 0x20 || byte == 0x7f) {
      out += text("\\{:03o}", byte);
    } else {
      out += letter;
    }
  }
  return out + '"';
}

std::string formatted_element(const Tensor& tensor, int64_t index) {
  if (tensor.dtype() == DType::string) return quoted(tensor.values<std::string>()[index]);
  if (tensor.dtype() == boolean) return tensor.values<bool>()[index] ? "1" : "0";
  if (!is_floating(tensor.dtype())) return plain_element(tensor, index);
  double number = 0;
  convert_elements(tensor.dtype(), static_cast<const char*>(tensor.data()) + index * size_of(tensor.dtype()), float64,
                   &number, 1);
  if (std::isnan(number)) return "nan";
  // Few digits if they are exact, and otherwise all.
  const bool is_double = tensor.dtype() == float64;
  std::string few = text("{:.{}g}", number, is_double ? 15 : 6);
  const auto parsed = [&](auto value) {
    std::from_chars(few.data(), few.data() + few.size(), value);
    return static_cast<double>(value);
  };
  const double read_back = is_double ? parsed(0.0) : parsed(0.0F);
  return read_back == number ? few : text("{:.{}g}", number, is_double ? 17 : 9);
}

void append_edges(const Tensor& tensor, int axis, int64_t first, int64_t count, int64_t edge, std::string& out) {
  if (axis == tensor.rank()) {
    out += formatted_element(tensor, first);
    return;
  }
  const int64_t dim = tensor.shape()[axis];
  const int inner = tensor.rank() - axis - 1;
  const std::string gap = inner == 0 ? " " : std::string(inner, '\n') + std::string(axis + 1, ' ');
  out += '[';
  for (int64_t i = 0; i < dim && count > 0; ++i) {
    if (i > 0) out += gap;
    if (i == edge && dim - edge > edge) {
      out += "...";
      i = dim - edge - 1;
    } else {
      append_edges(tensor, axis + 1, first + i * (count / dim), count / dim, edge, out);
    }
  }
  out += ']';
}

TensorKernel string_format(KernelSetup& setup) {
  return [pattern = setup.attr<std::string>("template"), gap = setup.attr<std::string>("placeholder"),
          edge = setup.attr<int64_t>("summarize")](Inputs inputs, std::span<Tensor> outputs) {
    std::string out;
    size_t done = 0;
    for (const Tensor& tensor : inputs) {
      const size_t at = pattern.find(gap, done);
      out.append(pattern, done, at - done);
      append_edges(tensor, 0, 0, tensor.size(), edge, out);
      done = at + gap.size();
    }
    outputs[0] = out.append(pattern, done);
  };
}

Kernel check_numerics(KernelSetup& setup) {
  const int64_t count = setup.input_shape(0).num_elements();
  const auto& message = setup.attr<std::string>("message");
  return dispatch<float, double>(setup.input_type(0), [&]<class T>(T) -> Kernel {
    return [count, message](const KernelCall& call) {
      const T* numbers = call.input<T>(0);
      T* copy = call.output<T>();
      T poison = 0;  // Zero times NaN or an infinity is NaN.
#pragma omp simd reduction(+ : poison)
      for (int64_t i = 0; i < count; ++i) poison += (copy[i] = numbers[i]) * 0;
      if (poison == 0) return;
      fail("{}: of {} values, {} are NaN and {} are infinite (Inf)", printable(message), count,
           std::count_if(copy, copy + count, [](T x) { return std::isnan(x); }),
           std::count_if(copy, copy + count, [](T x) { return std::isinf(x); }));
    };
  });
}

}  // namespace

void register_debug_kernels(KernelTable& table) {
  table.add({.op = "Print", .prepare_tensors = print, .any_shape = true});
  table.add({.op = "PrintV2", .prepare_tensors = print_v2, .any_shape = true});
  table.add({.op = "StringFormat", .prepare_tensors = string_format, .any_shape = true});
  for (const char* op : {"CheckNumerics", "CheckNumericsV2"}) {
    table.add({.op = op, .types = kWideFloats, .prepare = check_numerics, .in_place = true});
  }
}

}  // namespace engine::internal
