// Changes one number, list or edge of an ONNX model, so that it still parses and reaches the converters.
#include <cstring>
#include <random>

#include "test/fuzz/mutate_message.h"

namespace engine::test {
namespace {

namespace pb = proto::onnx;

class Mutator {
 public:
  explicit Mutator(uint32_t seed) : random_(seed) {}

  void change(pb::ModelProto& model) {
    if (below(10) > 0) return change(*model.mutable_graph());
    if (pb::OperatorSet* set = any_of(*model.mutable_opset_import())) set->set_version(below(31));
  }

 private:
  int below(int count) { return static_cast<int>(random_() % count); }

  int64_t number() {
    constexpr int64_t kEdges[] = {INT64_MIN, INT32_MIN, -17, 16, 64, INT32_MAX, int64_t{1} << 32, INT64_MAX};
    return below(4) == 0 ? kEdges[below(std::size(kEdges))] : below(9) - 3;
  }

  template <class T>
  T* any_of(google::protobuf::RepeatedPtrField<T>& items) {
    return items.empty() ? nullptr : items.Mutable(below(items.size()));
  }

  void change(google::protobuf::RepeatedField<int64_t>& numbers) {
    if (numbers.empty() || below(4) == 0) return numbers.Add(number());
    below(4) == 0 ? numbers.RemoveLast() : numbers.Set(below(numbers.size()), number());
  }

  void change(pb::GraphProto& graph) {
    const int part = below(4);
    if (auto* input = any_of(*graph.mutable_input()); input && part == 0) return change(*input);
    if (auto* tensor = any_of(*graph.mutable_initializer()); tensor && part == 1) return change(*tensor);
    if (auto* node = any_of(*graph.mutable_node())) change(*node);
  }

  void change(pb::ValueInfoProto& input) {
    pb::TensorType& type = *input.mutable_type()->mutable_tensor_type();
    if (below(4) == 0) return type.set_elem_type(below(29));
    auto& dims = *type.mutable_shape()->mutable_dim();
    if (!dims.empty() && below(3) == 0) return dims.RemoveLast();
    (dims.empty() || below(3) == 0 ? dims.Add() : any_of(dims))->set_dim_value(number());
  }

  void change(pb::TensorProto& tensor) {
    std::string& raw = *tensor.mutable_raw_data();
    const int64_t element = number();
    if (raw.size() >= 8 && below(2) == 0) {
      std::memcpy(&raw[size_t{8} * below(static_cast<int>(raw.size() / 8))], &element, 8);
    } else if (below(2) == 0) {
      tensor.add_dims(below(2));
      if (*tensor.dims().rbegin() == 0) raw.clear();
    } else {
      tensor.set_data_type(below(29));
    }
  }

  void change(pb::NodeProto& node) {
    pb::AttributeProto* attribute = any_of(*node.mutable_attribute());
    if (attribute == nullptr || below(3) == 0)
      return change(below(3) > 0 ? *node.mutable_input() : *node.mutable_output());
    if (below(8) == 0) return node.mutable_attribute()->RemoveLast();
    if (attribute->has_g()) return change(*attribute->mutable_g());
    if (attribute->has_t()) return change(*attribute->mutable_t());
    attribute->set_i(number());
    attribute->set_f(static_cast<float>(number()));
    change(*attribute->mutable_ints());
  }

  void change(google::protobuf::RepeatedPtrField<std::string>& names) {
    if (!names.empty() && below(3) == 0) return names.RemoveLast();
    std::string name = names.empty() || below(3) == 0 ? "" : *any_of(names);
    *(names.empty() || below(2) == 0 ? names.Add() : any_of(names)) = std::move(name);
  }

  std::minstd_rand random_;
};

}  // namespace

void mutate_message(proto::onnx::ModelProto& model, uint32_t seed) { Mutator(seed).change(model); }

}  // namespace engine::test
