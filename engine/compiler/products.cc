// Rewrites a program in place. The last node of a chain becomes the fused one, so its readers need no change, and every
// operand of the chain comes before it in the order.
#include "engine/compiler/products.h"

#include <algorithm>
#include <array>
#include <map>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "engine/compiler/patterns.h"
#include "engine/device/fused_product.h"
#include "engine/graph/graph_data.h"
#include "engine/graph/signature.h"
#include "engine/ops/nn/window.h"

namespace engine::internal {
namespace {

using Activation = FusedProduct::Activation;
using Integers = std::vector<int64_t>;

const OpDef& fused_def() {
  static const OpDef def = [] {
    OpDef made{.signature = text("{}(inputs: *Tin) -> (outputs: *Tout)", kFusedProduct)};
    parse_signature(made);
    return made;
  }();
  return def;
}

int64_t count_of(Output value) { return value.info().shape.num_elements(); }
bool is_convolution_gradient(const Node& node) {
  return node.type == "Conv2DBackpropInput" || node.type == "Conv2DBackpropFilter";
}
bool is_convolution(const Node& node) { return node.type == "Conv2D" || is_convolution_gradient(node); }
bool has_channels_last(const Node& node) { return !has_channels_first(NodeView(node), 4); }

bool is_product(const Node& node) {
  return (node.type == "MatMul" || node.type == "BatchMatMulV2" || is_convolution(node)) && is_static(node) &&
         !node.outputs[0].value.has_value() && node.outputs[0].dtype == float32 &&
         node.outputs[0].shape.num_elements() > 0;
}

Output behind_views(Output value) {
  while (!value.info().value.has_value() && value.node->def != nullptr && value.node->def->is_view)
    value = value.node->inputs[0];
  return value;
}

Activation activation_of(const Node& node) {
  if (node.type == "Relu") return Activation::relu;
  if (node.type == "Relu6") return Activation::relu6;
  if (node.type == "ReluGrad") return Activation::relu_grad;
  return node.type == "Relu6Grad" ? Activation::relu6_grad : Activation::none;
}

// The windows of a MaxPool or MaxPoolGrad, if they lie side by side and wholly inside the image.
FusedProduct::Pooling tiling_windows(const Node& pool) {
  const Window window = pooling_window(NodeView(pool), pool.input(0).shape);
  const bool tiles = std::ranges::all_of(window.axes, [](const WindowAxis& axis) {
    return axis.padding == 0 && (axis.stride == axis.taps || axis.output == 1) && axis.output > 0 &&
           axis.output == axis.input / axis.taps;
  });
  // A winner's place is held as a float.
  constexpr int64_t kMostTaps = 1 << 24;
  if (!tiles || window.channels_first || window.axes[1].taps * window.axes[2].taps > kMostTaps) return {};
  return {window.axes[1].taps, window.axes[2].taps};
}

// The ops that follow a product, as far as they fit the form of a FusedProduct.
struct Chain {
  enum class Stage { product, bias, scale, shift, addend, activation };

  explicit Chain(Node& product) : inputs(product.inputs), members{&product}, channels(product.outputs[0].shape[-1]) {
    fused->product = &product;
    fused->ops = product.type;
  }

  bool enter(Stage next, int* input = nullptr, Output operand = {}) {
    if (stage >= next) return false;
    stage = next;
    if (input != nullptr) {
      *input = static_cast<int>(inputs.size());
      inputs.push_back(operand);
    }
    return true;
  }

  std::shared_ptr<FusedProduct> fused = std::make_shared<FusedProduct>();
  std::vector<Output> inputs;
  std::vector<Node*> members;
  int64_t channels;
  Stage stage = Stage::product;
};

class ProductFuser {
 public:
  ProductFuser(Specialized& program, const KernelTable& kernels) : program_(program), kernels_(kernels) {
    for (Node* node : program.nodes) {
      for (const Output& input : node->inputs) readers_[input].push_back(node);
    }
    for (const Output& fetch : program.fetches) readers_[fetch].push_back(nullptr);
  }

