// Messages to YAML.
#include <google/protobuf/unknown_field_set.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <set>

#include "engine/core/fail.h"
#include "engine/core/unicode.h"
#include "engine/io/tensorflow/yaml.h"
#include "proto/graph.pb.h"

namespace engine::internal {
namespace {

using google::protobuf::DynamicCastMessage;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// Nobody reads more numbers than this, and base64 is far quicker to parse.
constexpr size_t kMostListedBytes = 4096;

// Always with a point, so that every reader takes it for a float.
template <class T>
std::string float_text(T value) {
  if (!std::isfinite(value)) return text("{}.{}", std::signbit(value) ? "-" : "", std::isnan(value) ? "nan" : "inf");
  std::string digits = text("{}", value);
  if (digits.find('.') == std::string::npos) digits.insert(std::min(digits.find('e'), digits.size()), ".0");
  return digits;
}

// Whether every reader takes it for a string without quotes.
bool is_word(std::string_view value) {
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; };
  const auto is_allowed = [&](char c) { return is_letter(c) || (c >= '-' && c <= '9'); };
  if (value.empty() || !is_letter(value[0]) || !std::ranges::all_of(value, is_allowed)) return false;
  constexpr std::string_view kKeywords[] = {"true", "false", "null", "yes", "no", "on", "off"};
  return std::ranges::find(kKeywords, ascii_lower_case(value.substr(0, 6))) == std::end(kKeywords);
}

// YAML holds text, and not even every character.
bool survives_quoting(const std::string& value) {
  if (std::ranges::all_of(value, [](char c) { return c >= ' ' && c <= '~'; })) return true;
  const auto is_control = [](unsigned char c) { return (c < ' ' && c != '\n' && c != '\t') || c == 0x7f; };
  if (std::ranges::any_of(value, is_control)) return false;
  YAML::Emitter quoted;
  quoted << YAML::DoubleQuoted << value;
  return YAML::Load(quoted.c_str()).Scalar() == value;
}

std::vector<const FieldDescriptor*> set_fields(const Message& message) {
  std::vector<const FieldDescriptor*> fields;
  message.GetReflection()->ListFields(message, &fields);
  return fields;
}

bool has_unknown_fields(const Message& message) { return !message.GetReflection()->GetUnknownFields(message).empty(); }

class YamlWriter {
 public:
  std::string document(const Message& root) {
    message(root);
    require(out_.good(), "cannot write YAML: {}", out_.GetLastError());
    return std::string(out_.c_str(), out_.size()) + '\n';
  }

 private:
  // The emitter would format it with the global locale.
  template <class T>
  void number(T value) {
    if constexpr (std::floating_point<T>) {
      out_ << float_text(value);
    } else {
      out_ << std::to_string(value);
    }
  }

