// The layers of neural networks, for graphs and for eager mode. See docs/training.md.
#pragma once

#include <array>
#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/initializers.h"
#include "engine/key_value_cache.h"
#include "engine/nn.h"
#include "engine/variables.h"

namespace engine::internal {
struct LayerState;
}  // namespace engine::internal

namespace engine::layers {

/// Training drops units and normalizes with the batch's own statistics; inference does neither. A layer compares its
/// mode with the two, and that is how the engine knows that the mode matters to it.
class Mode {
  enum Kind { kInference, kTraining };

 public:
  static const Mode inference, training;

  /// Not stated: that of the layer whose call is under way. Outside all layers it equals `inference`, but a result that
  /// depends on it cannot be trained.
  constexpr Mode() = default;
  constexpr bool is_stated() const { return is_stated_; }

  /// For `==` and `switch`.
  constexpr operator Kind() const {
    if (!is_stated_) note_unstated();
    return kind_;
  }

 private:
  constexpr explicit Mode(Kind kind) : kind_(kind), is_stated_(true) {}
  static void note_unstated();

  Kind kind_ = kInference;
  bool is_stated_ = false;
};

inline constexpr Mode Mode::inference{kInference}, Mode::training{kTraining};

/// A function with weights. Its first call makes them, sized for that input; later calls, and copies of the layer,
/// share them. All that it builds goes into one name scope. To write a layer, override `call`.
class Layer {
 public:
  Layer(const Layer& other);
  Layer& operator=(const Layer& other) = default;
  virtual ~Layer() = default;

  /// Applies the layer.
  Value operator()(const Operand& input, Mode mode = {}) const;

  /// From the first call on, the full name of its scope, such as "model/dense_1". Layers that want the same name
  /// are numbered in the order of their construction.
  std::string name() const;
  /// Its own and those of the layers that it has called, in the order of first use.
  std::vector<Variable> variables() const;
  std::vector<Variable> trainable_variables() const;

 protected:
  /// An empty `name` means `default_name`.
  explicit Layer(std::string_view default_name, std::string_view name = {});

  /// Builds the output. It runs in the scope of the layer.
  virtual Value call(const Value& input, Mode mode) const = 0;

  /// For `call`: the layer's variable of that name, which is made on first use. Later uses must ask for the same shape
  /// and type.
  Variable weight(std::string_view name, const Shape& shape, DType dtype, const Initializer& initializer,
                  bool trainable = true) const;
  /// For methods with other arguments than `call`: runs `build` in the layer's scope, in the graph of `input`.
  void in_scope(const Value& input, const std::function<void()>& build) const;
  /// The same for a method that takes a mode. `build` gets the one that is in force, and gives the method's result.
  Value in_mode(const Value& input, Mode mode, const std::function<Value(Mode)>& build) const;

 private:
  friend class Sequential;
  std::shared_ptr<internal::LayerState> state_;
};

/// A function of one value: a builder such as `nn::relu`, `tanh` or `nn::gelu`, or a lambda. By default, the identity.
class Function {
 public:
  Function() = default;
  Function(Value (*builder)(const Operand&, std::string_view))
      : apply_([=](const Value& x) { return builder(x, {}); }) {}
  template <class Options>
  Function(Value (*builder)(const Operand&, const Options&)) : apply_([=](const Value& x) { return builder(x, {}); }) {}
  template <std::invocable<const Value&> Callback>
  Function(Callback callback) : apply_(std::move(callback)) {}

  Value operator()(const Value& x) const { return apply_ ? apply_(x) : x; }

 private:
  std::function<Value(const Value&)> apply_;
};

/// Applies its layers in order: `Sequential model({Dense(64, {.activation = nn::relu}), Dense(10)})`.
class Sequential : public Layer {
 public:
  explicit Sequential(std::vector<std::function<Value(const Value&, Mode)>> layers, std::string_view name = {});

