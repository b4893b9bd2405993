// Attributes to and from their messages, and the small edits that rewrites of a GraphDef share.
#include "engine/io/tensorflow/attr_proto.h"

#include <algorithm>
#include <charconv>

namespace engine::internal {
namespace {

template <class T, class Items, class Convert>
Attr list_of(const Items& items, const Convert& convert) {
  std::vector<T> list;
  list.reserve(items.size());
  for (const auto& item : items) list.push_back(convert(item));
  return list;
}

class AttrReader {
 public:
  AttrReader(const std::shared_ptr<const void>& owner, const FindFunction& find) : owner_(owner), find_(find) {}

  Attr read(const proto::AttrValue& value) const {
    try {
      switch (value.value_case()) {
        case proto::AttrValue::kS: return value.s();
        case proto::AttrValue::kI: return value.i();
        case proto::AttrValue::kF: return value.f();
        case proto::AttrValue::kB: return value.b();
        case proto::AttrValue::kType: return from_proto(value.type());
        case proto::AttrValue::kShape: return from_proto(value.shape());
        case proto::AttrValue::kTensor: return from_proto(value.tensor(), owner_);
        case proto::AttrValue::kFunc: return function(value.func());
        case proto::AttrValue::kList: return list(value.list());
        // TensorFlow once wrote empty lists so.
        case proto::AttrValue::VALUE_NOT_SET: return std::vector<int64_t>();
        case proto::AttrValue::kPlaceholder: break;
      }
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unimplemented) throw;
    }
    return OpaqueAttr{value.SerializeAsString()};
  }

 private:
  FunctionRef function(const proto::NameAttrList& call) const {
    return {.name = call.name(), .attrs = from_proto(call.attr(), owner_, find_), .function = find_(call)};
  }

  Attr list(const proto::AttrValue::ListValue& items) const {
    const auto converted = [](const auto& item) { return from_proto(item); };
    if (items.s_size() > 0) return list_of<std::string>(items.s(), std::identity());
    if (items.f_size() > 0) return list_of<float>(items.f(), std::identity());
    if (items.b_size() > 0) return list_of<bool>(items.b(), std::identity());
    if (items.shape_size() > 0) return list_of<Shape>(items.shape(), converted);
    if (items.tensor_size() > 0) return list_of<Tensor>(items.tensor(), converted);
    if (items.type_size() > 0) {
      return list_of<DType>(items.type(), [](int type) { return from_proto(static_cast<proto::DataType>(type)); });
    }
    if (items.func_size() > 0) {
      return list_of<FunctionRef>(items.func(), [&](const auto& call) { return function(call); });
    }
    return list_of<int64_t>(items.i(), std::identity());
  }

  const std::shared_ptr<const void>& owner_;
  const FindFunction& find_;
};

void write_function(const FunctionRef& function, proto::NameAttrList& message, const NameFunction& name) {
  message.set_name(name ? name(function) : function.name);
  for (const auto& [key, attr] : function.attrs) to_proto(attr, mutable_attr(*message.mutable_attr(), key), name);
}

template <class T, class Add>
void add_items(const Attr& attr, const Add& add) {
  if (attr.is<std::vector<T>>()) std::ranges::for_each(attr.as<std::vector<T>>(), add);
}

}  // namespace

Attrs from_proto(const AttrEntries& entries, const std::shared_ptr<const void>& owner, const FindFunction& find) {
  const AttrReader reader(owner, find);
  Attrs attrs;
  attrs.reserve(entries.size());
  for (const proto::AttrEntry& entry : entries) set_attr(attrs, entry.key(), reader.read(entry.value()));
  return attrs;
}

void to_proto(const Attr& attr, proto::AttrValue& message, const NameFunction& name) {
  message.Clear();
  if (attr.is<int64_t>()) return message.set_i(attr.as<int64_t>());
  if (attr.is<float>()) return message.set_f(attr.as<float>());
  if (attr.is<bool>()) return message.set_b(attr.as<bool>());
  if (attr.is<std::string>()) return message.set_s(attr.as<std::string>());
  if (attr.is<DType>()) return message.set_type(to_proto(attr.as<DType>()));
  if (attr.is<Shape>()) return to_proto(attr.as<Shape>(), *message.mutable_shape());
  if (attr.is<Tensor>()) return to_proto(attr.as<Tensor>(), *message.mutable_tensor());
  if (attr.is<FunctionRef>()) return write_function(attr.as<FunctionRef>(), *message.mutable_func(), name);
  if (attr.is<OpaqueAttr>())
    return require(message.ParseFromString(attr.as<OpaqueAttr>().bytes), "a damaged attribute");
  proto::AttrValue::ListValue& list = *message.mutable_list();
  add_items<int64_t>(attr, [&](int64_t item) { list.add_i(item); });
  add_items<float>(attr, [&](float item) { list.add_f(item); });
  add_items<bool>(attr, [&](bool item) { list.add_b(item); });
  add_items<std::string>(attr, [&](const std::string& item) { list.add_s(item); });
  add_items<DType>(attr, [&](DType item) { list.add_type(to_proto(item)); });
  add_items<Shape>(attr, [&](const Shape& item) { to_proto(item, *list.add_shape()); });
  add_items<Tensor>(attr, [&](const Tensor& item) { to_proto(item, *list.add_tensor()); });
  add_items<FunctionRef>(attr, [&](const FunctionRef& item) { write_function(item, *list.add_func(), name); });
}

const proto::AttrValue& attr_of(const AttrEntries& entries, std::string_view name) {
  // As in a map, the last entry for a key counts.
  for (int i = entries.size() - 1; i >= 0; --i) {
    if (entries[i].key() == name) return entries[i].value();
  }
  return proto::AttrValue::default_instance();
}

proto::AttrValue& mutable_attr(AttrEntries& entries, std::string_view name) {
  for (int i = entries.size() - 1; i >= 0; --i) {
    if (entries[i].key() == name) return *entries[i].mutable_value();
  }
  proto::AttrEntry& entry = *entries.Add();
  entry.set_key(name);
  return *entry.mutable_value();
}

void erase_attr(AttrEntries& entries, std::string_view name) {
  for (int i = entries.size() - 1; i >= 0; --i) {
    if (entries[i].key() == name) entries.DeleteSubrange(i, 1);
  }
}

void for_each_value(AttrEntries& entries, const std::function<void(proto::AttrValue&)>& visit) {
  for (proto::AttrEntry& entry : entries) {
    if (!entry.has_value()) continue;
    proto::AttrValue& value = *entry.mutable_value();
    if (value.has_func()) for_each_value(*value.mutable_func()->mutable_attr(), visit);
    for (int i = 0; i < value.list().func_size(); ++i) {
      for_each_value(*value.mutable_list()->mutable_func(i)->mutable_attr(), visit);
    }
    visit(value);
  }
}

Edge::Edge(std::string_view input) : is_control(input.starts_with('^')) {
  if (is_control) input.remove_prefix(1);
  const size_t first = input.find(':');
  node = input.substr(0, first);
  if (first == std::string_view::npos) return;
  const size_t last = input.rfind(':');
  const std::string_view number = input.substr(last + 1);
  if (last != first) output_name = input.substr(first + 1, last - first - 1);
  const auto [end, error] = std::from_chars(number.data(), number.data() + number.size(), index);
  if (error == std::errc() && end == number.data() + number.size() && index >= 0) return;
  index = 0;
  output_name = input.substr(first + 1);
}

std::string edge_text(std::string_view node, int index) {
  return index == 0 ? std::string(node) : text("{}:{}", node, index);
}

}  // namespace engine::internal
