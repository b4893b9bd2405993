// Messages from YAML.
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <optional>
#include <set>
#include <sstream>
#include <utility>

#include "engine/core/fail.h"
#include "engine/core/names.h"
#include "engine/io/tensor_stream/graph.h"
#include "engine/io/tensorflow/text_format.h"
#include "engine/io/tensorflow/yaml.h"
#include "engine/io/tensorflow/yaml_scalars.h"
#include "proto/graph.pb.h"

namespace engine::internal {
namespace {

using namespace yaml;
using google::protobuf::DynamicCastMessage;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

constexpr int kMostDepth = 100;  // That of the binary form.
// Aliases can repeat a value exponentially often. This many values and bytes for each byte of text allow any real use.
constexpr int64_t kMostExpansion = 20, kFreeExpansion = 1 << 20;

int enum_value(const YAML::Node& node, const google::protobuf::EnumDescriptor& type) {
  if (const auto* known = type.FindValueByName(scalar(node))) return known->number();
  if (const std::optional<int32_t> value = parse<int32_t>(node.Scalar())) return *value;
  std::vector<std::string_view> names;
  for (int i = 0; i < type.value_count(); ++i) names.push_back(type.value(i)->name());
  fail_at(node.Mark(), text("'{}' is not a {}{}", node.Scalar(), type.name(), suggest_names(node.Scalar(), names)));
}

// The field of AttrValue, and of its lists, that a value in short form belongs to.
std::string_view attr_kind(const YAML::Node& node) {
  const std::string& word = scalar(node);
  const bool is_plain = node.Tag() == "?";
  if (word.starts_with("DT_")) return "type";
  if (is_plain && parse<bool>(word)) return "b";
  if (is_plain && parse<double>(word)) return word.find_first_of(".eE") == std::string::npos ? "i" : "f";
  return "s";
}

template <class T>
std::string packed(const YAML::Node& numbers) {
  std::string bytes;
  for (const YAML::Node& item : numbers) {
    const T element = number<T>(item);
    bytes.append(reinterpret_cast<const char*>(&element), sizeof element);
  }
  return bytes;
}

std::string packed(const YAML::Node& numbers, proto::DataType type) {
  switch (type) {
    case proto::DT_FLOAT: return packed<float>(numbers);
    case proto::DT_DOUBLE: return packed<double>(numbers);
    case proto::DT_INT32: return packed<int32_t>(numbers);
    case proto::DT_INT64: return packed<int64_t>(numbers);
    default:
      fail_at(numbers.Mark(), "a list as tensor_content needs a dtype of DT_FLOAT, DT_DOUBLE, DT_INT32 or DT_INT64");
  }
}

class YamlReader {
 public:
  explicit YamlReader(size_t text_size) : budget_(kFreeExpansion + kMostExpansion * static_cast<int64_t>(text_size)) {}

  void message(const YAML::Node& node, Message& item) {
    if (++depth_ > kMostDepth) fail_at(node.Mark(), text("values are nested over {} deep", kMostDepth));
    auto* shape = DynamicCastMessage<proto::TensorShapeProto>(&item);
    auto* attr = DynamicCastMessage<proto::AttrValue>(&item);
    if (node.IsMap()) {
      fields(node, item);
    } else if (shape != nullptr && node.IsSequence()) {
      spend(node, node.size());
      for (const YAML::Node& dim : node) shape->add_dim()->set_size(number<int64_t>(dim));
    } else if (attr != nullptr && node.IsSequence()) {
      short_list(node, *attr->mutable_list());
    } else if (attr != nullptr) {
      value(node, *attr, *attr->GetDescriptor()->FindFieldByName(attr_kind(node)));
    } else {
      fail_at(node.Mark(), text("expected the fields of a {}, as `name: value`", item.GetDescriptor()->name()));
    }
    --depth_;
  }

 private:
  void spend(const YAML::Node& node, size_t amount) {
    budget_ -= static_cast<int64_t>(amount);
    if (budget_ < 0) fail_at(node.Mark(), "aliases repeat values too many times");
  }

  void short_list(const YAML::Node& node, proto::AttrValue::ListValue& list) {
    std::set<std::string_view> kinds;
    for (const YAML::Node& item : node) kinds.insert(attr_kind(item));
    if (kinds.contains("f")) kinds.erase("i");
    if (kinds.size() > 1) fail_at(node.Mark(), "the list mixes values of different kinds");
    for (const YAML::Node& item : node) value(item, list, *list.GetDescriptor()->FindFieldByName(*kinds.begin()));
  }

  void fields(const YAML::Node& node, Message& item) {
    auto* tensor = DynamicCastMessage<proto::TensorProto>(&item);
    std::optional<YAML::Node> listed_content;  // It waits for the type, which may come later.
    std::set<std::string_view> seen;
    for (const auto& entry : node) {
      const std::string& key = scalar(entry.first);
      if (!seen.insert(key).second) fail_at(entry.first.Mark(), text("'{}' is given twice", key));
      if (key == kUnknownFieldsKey) {
        spend(entry.second, scalar(entry.second).size());
        if (!item.MergeFromString(bytes_of(entry.second))) fail_at(entry.second.Mark(), "the fields are damaged");
      } else if (tensor != nullptr && key == "tensor_content" && entry.second.IsSequence()) {
        spend(entry.second, entry.second.size());
        listed_content.emplace(entry.second);
      } else {
        field(entry.second, item, field_named(entry.first, item));
      }
    }
    if (listed_content) tensor->set_tensor_content(packed(*listed_content, tensor->dtype()));
  }

