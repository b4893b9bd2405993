// Picks values anywhere in a message, and replaces each with an awkward one or with another from the same field.
#include "test/fuzz/mutate_message.h"

#include <cmath>
#include <cstring>
#include <random>
#include <vector>

#include "proto/tensor.pb.h"

namespace engine::test {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

struct Place {
  Message* message;
  const FieldDescriptor* field;
  int index;  // -1 unless the field is repeated.
};

void list_places(Message& message, std::vector<Place>& places) {
  const auto& reflection = *message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    const bool repeats = field->is_repeated();
    for (int i = repeats ? 0 : -1; i < (repeats ? reflection.FieldSize(message, field) : 0); ++i) {
      places.push_back({&message, field, i});
      if (field->cpp_type() != FieldDescriptor::CPPTYPE_MESSAGE) continue;
      list_places(repeats ? *reflection.MutableRepeatedMessage(&message, field, i)
                          : *reflection.MutableMessage(&message, field),
                  places);
    }
  }
}

class Mutator {
 public:
  explicit Mutator(uint32_t seed) : random_(seed) {}

  void mutate(Message& root) {
    do {
      places_.clear();
      list_places(root, places_);
      if (places_.empty()) return;
      // Most changes to names only break the graph's edges, so numbers and tensors get more turns.
      Place place = any(places_);
      for (int tries = 0; tries < 12 && !is_number_or_tensor(*place.field); ++tries) place = any(places_);
      mutate(place);
    } while (one_in(3));
  }

 private:
  static bool is_number_or_tensor(const FieldDescriptor& field) {
    return field.message_type() == proto::TensorProto::descriptor() || field.cpp_type() < FieldDescriptor::CPPTYPE_ENUM;
  }

  bool one_in(uint32_t count) { return random_() % count == 0; }

  template <class T>
  T any(const std::vector<T>& choices) {
    return choices[random_() % choices.size()];
  }

  int64_t integer() {
    if (!one_in(3)) return static_cast<int64_t>(random_() % 9) - 2;
    return any<int64_t>(
        {17, 100, -100, 1 << 16, 1 << 30, INT32_MAX, INT32_MIN, int64_t{1} << 32, INT64_MAX, INT64_MIN});
  }

  float real() { return any<float>({0, -1, 0.5F, 3, 1e-30F, 1e10F, -1e30F, INFINITY, -INFINITY, NAN}); }

  std::string text_like(const Place& place) {
    std::vector<Place> kin = places_;
    std::erase_if(kin, [&](const Place& other) { return other.field != place.field; });
    const auto [message, field, index] = any(kin);
    const auto& reflection = *message->GetReflection();
    return index < 0 ? reflection.GetString(*message, field) : reflection.GetRepeatedString(*message, field, index);
  }

  // Gives it another shape, or another element.
  void mutate(proto::TensorProto& tensor) {
    std::string& content = *tensor.mutable_tensor_content();
    const size_t width = tensor.dtype() == proto::DT_INT64 ? 8 : 4;
    if (content.size() >= width && !one_in(3)) {
      const int64_t whole = integer();
      const float fraction = real();
      const void* element = tensor.dtype() == proto::DT_FLOAT ? static_cast<const void*>(&fraction) : &whole;
      std::memcpy(&content[random_() % (content.size() / width) * width], element, width);
      return;
    }
    content.clear();  // What is left out is zero.
    auto& dims = *tensor.mutable_tensor_shape()->mutable_dim();
    if (!dims.empty() && one_in(4)) return dims.RemoveLast();
    (dims.empty() || one_in(4) ? *dims.Add() : dims[random_() % dims.size()]).set_size(random_() % 4);
  }

  void mutate(const Place& place) {
    const auto [message, field, index] = place;
    const auto& reflection = *message->GetReflection();
    if (one_in(10)) return index < 0 ? reflection.ClearField(message, field) : reflection.RemoveLast(message, field);
    const bool adds = index >= 0 && one_in(6);
#define SET(Kind, value)                                         \
  return index < 0 ? reflection.Set##Kind(message, field, value) \
         : adds    ? reflection.Add##Kind(message, field, value) \
                   : reflection.SetRepeated##Kind(message, field, index, value)
    switch (field->cpp_type()) {
      case FieldDescriptor::CPPTYPE_INT32: SET(Int32, static_cast<int32_t>(integer()));
      case FieldDescriptor::CPPTYPE_INT64: SET(Int64, integer());
      case FieldDescriptor::CPPTYPE_FLOAT: SET(Float, real());
      case FieldDescriptor::CPPTYPE_DOUBLE: SET(Double, real());
      case FieldDescriptor::CPPTYPE_BOOL: SET(Bool, one_in(2));
      case FieldDescriptor::CPPTYPE_ENUM: SET(EnumValue, static_cast<int>(random_() % 24));
      case FieldDescriptor::CPPTYPE_STRING: SET(String, text_like(place));
      default: break;
    }
#undef SET
    if (field->message_type() == proto::TensorProto::descriptor() && index < 0) {
      mutate(static_cast<proto::TensorProto&>(*reflection.MutableMessage(message, field)));
    }
  }

  std::mt19937 random_;
  std::vector<Place> places_;
};

}  // namespace

void mutate_message(Message& message, uint32_t seed) { Mutator(seed).mutate(message); }

}  // namespace engine::test