 private:
  Value call(const Value& input, Mode mode) const override;
  std::vector<std::function<Value(const Value&, Mode)>> layers_;
};

/// A function as a layer: `Lambda(nn::relu)`. Layers that it calls get its mode.
class Lambda : public Layer {
 public:
  explicit Lambda(Function function, std::string_view name = {});
  /// For a function that needs the mode itself.
  template <class Callback>
    requires(!std::invocable<Callback, const Value&> && std::invocable<Callback, const Value&, Mode>)
  explicit Lambda(Callback function, std::string_view name = {})
      : Layer("lambda", name), function_(std::move(function)) {}

 private:
  Value call(const Value& input, Mode mode) const override;
  std::function<Value(const Value&, Mode)> function_;
};

/// The options of `Dense`.
struct DenseOptions {
  Function activation = {};
  bool use_bias = true;
  /// Glorot uniform and zeros by default.
  Initializer kernel_initializer = {};
  Initializer bias_initializer = {};
  std::string name = {};
};

/// activation(input · kernel + bias), over the last axis.
class Dense : public Layer {
 public:
  explicit Dense(int64_t units, DenseOptions options = {});

 private:
  Value call(const Value& input, Mode mode) const override;
  int64_t units_;
  DenseOptions options_;
};

/// A list of sizes has one for each of height and width, or one for both.
struct Conv2DOptions {
  std::vector<int64_t> strides = {1};
  nn::Padding padding = nn::Padding::valid;
  std::vector<int64_t> dilations = {1};
  Function activation = {};
  bool use_bias = true;
  /// Glorot uniform and zeros by default.
  Initializer kernel_initializer = {};
  Initializer bias_initializer = {};
  std::string name = {};
  /// Instead of `padding`: the zeros before and after each spatial axis, as in `{{1, 1}, {2, 0}}`.
  std::vector<std::array<int64_t, 2>> explicit_paddings = {};
  /// Splits the channels and the filters into so many parts, each of which sees only its own.
  int64_t groups = 1;
};

/// A convolution of images of shape [batch, height, width, channels].
class Conv2D : public Layer {
 public:
  Conv2D(int64_t filters, std::vector<int64_t> kernel_size, Conv2DOptions options = {});

 private:
  Value call(const Value& input, Mode mode) const override;
  int64_t filters_;
  std::vector<int64_t> kernel_size_;
  Conv2DOptions options_;
};

/// The same options, for one spatial axis.
using Conv1DOptions = Conv2DOptions;

/// A convolution of sequences of shape [batch, length, channels].
class Conv1D : public Layer {
 public:
  Conv1D(int64_t filters, int64_t kernel_size, Conv1DOptions options = {});

 private:
  Value call(const Value& input, Mode mode) const override;
  int64_t filters_, kernel_size_;
  Conv1DOptions options_;
};

/// The options of the `Conv2D` that is transposed, and `output_padding`.
struct Conv2DTransposeOptions {
  std::vector<int64_t> strides = {1};
  nn::Padding padding = nn::Padding::valid;
  std::vector<int64_t> dilations = {1};
  Function activation = {};
  bool use_bias = true;
  Initializer kernel_initializer = {};
  Initializer bias_initializer = {};
  std::string name = {};
  /// These are cut from the output.
  std::vector<std::array<int64_t, 2>> explicit_paddings = {};
  int64_t groups = 1;
  /// Further rows and columns at the end, fewer than the stride.
  std::vector<int64_t> output_padding = {0};
};

/// The transpose of a convolution, which enlarges images. A side of n becomes n * stride with `Padding::same`, and
/// otherwise (n - 1) * stride + (size - 1) * dilation + 1 - explicit paddings + output padding.
class Conv2DTranspose : public Layer {
 public:
  Conv2DTranspose(int64_t filters, const std::vector<int64_t>& kernel_size, Conv2DTransposeOptions options = {});

