// Files of named tensors, .safetensors and .npz, and moving a model's weights to and from them. See docs/models.md.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/session.h"
#include "engine/variables.h"

namespace engine {

/// Tensors by name.
using NamedTensors = std::map<std::string, Tensor>;

/// What a .safetensors file holds.
struct Safetensors {
  NamedTensors tensors;
  std::map<std::string, std::string> metadata = {};
};

/// Reads a .safetensors file, the .safetensors.index.json of several shards, or a folder that holds one of the two.
/// The tensors are views of the mapped files, which must not be changed in place while one is in use.
Safetensors read_safetensors(const std::string& path);

/// Writes one file. If the name ends in .safetensors.index.json, writes that index and, beside it, shards that hold
/// at most `max_shard_bytes` of elements, or one larger tensor. The format has no strings and no complex128.
void write_safetensors(const Safetensors& contents, const std::string& path, int64_t max_shard_bytes = 5'000'000'000);

/// Every array of a NumPy .npz archive.
NamedTensors read_npz(const std::string& path);
/// Writes an archive that numpy.load reads, with each array as `write_npy` writes it.
void write_npz(const NamedTensors& arrays, const std::string& path);

/// One step from the name and layout of a variable to those of its tensor in a file.
struct WeightRule {
  /// A regular expression. Every match in the name is replaced; `$1` in the replacement is the first group.
  std::string pattern;
  std::string replacement;
  /// If given, the rule is only for variables of this rank, and the variable is `transpose(stored, perm)`.
  std::vector<int64_t> perm = {};
};

/// The options of `load_weights` and `save_weights`.
struct WeightsOptions {
  /// By default, all that the graph or eager mode has, but for the global step and the variables of optimizers.
  std::optional<std::vector<Variable>> variables = {};
  /// Each is applied in turn to what those before it made of a variable's name.
  std::vector<WeightRule> rules = {};
  /// For loading: whether a variable may have no tensor, and so stay as it is, and a tensor no variable.
  bool allow_missing = false;
  bool allow_unused = false;
  /// For saving a .safetensors file.
  std::map<std::string, std::string> metadata = {};
};

/// What `load_weights` did. Each list is sorted.
struct LoadedWeights {
  /// The variables that were set, and those that the file has no tensor for.
  std::vector<std::string> loaded, missing;
  /// The file's tensors that no variable took.
  std::vector<std::string> unused;
};

/// Sets each variable, initialized or not, to the tensor of its name in a file that CheckpointReader takes. One
/// floating-point type is converted to another. Any other mismatch fails, listing them all, and changes nothing.
/// A tensor of a .safetensors file that fits as it is stays mapped until the variable is written.
LoadedWeights load_weights(const Session& session, const std::string& path, const WeightsOptions& options = {});
/// The same with copies of tensors that are in memory.
LoadedWeights assign_weights(const Session& session, const NamedTensors& tensors, const WeightsOptions& options = {});
/// Writes the variables, as of one moment, to an .npz file or as `write_safetensors` does; the name chooses.
void save_weights(const Session& session, const std::string& path, const WeightsOptions& options = {});

/// The same for eager mode. A layer makes its variables when it is first called.
LoadedWeights load_weights(const std::string& path, const WeightsOptions& options = {});
LoadedWeights assign_weights(const NamedTensors& tensors, const WeightsOptions& options = {});
void save_weights(const std::string& path, const WeightsOptions& options = {});

}  // namespace engine
