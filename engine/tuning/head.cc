// The head as our nodes, and as ONNX's.
#include "engine/tuning/head.h"

#include <cmath>

#include "engine/array.h"
#include "engine/graph/build.h"
#include "engine/graph/tensor_names.h"
#include "engine/io/onnx/export/graph_writer.h"
#include "engine/io/onnx/tensors.h"
#include "engine/linalg.h"
#include "engine/math.h"
#include "engine/random.h"

namespace engine::internal::tuning {
namespace {

namespace pb = proto::onnx;
using Integers = std::vector<int64_t>;

// Keeps a row without tokens from being NaN, and is lost in rounding beside a count of one.
constexpr float kLeastCount = 1e-9F;

class Appender {
 public:
  Appender(pb::ModelProto& model, std::string scope) : model_(model), scope_(std::move(scope)) {}

  // Gives the name of the output.
  std::string node(std::string_view op, const std::vector<std::string>& inputs, const std::string& output = {}) {
    last_ = model_.mutable_graph()->add_node();
    last_->set_op_type(op);
    last_->set_name(text("/{}/{}_{}", scope_, op, ++count_));
    last_->mutable_input()->Add(inputs.begin(), inputs.end());
    last_->add_output(output.empty() ? last_->name() + "_output_0" : output);
    return last_->output(0);
  }

  std::string node(std::string_view op, const std::string& input, const char* attribute, const Integers& values) {
    std::string output = node(op, {input});
    add_attribute(attribute, pb::AttributeProto::INTS).mutable_ints()->Add(values.begin(), values.end());
    return output;
  }

  std::string as_float(const Value& value) {
    std::string name = *tensor_name(Access::output(value));
    if (value.dtype() == float32) return name;
    name = node("Cast", {name});
    add_attribute("to", pb::AttributeProto::INT).set_i(1);
    return name;
  }

  std::string constant(const Tensor& value) {
    std::string output = node("Constant", {});
    onnx::set_tensor(*add_attribute("value", pb::AttributeProto::TENSOR).mutable_t(), value);
    return output;
  }

  std::string initializer(const std::string& name, const Tensor& value) {
    pb::TensorProto& tensor = *model_.mutable_graph()->add_initializer();
    tensor.set_name(name);
    onnx::set_tensor(tensor, value);
    // Until version 4 of the format, every initializer had to be listed as an input.
    if (model_.ir_version() < 4)
      onnx_export::set_value_info(*model_.mutable_graph()->add_input(), name, float32, value.shape(),
                                  /*names_dims=*/false);
    return name;
  }

 private:
  pb::AttributeProto& add_attribute(const char* name, pb::AttributeProto::Kind kind) {
    pb::AttributeProto& attribute = *last_->add_attribute();
    attribute.set_name(name);
    attribute.set_type(kind);
    return attribute;
  }

  pb::ModelProto& model_;
  const std::string scope_;
  pb::NodeProto* last_ = nullptr;
  int count_ = 0;
};

}  // namespace

Head::Head(Spec spec) : spec_(std::move(spec)) {
  const int64_t width = spec_.shape[spec_.pooling == Pooling::channels_first ? 1 : -1];
  Value product;
  {
    const Scope scope = name_scope("head");
    Value features = cast(spec_.features, float32);
    if (spec_.pooling == Pooling::masked) {
      const Value present = expand_dims(cast(spec_.mask, float32), 2);
      features = reduce_sum(features * present, 1) / (reduce_sum(present, 1) + kLeastCount);
    } else if (spec_.pooling != Pooling::none) {
      Integers axes = spec_.pooling == Pooling::channels_first ? Integers{2, 3} : Integers{1, 2};
      axes.resize(spec_.shape.rank() - 2);
      features = reduce_mean(features, axes);
    }
    // Glorot's. With zeros, no gradient would reach the encoder until the head had grown, at the encoder's slow rate.
    const double bound = std::sqrt(6.0 / static_cast<double>(width + spec_.classes));
    const Tensor seed = {spec_.seed, int64_t{0}};
    weights_ = variable(
        stateless_random_uniform(Shape{width, spec_.classes}, seed, {.minval = -bound, .maxval = bound}), "weights");
    bias_ = variable(zeros(Shape{spec_.classes}), "bias");
    product = matmul(features, weights_);
  }
  output_ = add(product, bias_, spec_.name);
}

bool Head::is_on_named_tensors() const { return tensor_name(Access::output(spec_.features)) != nullptr; }

// Only ops whose form is the same from operator set 7 on, which the reductions' is not.
void Head::append_to(pb::ModelProto& model, const Session& session) const {
  const std::string weights = weights_.name();
  Appender add(model, weights.substr(0, weights.rfind('/')));
  std::string features = add.as_float(spec_.features);
  if (spec_.pooling == Pooling::masked) {
    const std::string row = add.node("Reshape", {add.as_float(spec_.mask), add.constant(Integers{0, 1, -1})});
    const std::string count = add.node("MatMul", {row, add.node("Transpose", row, "perm", {0, 2, 1})});
    const std::string sum = add.node("MatMul", {row, features});
    features = add.node("Flatten", {add.node("Div", {sum, add.node("Add", {count, add.constant(kLeastCount)})})});
  } else if (spec_.pooling != Pooling::none) {
    if (spec_.pooling == Pooling::channels_last) {
      features =
          add.node("Transpose", features, "perm", spec_.shape.rank() == 3 ? Integers{0, 2, 1} : Integers{0, 3, 1, 2});
    }
    features = add.node("Flatten", {add.node("GlobalAveragePool", {features})});
  }
  const std::string product = add.node("MatMul", {features, add.initializer(weights, session.run(weights_))});
  add.node("Add", {product, add.initializer(bias_.name(), session.run(bias_))}, spec_.name);
  Shape shape = Shape::unknown(spec_.pooling == Pooling::none ? spec_.shape.rank() : 2);
  shape.set(shape.rank() - 1, spec_.classes);
  onnx_export::set_value_info(*model.mutable_graph()->add_output(), spec_.name, float32, shape, /*names_dims=*/true);
}

}  // namespace engine::internal::tuning