  void binary(const std::string& bytes) {
    out_ << YAML::Binary(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  }

  void string(const std::string& value) {
    if (is_word(value)) {
      out_ << value;
    } else if (survives_quoting(value)) {
      out_ << YAML::DoubleQuoted << value;
    } else {
      binary(value);
    }
  }

  // Item `index` of a repeated field, or the value of another.
  void value(const Message& parent, const FieldDescriptor& field, int index = 0) {
    const google::protobuf::Reflection& fields = *parent.GetReflection();
#define ENGINE_GET(Kind) \
  (field.is_repeated() ? fields.GetRepeated##Kind(parent, &field, index) : fields.Get##Kind(parent, &field))
    switch (field.cpp_type()) {
      case FieldDescriptor::CPPTYPE_INT32: number(ENGINE_GET(Int32)); break;
      case FieldDescriptor::CPPTYPE_INT64: number(ENGINE_GET(Int64)); break;
      case FieldDescriptor::CPPTYPE_UINT32: number(ENGINE_GET(UInt32)); break;
      case FieldDescriptor::CPPTYPE_UINT64: number(ENGINE_GET(UInt64)); break;
      case FieldDescriptor::CPPTYPE_BOOL: out_ << ENGINE_GET(Bool); break;
      case FieldDescriptor::CPPTYPE_FLOAT: number(ENGINE_GET(Float)); break;
      case FieldDescriptor::CPPTYPE_DOUBLE: number(ENGINE_GET(Double)); break;
      case FieldDescriptor::CPPTYPE_STRING: string(ENGINE_GET(String)); break;
      case FieldDescriptor::CPPTYPE_MESSAGE: message(ENGINE_GET(Message)); break;
      case FieldDescriptor::CPPTYPE_ENUM:
        const auto* known = field.enum_type()->FindValueByNumber(ENGINE_GET(EnumValue));
        out_ << (known != nullptr ? std::string(known->name()) : std::to_string(ENGINE_GET(EnumValue)));
    }
#undef ENGINE_GET
  }

  void list(const Message& parent, const FieldDescriptor& field) {
    if (field.message_type() == nullptr) out_ << YAML::Flow;
    out_ << YAML::BeginSeq;
    for (int i = 0; i < parent.GetReflection()->FieldSize(parent, &field); ++i) value(parent, field, i);
    out_ << YAML::EndSeq;
  }

  // Each of the short forms writes nothing and returns false where it does not apply.

  bool short_map(const Message& parent, const FieldDescriptor& field) {
    if (!is_map_field(field)) return false;
    const FieldDescriptor &key = *field.message_type()->field(0), &item = *field.message_type()->field(1);
    std::vector<const Message*> entries;
    std::set<std::string> keys;
    for (int i = 0; i < parent.GetReflection()->FieldSize(parent, &field); ++i) {
      const Message& entry = *entries.emplace_back(&parent.GetReflection()->GetRepeatedMessage(parent, &field, i));
      if (set_fields(entry).size() != 2 || has_unknown_fields(entry)) return false;
      const bool is_named = key.cpp_type() == FieldDescriptor::CPPTYPE_STRING;
      if (is_named && !keys.insert(entry.GetReflection()->GetString(entry, &key)).second) return false;
    }
    out_ << YAML::BeginMap;
    for (const Message* entry : entries) {
      value(*entry, key);
      value(*entry, item);
    }
    out_ << YAML::EndMap;
    return true;
  }

  bool short_shape(const proto::TensorShapeProto& shape) {
    const auto is_bare = [&](const auto& dim) { return dim.name().empty() && !has_unknown_fields(dim); };
    if (shape.unknown_rank() || !std::ranges::all_of(shape.dim(), is_bare)) return false;
    out_ << YAML::Flow << YAML::BeginSeq;
    for (const auto& dim : shape.dim()) number(dim.size());
    out_ << YAML::EndSeq;
    return true;
  }

  // A reader must be able to tell the kind from the text alone.
  bool short_attr(const proto::AttrValue& attr) {
    const Message& holder = attr.has_list() ? static_cast<const Message&>(attr.list()) : attr;
    const std::vector<const FieldDescriptor*> fields = set_fields(holder);
    if (has_unknown_fields(holder)) return false;
    if (attr.has_list() && fields.empty()) {
      out_ << YAML::Flow << YAML::BeginSeq << YAML::EndSeq;
      return true;
    }
    if (fields.size() != 1 || fields[0]->message_type() != nullptr || attr.has_placeholder()) return false;
    const auto looks_like_type = [](const std::string& value) { return value.starts_with("DT_"); };
    if (looks_like_type(attr.s()) || std::ranges::any_of(attr.list().s(), looks_like_type)) return false;
    if (!proto::DataType_IsValid(attr.type()) || !std::ranges::all_of(attr.list().type(), proto::DataType_IsValid)) {
      return false;
    }
    attr.has_list() ? list(holder, *fields[0]) : value(holder, *fields[0]);
    return true;
  }

  template <class T>
  bool numbers(const std::string& bytes) {
    if (bytes.size() % sizeof(T) != 0 || bytes.size() > kMostListedBytes) return false;
    std::vector<T> elements(bytes.size() / sizeof(T));
    std::memcpy(elements.data(), bytes.data(), bytes.size());
    if (std::ranges::any_of(elements, [](T element) { return std::isnan(element); })) return false;  // For its bits.
    out_ << YAML::Flow << YAML::BeginSeq;
    for (const T element : elements) number(element);
    out_ << YAML::EndSeq;
    return true;
  }

  bool short_content(const proto::TensorProto& tensor) {
    switch (tensor.dtype()) {
      case proto::DT_FLOAT: return numbers<float>(tensor.tensor_content());
      case proto::DT_DOUBLE: return numbers<double>(tensor.tensor_content());
      case proto::DT_INT32: return numbers<int32_t>(tensor.tensor_content());
      case proto::DT_INT64: return numbers<int64_t>(tensor.tensor_content());
      default: return false;
    }
  }

  void message(const Message& item) {
    const auto* shape = DynamicCastMessage<proto::TensorShapeProto>(&item);
    const auto* attr = DynamicCastMessage<proto::AttrValue>(&item);
    const auto* tensor = DynamicCastMessage<proto::TensorProto>(&item);
    if (!has_unknown_fields(item) &&
        ((shape != nullptr && short_shape(*shape)) || (attr != nullptr && short_attr(*attr)))) {
      return;
    }
    if (attr != nullptr) out_ << YAML::Flow;
    out_ << YAML::BeginMap;
    for (const FieldDescriptor* field : set_fields(item)) {
      out_ << std::string(field->name());
      if (tensor != nullptr && field->number() == proto::TensorProto::kTensorContentFieldNumber) {
        if (!short_content(*tensor)) binary(tensor->tensor_content());
      } else if (!field->is_repeated()) {
        value(item, *field);
      } else if (!short_map(item, *field)) {
        list(item, *field);
      }
    }
    if (std::string bytes;
        has_unknown_fields(item) && item.GetReflection()->GetUnknownFields(item).SerializeToString(&bytes)) {
      out_ << kUnknownFieldsKey;
      binary(bytes);
    }
    out_ << YAML::EndMap;
  }

  YAML::Emitter out_;
};

}  // namespace

std::string to_yaml(const Message& message) { return YamlWriter().document(message); }

}  // namespace engine::internal
