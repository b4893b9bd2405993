// Writing models as ONNX files. docs/onnx.md says what can be written.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "engine/session.h"
#include "engine/weights.h"

namespace engine {

/// An input or an output of a model, written as `logits`, `{logits, "scores"}` or `{image, "image", {-1, 28, 28}}`.
struct OnnxValue {
  OnnxValue(const Value& value, std::string name = {}, const Shape& shape = Shape::unknown())
      : value(value), name(std::move(name)), shape(shape) {}

  Value value;
  /// By default the name that a signature or an ONNX file gave it, or else its node's.
  std::string name;
  /// What is to be fixed of its shape, beyond what the graph knows. ONNX needs at least the rank.
  Shape shape;
};

/// The options of `write_onnx`.
struct OnnxOptions {
  /// Any values, at which the model begins. The other placeholders that the outputs need come after them; one with a
  /// default takes that.
  std::vector<OnnxValue> inputs = {};
  /// By default those of the imported ONNX model or of the SavedModel's default signature, or else the results that
  /// nothing uses.
  std::vector<OnnxValue> outputs = {};
  /// Puts the weights into PATH.data even if the model has less than 2 GB.
  bool external_data = false;
  /// Sets entries of the model's `metadata_props`. An empty value removes one that the imported model has.
  std::map<std::string, std::string> metadata = {};
};

/// Writes what the outputs need, with the values that the variables have in `session`. Unknown sizes stay dynamic. An
/// imported ONNX model is written as its original nodes, unless it was given other inputs or outputs. If anything
/// cannot be written, this fails, listing it all, and leaves no file. `path` may be the file that the model was read
/// from.
void write_onnx(const Session& session, const std::string& path, const OnnxOptions& options = {});

/// Writes the ONNX model `source` again, with other values for the initializers that `weights` names. Each must have
/// its initializer's shape and type; one floating-point type is converted to another. `path` may be `source`.
void replace_onnx_weights(const std::string& source, const NamedTensors& weights, const std::string& path);

}  // namespace engine
