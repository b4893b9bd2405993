// A model's weights at the chosen width, and their LoRA adapters.
#pragma once

#include <engine/engine.h>

#include "examples/training_flags.h"

// A matrix with a row for each output, as in PyTorch. Activations are float32 whatever it holds.
struct Linear {
  engine::Value operator()(const engine::Value& x) const;
  engine::Value rows(const engine::Value& ids) const;

  engine::Value floats = {};  // Empty if it is quantized.
  engine::QuantizedMatrix quantized = {};
  std::optional<engine::train::LowRankAdapter> adapter = {};
};

class Weights {
 public:
  explicit Weights(const GenerateFlags& flags);

  // Each adds the file's tensor of that name to the graph, and checks its shape.
  engine::Value vector(const std::string& name, int64_t size);
  // An embedding or a head, which gets no adapter and at least 8 bits: it loses the most by fewer.
  Linear table(const std::string& name, int64_t rows, int64_t columns);
  Linear projection(const std::string& name, int64_t rows, int64_t columns);

  // Gives the session what has been added. Fails if that leaves out a tensor that the model's results depend on.
  void load(const engine::Session& session);
  // Writes the file's own weights, with what the adapters have learned added in float32: 16 bits would round much of
  // that away.
  void save(const engine::Session& session, const std::string& path) const;

 private:
  engine::Tensor take(const std::string& name, const engine::Shape& shape);
  engine::Variable hold(const std::string& name, const engine::Shape& shape, engine::DType dtype);
  Linear matrix(const std::string& name, const engine::Shape& shape, int least_bits);

  GenerateFlags flags_;
  engine::NamedTensors unused_;
  std::vector<engine::Variable> variables_;
  std::vector<std::pair<std::string, engine::train::LowRankAdapter>> adapters_;
};
