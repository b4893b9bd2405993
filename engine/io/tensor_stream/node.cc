// The types, shapes and constants in a TensorStream node's attributes.
#include "engine/io/tensor_stream/node.h"

#include <cstring>

namespace engine::internal::tensor_stream {
namespace {

using namespace yaml;

std::string_view unprefixed(std::string_view symbol) { return symbol.substr(symbol.starts_with(':') ? 1 : 0); }

void spend(int64_t& budget, const YAML::Node& node, size_t amount) {
  budget -= static_cast<int64_t>(amount);
  if (budget < 0) fail_at(node.Mark(), "aliases repeat values too many times");
}

template <class T>
void flatten(const YAML::Node& node, int depth, int64_t& budget, std::vector<T>& elements) {
  spend(budget, node, 1 + node.Scalar().size());
  if (depth > Shape::kMaxRank) fail_at(node.Mark(), "the value has too many dimensions");
  if (node.IsSequence()) {
    for (const YAML::Node& item : node) flatten(item, depth + 1, budget, elements);
  } else if constexpr (std::same_as<T, std::string>) {
    elements.push_back(bytes_of(node));
  } else {
    elements.push_back(number<T>(node));
  }
}

Tensor listed(const YAML::Node& node, DType dtype, int64_t& budget) {
  const auto read = [&]<class T>(T) {
    std::vector<T> elements;
    flatten(node, 0, budget, elements);
    return Tensor(elements).cast(dtype);
  };
  if (dtype == DType::string) return read(std::string());
  if (dtype == boolean) return read(false);
  return is_floating(dtype) ? read(0.0) : read(int64_t{0});
}

// Older files hold an array as its little-endian bytes, or if it is of strings as a YAML document of its own.
Tensor packed(const YAML::Node& node, DType dtype, int64_t& budget) {
  const std::string bytes = bytes_of(node);
  spend(budget, node, bytes.size());
  if (dtype == DType::string) return listed(YAML::Load(bytes), dtype, budget);
  const DType stored = dtype == boolean ? uint8 : dtype == float16 ? float32 : dtype;
  if (bytes.size() % size_of(stored) != 0) fail_at(node.Mark(), text("the bytes are not a whole number of {}", stored));
  Tensor elements = Tensor::uninitialized(stored, {static_cast<int64_t>(bytes.size() / size_of(stored))});
  if (!bytes.empty()) std::memcpy(elements.data(), bytes.data(), bytes.size());
  return elements.cast(dtype);
}

std::vector<int64_t> integer_list(const YAML::Node& node) {
  if (node.IsNull()) return {};
  if (!node.IsSequence()) return {number<int64_t>(node)};
  if (node.size() > Shape::kMaxRank) fail_at(node.Mark(), "there are too many dimensions");
  std::vector<int64_t> list;
  for (const YAML::Node& item : node) list.push_back(item.IsNull() ? -1 : number<int64_t>(item));
  return list;
}

}  // namespace

YAML::Node entry_of(const YAML::Node& map, std::string_view key) {
  if (map.IsMap()) {
    for (const auto& entry : map) {
      if (unprefixed(entry.first.Scalar()) == key) return entry.second;
    }
  }
  return YAML::Node(YAML::NodeType::Null);
}

DType dtype_named(const YAML::Node& symbol) {
  const std::string_view name = unprefixed(symbol.Scalar());
  if (name == "float" || name == "int") return name == "int" ? int32 : float32;
  if (name == "boolean") return boolean;
  for (const DType type :
       {float16, float32, float64, int16, int32, int64, uint8, uint16, uint32, uint64, DType::string}) {
    if (name == to_string(type)) return type;
  }
  return DType::invalid;
}

Value Call::input(int index) const {
  require(has(index), "input {} is missing", index);
  return inputs[index][0];
}

Values Call::input_list(int first, int last) const {
  Values values;
  for (int i = first; i < (last < 0 ? count() : last); ++i) values.push_back(input(i));
  return values;
}

std::vector<int64_t> Call::integers(std::string_view key) const { return integer_list(entry_of(attrs, key)); }

DType Call::type(std::string_view key, DType fallback) const {
  const DType given = dtype_named(entry_of(attrs, key));
  return given != DType::invalid ? given : dtype != DType::invalid ? dtype : fallback;
}

Shape Call::declared_shape() const {
  const YAML::Node container = entry_of(attrs, "container");
  const YAML::Node dims = entry_of(container.IsMap() ? container : attrs, "shape");
  if (dims.IsNull()) return Shape::unknown();
  Shape shape;
  for (const int64_t dim : integer_list(dims)) shape.push_back(dim);
  return shape;
}

Tensor Call::constant_value() const {
  require(dtype != DType::invalid, "the constant has no data_type that is known");
  const YAML::Node value = entry_of(attrs, "value");
  Shape shape = declared_shape();
  if (!shape.is_fully_defined()) {
    shape = Shape();
    for (YAML::Node row = value; row.IsSequence(); row.reset(row.size() > 0 ? *row.begin() : YAML::Node())) {
      shape.push_back(static_cast<int64_t>(row.size()));
    }
  }
  const bool is_single = dtype == DType::string ? !value.Scalar().starts_with("---")
                                                : value.Tag() == "?" && (parse<double>(value.Scalar()).has_value() ||
                                                                         parse<bool>(value.Scalar()).has_value());
  const bool is_packed = value.IsScalar() && !is_single && shape.rank() > 0;
  const Tensor elements = is_packed ? packed(value, dtype, budget) : listed(value, dtype, budget);
  if (elements.size() == 1 && !is_packed && shape.num_elements() != 1) return elements.reshaped({});
  require(elements.size() == shape.num_elements(), "{} values do not fit the shape {}", elements.size(), shape);
  return elements.reshaped(shape);
}

}  // namespace engine::internal::tensor_stream