 private:
  Value call(const Value& input, Mode mode) const override;
  int64_t filters_;
  std::vector<int64_t> kernel_size_;
  Conv2DTransposeOptions options_;
};

/// `nn::max_pool` as a layer: by default over 2 × 2 windows that do not overlap.
class MaxPool : public Layer {
 public:
  explicit MaxPool(nn::PoolOptions options = {});

 private:
  Value call(const Value& input, Mode mode) const override;
  nn::PoolOptions options_;
};

/// `nn::avg_pool` as a layer.
class AvgPool : public Layer {
 public:
  explicit AvgPool(nn::PoolOptions options = {});

 private:
  Value call(const Value& input, Mode mode) const override;
  nn::PoolOptions options_;
};

/// The mean over all axes but the first and the last.
class GlobalAvgPool : public Layer {
 public:
  explicit GlobalAvgPool(std::string_view name = {});

 private:
  Value call(const Value& input, Mode mode) const override;
};

/// Merges all axes but the first.
class Flatten : public Layer {
 public:
  explicit Flatten(std::string_view name = {});

 private:
  Value call(const Value& input, Mode mode) const override;
};

/// The options of `Dropout`.
struct DropoutOptions {
  std::optional<int64_t> seed = {};
  std::string name = {};
};

/// `nn::dropout` in training, and nothing in inference.
class Dropout : public Layer {
 public:
  explicit Dropout(double rate, const DropoutOptions& options = {});

 private:
  Value call(const Value& input, Mode mode) const override;
  double rate_;
  std::optional<int64_t> seed_;
};

/// The options of `Embedding`.
struct EmbeddingOptions {
  DType dtype = float32;
  /// Uniform in [-0.05, 0.05) by default.
  Initializer initializer = {};
  std::string name = {};
};

/// For each integer in [0, count), a vector of `size`. An id out of range fails the run.
class Embedding : public Layer {
 public:
  Embedding(int64_t count, int64_t size, EmbeddingOptions options = {});

 private:
  Value call(const Value& input, Mode mode) const override;
  Shape shape_;
  EmbeddingOptions options_;
};

/// The options of `BatchNorm`.
struct BatchNormOptions {
  /// How much a batch counts in the moving statistics, relative to the one after it.
  double momentum = 0.9;
  double epsilon = 1e-3;
  std::string name = {};
};

/// Normalizes each channel, the last axis, then scales and shifts it. Computing the result of training also updates
/// the moving statistics that inference uses: weighted means of the batches so far, with no share of the first values.
class BatchNorm : public Layer {
 public:
  explicit BatchNorm(BatchNormOptions options = {});

 private:
  Value call(const Value& input, Mode mode) const override;
  BatchNormOptions options_;
};

/// The options of `LayerNorm`.
struct LayerNormOptions {
  double epsilon = 1e-3;
  std::string name = {};
};

/// Normalizes each vector along the last axis, then scales and shifts it.
class LayerNorm : public Layer {
 public:
  explicit LayerNorm(const LayerNormOptions& options = {});

 private:
  Value call(const Value& input, Mode mode) const override;
  double epsilon_;
};

/// The options of `RMSNorm`.
struct RMSNormOptions {
  double epsilon = 1e-6;
  std::string name = {};
};

/// Divides each vector along the last axis by its root mean square, then scales it.
class RMSNorm : public Layer {
 public:
  explicit RMSNorm(const RMSNormOptions& options = {});

