// Writing, making and comparing tensors in tests.
#include "test/support/tensors.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <sstream>
#include <vector>

#include "engine/core/object.h"
#include "engine/core/types.h"

namespace engine::test {

using internal::require;
using internal::text;

namespace {

std::vector<std::string> tokens_of(std::string_view source) {
  std::string spaced;
  for (const char letter : source) {
    const bool is_bracket = std::string_view("[]()").find(letter) != std::string_view::npos;
    spaced += is_bracket ? std::string{' ', letter, ' '} : std::string(1, letter == ',' ? ' ' : letter);
  }
  std::istringstream stream(spaced);
  std::vector<std::string> tokens;
  for (std::string token; stream >> token;) tokens.push_back(token);
  return tokens;
}

Tensor parse_element(const std::string& token, DType dtype) {
  if (dtype == DType::string) return token == "\"\"" ? "" : token;
  if (token == "true" || token == "false") return Tensor(token == "true").cast(dtype);
  if (is_floating(dtype)) return Tensor(std::strtod(token.c_str(), nullptr)).cast(dtype);
  return (dtype == uint64 ? Tensor(std::stoull(token)) : Tensor(std::stoll(token))).cast(dtype);
}

Tensor parse_nested(const std::vector<std::string>& tokens, size_t& next, DType dtype) {
  const std::string& token = tokens.at(next++);
  if (token != "[") return parse_element(token, dtype);
  std::vector<Tensor> rows;
  while (tokens.at(next) != "]") rows.push_back(parse_nested(tokens, next, dtype));
  ++next;
  return rows.empty() ? Tensor(dtype, {0}) : Tensor::stack(rows);
}

}  // namespace

Tensor parse_tensor(std::string_view source) {
  const std::vector<std::string> tokens = tokens_of(source);
  const std::optional<DType> dtype = internal::parse_dtype(tokens.at(0));
  size_t next = dtype ? 1 : 0;
  std::optional<Shape> shape;
  if (tokens.at(next) == "(") {
    shape.emplace();
    while (tokens.at(++next) != ")") shape->push_back(std::stoll(tokens[next]));
    ++next;
  }
  const Tensor tensor = parse_nested(tokens, next, dtype.value_or(float32));
  require(next == tokens.size(), "there is more than one tensor in '{}'", source);
  return shape ? tensor.reshaped(*shape) : tensor;
}

Tensor random_tensor(DType dtype, const Shape& shape, uint32_t seed, double low, double high) {
  std::mt19937 generator(seed);
  Tensor numbers(float64, shape);
  for (double& number : numbers.values<double>())
    number = low + (high - low) * 0x1p-32 * static_cast<double>(generator());
  return numbers.cast(dtype);
}

std::string difference(const Tensor& actual, const TensorText& expected, double tolerance) {
  std::string both = text("got {} {} {}, expected {} {} {}", actual.dtype(), actual.shape(), to_string(actual, 8),
                          expected.dtype(), expected.shape(), to_string(expected, 8));
  if (actual.dtype() != expected.dtype() || actual.shape() != expected.shape()) return both;
  if (!is_floating(actual.dtype())) return internal::identical(actual, expected) ? "" : both;
  if (tolerance < 0) tolerance = actual.dtype() == float64 ? 1e-9 : actual.dtype() == float32 ? 1e-5 : 1e-2;
  const std::vector<double> got = actual.to_vector<double>(), wanted = expected.to_vector<double>();
  for (size_t i = 0; i < got.size(); ++i) {
    if (got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]))) continue;
    if (std::isfinite(wanted[i]) && std::abs(got[i] - wanted[i]) <= tolerance * (1 + std::abs(wanted[i]))) continue;
    return text("element {} is {}, not {}: {}", i, got[i], wanted[i], both);
  }
  return "";
}

std::string error_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace engine::test
