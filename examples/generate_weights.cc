// From safetensors to variables, quantized matrices and adapters, and back.
#include "examples/generate_weights.h"

#include <sstream>

using namespace engine;

Value Linear::operator()(const Value& x) const {
  // The product reads 16-bit weights as they are, so the cast makes no copy.
  const Value product =
      floats.has_value() ? matmul(x, cast(floats, float32), {.transpose_b = true}) : quantized_matmul(x, quantized);
  return adapter ? product + (*adapter)(x) : product;
}

Value Linear::rows(const Value& ids) const {
  return floats.has_value() ? cast(gather(floats, ids), float32) : dequantize_rows(quantized, ids);
}

Weights::Weights(const GenerateFlags& flags) : flags_(flags), unused_(read_safetensors(flags.model).tensors) {}

Tensor Weights::take(const std::string& name, const Shape& shape) {
  const auto entry = unused_.extract(name);
  if (entry.empty()) throw Error(ErrorCode::not_found, "the weights in " + flags_.model + " lack " + name);
  const Tensor& tensor = entry.mapped();
  if (tensor.shape() != shape || !is_floating(tensor.dtype())) {
    std::ostringstream message;
    message << name << " is " << tensor.dtype() << ' ' << tensor.shape() << ", but config.json calls for floats "
            << shape;
    throw Error(ErrorCode::invalid_argument, message.str());
  }
  return tensor;
}

Variable Weights::hold(const std::string& name, const Shape& shape, DType dtype) {
  return variables_.emplace_back(variable(placeholder(dtype, shape), name, {.trainable = false}));
}

Value Weights::vector(const std::string& name, int64_t size) { return hold(name, take(name, {size}).shape(), float32); }

Linear Weights::matrix(const std::string& name, const Shape& shape, int least_bits) {
  const Tensor stored = take(name, shape);
  const std::string& width = flags_.weights;
  if (width.starts_with("int")) {
    return {.quantized = quantize(stored, {.bits = width == "int8" ? 8 : least_bits, .name = name})};
  }
  return {.floats = hold(name, shape, width.empty() ? stored.dtype() : width == "float32" ? float32 : bfloat16)};
}

Linear Weights::table(const std::string& name, int64_t rows, int64_t columns) {
  return matrix(name, {rows, columns}, 8);
}

Linear Weights::projection(const std::string& name, int64_t rows, int64_t columns) {
  Linear linear = matrix(name, {rows, columns}, 4);
  if (flags_.tune.empty()) return linear;
  const int64_t seed = flags_.seed ^ (std::ssize(adapters_) << 32);
  linear.adapter.emplace(columns, rows, train::LoRAOptions{.rank = flags_.rank, .seed = seed, .name = name + ".lora"});
  adapters_.emplace_back(name, *linear.adapter);
  return linear;
}

void Weights::load(const Session& session) {
  for (const auto& [name, tensor] : unused_) {
    // Some files repeat a tied head, or store the rotary frequencies.
    if (name == "lm_head.weight" || name.ends_with(".inv_freq")) continue;
    throw Error(ErrorCode::unimplemented, "the weights include " + name + ", for which the model has no place");
  }
  unused_.clear();
  load_weights(session, flags_.model, {.variables = variables_, .allow_unused = true});
  for (const auto& [name, adapter] : adapters_) session.run(variables_initializer({adapter.down, adapter.up}));
}

void Weights::save(const Session& session, const std::string& path) const {
  NamedTensors tensors = read_safetensors(flags_.model).tensors;
  const Value stored = placeholder(float32, {-1, -1});
  for (const auto& [name, adapter] : adapters_) {
    Tensor& weight = tensors.at(name);
    weight = session.run(stored + transpose(adapter.delta()), {{stored, weight.cast(float32)}});
  }
  write_safetensors({tensors, {{"format", "pt"}}}, path);
}