  void run(const std::vector<Node*>& products) {
    for (Node* node : program_.nodes) {
      if (node->type == "MaxPoolGrad" && is_static(*node)) hoist_above_unpooling(*node);
    }
    mark_steady_weights(products);
    for (Node* product : products) {
      if (product->type == "Conv2D") absorb_padding(*product);
      if (!is_convolution(*product) || has_channels_last(*product)) absorb_neighbours(*product);
    }
    std::erase_if(program_.nodes, [&](const Node* node) { return absorbed_.contains(node); });
  }

 private:
  // Null if the value is fetched, or read more than once, or by a node whose shapes are not known.
  Node* sole_reader(Output value) {
    const std::vector<Node*>& readers = readers_[value];
    return readers.size() == 1 && readers[0] != nullptr && is_static(*readers[0]) ? readers[0] : nullptr;
  }

  void set_inputs(Node& node, std::vector<Output> inputs) {
    for (const Output& input : node.inputs) std::erase(readers_[input], &node);
    node.inputs = std::move(inputs);
    for (const Output& input : node.inputs) readers_[input].push_back(&node);
  }

  void absorb(Node& node) {
    absorbed_.insert(&node);
    for (const Output& input : node.inputs) std::erase(readers_[input], &node);
  }

  // The MaxPool whose gradient a MaxPoolGrad is. Nothing in its signature says that its input 1 has to be that.
  static const Node* pooling_behind(const Node& gradient) {
    const Node* pool = producer(gradient.inputs[1], "MaxPool");
    const auto agrees = [&](const char* name) { return *pool->find_attr(name) == *gradient.find_attr(name); };
    const bool matches =
        pool != nullptr && pool->inputs[0] == gradient.inputs[0] &&
        std::ranges::all_of(std::array{"ksize", "strides", "padding", "explicit_paddings", "data_format"}, agrees);
    return matches ? pool : nullptr;
  }

  // Unpooling hands each gradient to one winner, whose value is the pooled one. So the gradient of the ReLU before the
  // pooling, and the sum over the pixels for a bias, can work on the pooled images, which are several times smaller.
  void hoist_above_unpooling(Node& gradient) {
    if (pooling_behind(gradient) == nullptr || !has_channels_last(gradient)) return;
    const Output images = gradient.inputs[0], pooled = gradient.inputs[1], pooled_grad = gradient.inputs[2];
    if (Node* gate = sole_reader({&gradient, 0}); gate != nullptr && gates_by(*gate, {&gradient, 0}, images)) {
      // The two change places, and `gate`, as the MaxPoolGrad, has its own turn later.
      std::swap(gradient.type, gate->type);
      std::swap(gradient.def, gate->def);
      std::swap(gradient.attrs, gate->attrs);
      std::swap(gradient.implied_attrs, gate->implied_attrs);
      std::swap(gradient.origin, gate->origin);
      gradient.outputs[0].shape = pooled.info().shape;
      set_inputs(gradient, {pooled_grad, pooled});
      set_inputs(*gate, {images, pooled, {&gradient, 0}});
      return;
    }
    for (Node* reader : std::vector(readers_[{&gradient, 0}])) {
      if (reader != nullptr && reader->type == "Sum" && is_static(*reader) &&
          NodeView(*reader).integers(1) == Integers{0, 1, 2}) {
        set_inputs(*reader, {pooled_grad, reader->inputs[1]});
      }
    }
  }

  // Whether `gate` is a ReluGrad or Relu6Grad of `grad` that `images`, as its features, would leave the same.
  static bool gates_by(const Node& gate, Output grad, Output images) {
    if (activation_of(gate) < Activation::relu_grad || gate.inputs[0] != grad) return false;
    const Node* activation = producer(images, gate.type == "ReluGrad" ? "Relu" : "Relu6");
    return gate.inputs[1] == images || (activation != nullptr && gate.inputs[1] == activation->inputs[0]);
  }