 private:
  Value call(const Value& input, Mode mode) const override;
  double epsilon_;
};

/// The options of `LSTM` and `GRU`.
struct RecurrentOptions {
  /// Gives the output of every step, [batch, time, units], rather than that of the last.
  bool return_sequences = false;
  /// Builds every step rather than a loop, which runs faster but needs a known number of them. By default, it does so
  /// for up to 64 steps.
  std::optional<bool> unroll = {};
  /// Glorot uniform by default.
  Initializer kernel_initializer = {};
  Initializer recurrent_initializer = {};
  std::string name = {};
};

/// What `Recurrent::run` takes besides the sequences.
struct RecurrentInputs {
  /// The `state` of an earlier run; zeros by default.
  std::vector<Value> initial_state = {};
  /// For each sequence, how many of its steps count. Through the others its state and output stay as they are.
  Operand lengths = {};
};

/// What `Recurrent::run` gives.
struct RecurrentOutputs {
  Value output;
  /// After the last step. Each has the shape [batch, units].
  std::vector<Value> state;
};

/// What LSTM and GRU share: a pass over sequences of shape [batch, time, features].
class Recurrent : public Layer {
 public:
  /// The same as a call, with the state going in and coming out.
  RecurrentOutputs run(const Operand& input, const RecurrentInputs& inputs = {}) const;

 protected:
  /// From one step's input · kernel + bias and the state, the next state. Its first part is the output.
  using Step = std::function<std::vector<Value>(const Value& projected, const std::vector<Value>& state)>;
  struct Cell {
    Variable kernel;
    Variable bias;
    int state_parts;
    Step step;
  };

  Recurrent(std::string_view default_name, int64_t units, RecurrentOptions options);
  /// Makes the weights, and says how to take one step.
  virtual Cell cell(int64_t features, DType dtype) const = 0;

  int64_t units_;
  RecurrentOptions options_;

 private:
  Value call(const Value& input, Mode mode) const override;
  RecurrentOutputs sweep(const Value& input, const RecurrentInputs& inputs) const;
};

/// Long short-term memory. Its gates are in the order input, forget, cell, output, and its state is {h, c}.
class LSTM : public Recurrent {
 public:
  explicit LSTM(int64_t units, RecurrentOptions options = {});

 private:
  Cell cell(int64_t features, DType dtype) const override;
};

/// A gated recurrent unit that resets after the product. Its gates are in the order update, reset, candidate, and its
/// state is {h}.
class GRU : public Recurrent {
 public:
  explicit GRU(int64_t units, RecurrentOptions options = {});

 private:
  Cell cell(int64_t features, DType dtype) const override;
};

/// The options of `MultiHeadAttention`.
struct AttentionOptions {
  /// Lets position i attend to positions up to i only. Queries that are fewer than the memory's positions are its last.
  bool causal = false;
  /// The rate at which training drops attention weights.
  double dropout = 0;
  std::string name = {};
};

/// Scaled dot-product attention with `heads` heads of `head_size`, on sequences of shape [batch, time, features]. A
/// call is self-attention. The result has the shape of the query.
class MultiHeadAttention : public Layer {
 public:
  MultiHeadAttention(int64_t heads, int64_t head_size, AttentionOptions options = {});

  /// `query` attends to `memory`, where the boolean `mask` is true. That has the shape [batch, query time, memory
  /// time], in which any size may be 1.
  Value attend(const Operand& query, const Operand& memory, const Operand& mask = {}, Mode mode = {}) const;

  /// A new cache for `decode`, which holds up to `capacity` positions of `batch` sequences.
  nn::KeyValueCache make_cache(int64_t batch, int64_t capacity, DType dtype = float32,
                               std::source_location where = ENGINE_CALLER) const;
  /// Self-attention of the next positions, which join `cache` and attend to all that it then holds. A mask is as for
  /// `attend`, with the capacity as the memory's time. It never drops weights.
  Value decode(const Operand& input, const nn::KeyValueCache& cache, const Operand& mask = {}) const;

 private:
  Value call(const Value& input, Mode mode) const override;
  Value attention(const Value& query, const Value& memory, const Operand& mask, Mode mode,
                  const nn::KeyValueCache* cache = nullptr) const;
  int64_t heads_, head_size_;
  AttentionOptions options_;
};

}  // namespace engine::layers
