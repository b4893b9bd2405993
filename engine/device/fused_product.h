// A matrix product or a convolution, with the ops after it that a back end applies while the sums are still at hand.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "engine/core/object.h"
#include "engine/graph/node.h"

namespace engine::internal {

// The type of the compiler's nodes that hold a FusedProduct. No graph of a user's can have one.
inline constexpr std::string_view kFusedProduct = "_FusedProduct";
// The gradient of a FusedProduct's pooling, from its argmax indices and the gradient of its result. It holds the same
// object.
inline constexpr std::string_view kUnpool = "_Unpool";

// An attribute of a product whose input 1 is the same for many calls, so that a kernel may keep it in another layout.
// It holds that constant, or the handle of the variable that the input is a read of.
inline constexpr std::string_view kPrepackedWeights = "_prepacked_weights";

// The result is activation((product + bias) * scale + shift + addend), pooled or not. All is float32. If any of those
// ops is there, the last axis, the channels, has more than one element.
struct FusedProduct : Object {
  static constexpr std::string_view kKind = "a fused product";
  static constexpr int kAbsent = -1, kMostInputs = 9;

  // The last two take the features as their second operand.
  enum class Activation { none, relu, relu6, relu_grad, relu6_grad };

  // Inputs of the node. The first three have an element for each channel, and the others one for each of the product's.
  struct Inputs {
    int bias = kAbsent, scale = kAbsent, shift = kAbsent, addend = kAbsent, features = kAbsent;
    // With `unpooling`.
    int argmax_indices = kAbsent;
  };

  // Max pooling of a Conv2D by windows that lie side by side. What is left over at the bottom and right is dropped.
  struct Pooling {
    int64_t height = 0, width = 0;
    // Output 1 has the place in each window, counted row by row, of the first largest element.
    bool gives_argmax = false;

    explicit operator bool() const { return height > 0; }
  };

  // Any other element-wise ops after a matrix product, which take it a block at a time. Their outputs are the node's.
  struct Tail {
    const Node* node = nullptr;  // A Fused one. Its inputs are those of the node from `first_input` on.
    int first_input = 0;
    int sums = 0;  // The one of its inputs that is the product. The node has a stand-in there.
  };

  // In elements, along the height, the width, the input channels and the output channels.
  using FilterSteps = std::array<int64_t, 4>;

  // A MatMul, BatchMatMulV2, or any direction of a Conv2D with the channels last. Its inputs are the first ones of the
  // node, where a matrix product's second may be the float16 or bfloat16 value that it was cast from.
  const Node* product = nullptr;
  // For a Conv2D without groups whose input 1 has its axes in another order.
  std::optional<FilterSteps> filter_steps;
  // A matrix product's output may have fewer columns than its weights: those from this one on.
  int64_t first_column = 0;
  Inputs inputs;
  Activation activation = Activation::none;
  Pooling pooling;
  // For a backward convolution: input 2 is the gradient of pooled images, and stands for what Unpool would make of it.
  Pooling unpooling;
  Tail tail;
  // The ops that the node stands for, as plans show them.
  std::string ops;

  static const FusedProduct& of(const Node& node) { return object_as<FusedProduct>(node.attr<Tensor>("product")); }
};

// An attribute of a Fused node that only updates variables. What its program loads from input `a` is the MatMul of the
// inputs `a` and `b`, which is never whole in memory.
struct UpdatingProduct : Object {
  static constexpr std::string_view kKind = "a product within an update", kAttribute = "updating_product";
  static constexpr int64_t kMostDepth = 512;

  const Node* product = nullptr;
  int a = 0, b = 0;

  // Null if the node has none.
  static const UpdatingProduct* of(const Node& node) {
    const Attr* found = node.find_attr(kAttribute);
    return found != nullptr ? &object_as<UpdatingProduct>(found->as<Tensor>()) : nullptr;
  }
};

}  // namespace engine::internal