  static const FieldDescriptor& field_named(const YAML::Node& key, const Message& item) {
    const google::protobuf::Descriptor& type = *item.GetDescriptor();
    const FieldDescriptor* field = type.FindFieldByName(key.Scalar());
    if (field == nullptr) {
      std::vector<std::string_view> names;
      for (int i = 0; i < type.field_count(); ++i) names.push_back(type.field(i)->name());
      fail_at(key.Mark(),
              text("a {} has no field '{}'{}", type.name(), key.Scalar(), suggest_names(key.Scalar(), names)));
    }
    if (field->real_containing_oneof() != nullptr && item.GetReflection()->HasOneof(item, field->containing_oneof())) {
      fail_at(key.Mark(), text("a {} holds one value, and '{}' is a second", type.name(), key.Scalar()));
    }
    return *field;
  }

  void field(const YAML::Node& node, Message& parent, const FieldDescriptor& field) {
    if (node.IsMap() && is_map_field(field)) {
      std::set<std::string_view> seen;
      for (const auto& entry : node) {
        if (!seen.insert(scalar(entry.first)).second) {
          fail_at(entry.first.Mark(), text("'{}' is given twice", entry.first.Scalar()));
        }
        Message& pair = *parent.GetReflection()->AddMessage(&parent, &field);
        value(entry.first, pair, *field.message_type()->field(0));
        value(entry.second, pair, *field.message_type()->field(1));
      }
    } else if (field.is_repeated() && (node.IsSequence() || node.IsNull())) {
      for (const YAML::Node& item : node) value(item, parent, field);
    } else {
      value(node, parent, field);
    }
  }

  // Sets the field, or adds an item to it.
  void value(const YAML::Node& node, Message& parent, const FieldDescriptor& field) {
    spend(node, node.IsScalar() ? 1 + node.Scalar().size() : 1);
    const google::protobuf::Reflection& fields = *parent.GetReflection();
#define ENGINE_PUT(Kind, item) \
  (field.is_repeated() ? fields.Add##Kind(&parent, &field, item) : fields.Set##Kind(&parent, &field, item))
    switch (field.cpp_type()) {
      case FieldDescriptor::CPPTYPE_INT32: return ENGINE_PUT(Int32, number<int32_t>(node));
      case FieldDescriptor::CPPTYPE_INT64: return ENGINE_PUT(Int64, number<int64_t>(node));
      case FieldDescriptor::CPPTYPE_UINT32: return ENGINE_PUT(UInt32, number<uint32_t>(node));
      case FieldDescriptor::CPPTYPE_UINT64: return ENGINE_PUT(UInt64, number<uint64_t>(node));
      case FieldDescriptor::CPPTYPE_BOOL: return ENGINE_PUT(Bool, number<bool>(node));
      case FieldDescriptor::CPPTYPE_FLOAT: return ENGINE_PUT(Float, number<float>(node));
      case FieldDescriptor::CPPTYPE_DOUBLE: return ENGINE_PUT(Double, number<double>(node));
      case FieldDescriptor::CPPTYPE_STRING: return ENGINE_PUT(String, bytes_of(node));
      case FieldDescriptor::CPPTYPE_ENUM: return ENGINE_PUT(EnumValue, enum_value(node, *field.enum_type()));
      case FieldDescriptor::CPPTYPE_MESSAGE:
        return message(
            node, field.is_repeated() ? *fields.AddMessage(&parent, &field) : *fields.MutableMessage(&parent, &field));
    }
#undef ENGINE_PUT
  }

  int64_t budget_;
  int depth_ = 0;
};

// The library ends a document at a stray comma without taking it, and so would load empty documents for ever.
struct ProgressCheck final : YAML::EventHandler {
  using Mark = YAML::Mark;
  using Anchor = YAML::anchor_t;

  void OnDocumentStart(const Mark& mark) override {
    if (std::exchange(last_start, mark.pos) == mark.pos) fail_at(mark, "no value can begin with this character");
  }
  void OnDocumentEnd() override {}
  void OnNull(const Mark&, Anchor) override {}
  void OnAlias(const Mark&, Anchor) override {}
  void OnScalar(const Mark&, const std::string&, Anchor, const std::string&) override {}
  void OnSequenceStart(const Mark&, const std::string&, Anchor, YAML::EmitterStyle::value) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(const Mark&, const std::string&, Anchor, YAML::EmitterStyle::value) override {}
  void OnMapEnd() override {}

  int last_start = -1;
};

void require_an_end(const std::string& source) {
  std::istringstream input(source);
  YAML::Parser parser(input);
  ProgressCheck check;
  while (parser.HandleNextDocument(check)) {
  }
}

}  // namespace

void parse_yaml(std::string_view text, Message& message) {
  std::string source = normalized_text(text);
  // The library reads the number of this directive with the global locale, and has no use for it.
  const size_t directive = ('\n' + source).find("\n%YAML ");
  if (directive != std::string::npos) source[directive] = '#';
  try {
    require_an_end(source);
    bool found = false;
    for (const YAML::Node& document : YAML::LoadAll(source)) {
      if (document.IsNull()) continue;
      if (std::exchange(found, true)) fail_at(document.Mark(), "a second document begins; a file holds one graph");
      if (auto* def = DynamicCastMessage<proto::GraphDef>(&message);
          def != nullptr && tensor_stream::is_graph(document)) {
        *def = tensor_stream::read_graph(document, kFreeExpansion + kMostExpansion * std::ssize(text));
      } else {
        YamlReader(text.size()).message(document, message);
      }
    }
  } catch (const YAML::Exception& error) {
    fail_at(error.mark, error.msg);
  }
}

}  // namespace engine::internal