  // A variable that this program writes would be packed anew in each run, which pays only if products share the work.
  void mark_steady_weights(const std::vector<Node*>& products) {
    std::unordered_set<const VariableState*> written;
    for (const Node* node : program_.nodes) written.insert(variable_written_by(*node));
    const auto use_of = [](const Node& product) {
      const Attr* transposes = product.find_attr(product.type == "MatMul" ? "transpose_b" : "adj_y");
      return std::tuple(behind_views(product.inputs[1]).node, product.type,
                        transposes != nullptr && transposes->as<bool>());
    };
    std::map<decltype(use_of(*products[0])), int> uses;
    for (const Node* product : products) ++uses[use_of(*product)];
    for (Node* product : products) {
      if (product->type == "Conv2DBackpropFilter") continue;
      const Output weights = behind_views(product->inputs[1]);
      if (weights.info().value.has_value()) {
        set_attr(product->attrs, kSteadyWeights, weights.info().value);
      } else if (weights.node->type == "ReadVariableOp") {
        const Output handle = weights.node->inputs[0];
        const VariableState* variable = variable_behind(handle);
        if (variable != nullptr && (!written.contains(variable) || uses[use_of(*product)] > 1)) {
          set_attr(product->attrs, kSteadyWeights, handle.info().value);
        }
      }
    }
  }

  void absorb_padding(Node& convolution) {
    const Output padded = convolution.inputs[0];
    if (producer(padded, "Pad") == nullptr && producer(padded, "PadV2") == nullptr) return;
    Node& pad = *padded.node;
    if (sole_reader(padded) == nullptr || convolution.attr<std::string>("padding") != "VALID" ||
        !has_channels_last(convolution) || count_of(pad.inputs[0]) == 0) {
      return;
    }
    if (pad.inputs.size() > 2 && (!pad.input(2).value.has_value() || pad.input(2).value.item<double>() != 0)) return;
    const Integers amounts = *NodeView(pad).integers(1);
    if (amounts[0] + amounts[1] + amounts[6] + amounts[7] > 0 || std::ranges::max(amounts) > INT32_MAX) return;
    set_attr(convolution.attrs, "padding", "EXPLICIT");
    set_attr(convolution.attrs, "explicit_paddings", amounts);
    set_inputs(convolution, {pad.inputs[0], convolution.inputs[1]});
    absorb(pad);
  }

  // Adds `node`, which reads `value`, to the chain if it fits.
  bool extend(Chain& chain, const Node& node, Output value) {
    using Stage = Chain::Stage;
    FusedProduct::Inputs& inputs = chain.fused->inputs;
    if (node.outputs.size() != 1 || node.outputs[0].shape.num_elements() != count_of(value)) return false;
    if (const Activation activation = activation_of(node); activation != Activation::none) {
      const bool fits = activation < Activation::relu_grad
                            ? chain.enter(Stage::activation)
                            : node.inputs[0] == value && count_of(node.inputs[1]) == count_of(value) &&
                                  chain.enter(Stage::activation, &inputs.features, node.inputs[1]);
      if (fits) chain.fused->activation = activation;
      return fits;
    }
    const bool adds = node.type == "AddV2" || (node.type == "AddN" && node.inputs.size() == 2);
    if (!adds && node.type != "Mul") return false;
    const Output other = node.inputs[node.inputs[0] == value ? 1 : 0];
    const bool is_per_channel = count_of(other) == chain.channels && other.info().shape[-1] == chain.channels;
    if (!adds) return is_per_channel && chain.enter(Stage::scale, &inputs.scale, other);
    if (is_per_channel &&
        (chain.enter(Stage::bias, &inputs.bias, other) || chain.enter(Stage::shift, &inputs.shift, other))) {
      return true;
    }
    return count_of(other) == count_of(value) && is_stored_anyway(other) &&
           chain.enter(Stage::addend, &inputs.addend, other);
  }

  // What element-wise ops compute for a single reader would never be written out if they were fused with that reader.
  bool is_stored_anyway(Output value) {
    const Output source = behind_views(value);
    return source.info().value.has_value() || source.node->def == nullptr || readers_[source].size() > 1 ||
           (source.node->type != "BroadcastTo" && !is_elementwise(*source.node, kernels_));
  }

  // Takes in the Unpool that gives a backward convolution its gradient, if all its readers will do the same.
  void begin_with_unpooling(Chain& chain) {
    const Output images = chain.inputs[2];
    const auto can_unpool = [&](const Node* reader) {
      return reader != nullptr && is_convolution_gradient(*reader) && is_product(*reader) &&
             has_channels_last(*reader) && reader->inputs[0] != images && reader->inputs[1] != images;
    };
    if (images.node->type != kUnpool || !std::ranges::all_of(readers_[images], can_unpool)) return;
    chain.fused->unpooling = FusedProduct::of(*images.node).pooling;
    chain.fused->inputs.winners = static_cast<int>(chain.inputs.size());
    chain.fused->ops.insert(0, text("{} ", kUnpool));
    chain.inputs[2] = images.node->inputs[1];
    chain.inputs.push_back(images.node->inputs[0]);
    if (readers_[images].size() == 1) absorb(*images.node);
  }

