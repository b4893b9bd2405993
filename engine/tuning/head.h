// A new linear layer on the features of an encoder.
#pragma once

#include <string>
#include <vector>

#include "engine/session.h"
#include "engine/variables.h"

namespace engine::proto::onnx {
class ModelProto;
}

namespace engine::internal::tuning {

class Head {
 public:
  // The mean over all axes but those of the batch and the channels. `masked` is over the tokens that are no padding.
  enum class Pooling { none, channels_last, channels_first, masked };

  struct Spec {
    Value features;
    Shape shape;  // Of the features, on some batch.
    Pooling pooling;
    Value mask;
    int64_t classes, seed;
    std::string name;  // Of the output. It is free in the graph.
  };

  // Builds in the default graph.
  explicit Head(Spec spec);

  const Value& features() const { return spec_.features; }
  const Value& output() const { return output_; }
  std::vector<Variable> variables() const { return {weights_, bias_}; }

  // Whether the features are a tensor of the ONNX file that they were imported from.
  bool is_on_named_tensors() const;
  // Adds the same layer and its output to that file's own nodes, in its operator set. Translating the whole graph
  // instead would lose the patterns that other runtimes fuse.
  void append_to(proto::onnx::ModelProto& model, const Session& session) const;

 private:
  Spec spec_;
  Variable weights_, bias_;
  Value output_;
};

}  // namespace engine::internal::tuning