  void extend_by_followers(Chain& chain) {
    std::vector<Node*> views;
    Output next = {chain.members[0], 0};
    while (Node* reader = sole_reader(next)) {
      const Output value = std::exchange(next, {reader, 0});
      if (reader->def->is_view) {
        views.push_back(reader);
        continue;
      }
      if (!extend(chain, *reader, value)) break;
      chain.members.insert(chain.members.end(), views.begin(), views.end());
      chain.members.push_back(reader);
      chain.fused->ops += ' ' + reader->type;
      views.clear();
    }
  }

  void absorb_neighbours(Node& product) {
    Chain chain(product);
    if (is_convolution_gradient(product)) begin_with_unpooling(chain);
    // A single channel would leave most lanes idle.
    if (chain.channels > 1 && product.type != "Conv2DBackpropFilter") extend_by_followers(chain);
    const std::vector<Node*> gradients = product.type == "Conv2D" ? extend_by_pooling(chain) : std::vector<Node*>();
    if (chain.members.size() == 1) {
      if (!chain.fused->unpooling) return;
      chain.fused->product = &program_.graph->add(product);
    }

    Node& last = *chain.members.back();
    chain.members.pop_back();
    for (Node* member : chain.members) absorb(*member);
    become(last, kFusedProduct, chain.fused, chain.inputs);
    last.origin = &product.source();
    if (!gradients.empty()) last.outputs.push_back({.dtype = float32, .shape = last.outputs[0].shape});
    for (Node* gradient : gradients) become(*gradient, kUnpool, chain.fused, {{&last, 1}, gradient->inputs[2]});
  }

  // Adds a MaxPool to the chain if only it and its gradients, which are returned, read the chain's result.
  std::vector<Node*> extend_by_pooling(Chain& chain) {
    const Output images = {chain.members.back(), 0};
    std::vector<Node*> gradients = readers_[images];
    if (chain.channels == 1 || std::ranges::count(gradients, nullptr) > 0 ||
        images.info().shape != chain.fused->product->outputs[0].shape) {
      return {};
    }
    const auto found = std::ranges::find(gradients, "MaxPool", &Node::type);
    if (found == gradients.end() || !is_static(**found)) return {};
    Node* pool = *found;
    gradients.erase(found);
    const auto is_its_gradient = [&](const Node* node) {
      return node->type == "MaxPoolGrad" && is_static(*node) && pooling_behind(*node) == pool &&
             node->inputs[2] != images;
    };
    if (!tiling_windows(*pool) || !std::ranges::all_of(gradients, is_its_gradient)) return {};
    chain.fused->pooling = tiling_windows(*pool);
    chain.fused->pooling.gives_winners = !gradients.empty();
    chain.fused->ops += " MaxPool";
    chain.members.push_back(pool);
    return gradients;
  }

  void become(Node& node, std::string_view type, std::shared_ptr<FusedProduct> fused, std::vector<Output> inputs) {
    node.type = type;
    node.def = &fused_def();
    node.attrs = {{"product", object_tensor(DType::variant, std::move(fused))}};
    node.implied_attrs.clear();
    set_inputs(node, std::move(inputs));
  }

  Specialized& program_;
  const KernelTable& kernels_;
  // Once for each time that they read the value; null stands for a fetch.
  std::unordered_map<Output, std::vector<Node*>> readers_;
  std::unordered_set<const Node*> absorbed_;
};

}  // namespace

void fuse_products(Specialized& program, const KernelTable& kernels) {
  if (kernels.find(kFusedProduct) == nullptr) return;
  std::vector<Node*> products = program.nodes;
  std::erase_if(products, [](const Node* node) { return !is_product(*node); });
  if (!products.empty()) ProductFuser(program, kernels).run(products);
}

}  // namespace engine::internal
