// Kernels that take strings apart into characters, and put them together.
#include "engine/codecs/encodings.h"
#include "kernels/cpu/each_element.h"

namespace engine::internal {
namespace {

struct ErrorPolicy {
  explicit ErrorPolicy(const KernelSetup& setup)
      : is_strict(setup.attr<std::string>("errors") == "strict"),
        ignores(setup.attr<std::string>("errors") == "ignore"),
        replacement(static_cast<int32_t>(setup.attr<int64_t>("replacement_char"))) {}

  bool is_strict, ignores;
  int32_t replacement;
};

class Decoder {
 public:
  explicit Decoder(const KernelSetup& setup)
      : errors_(setup),
        encoding_(encoding_named(setup.attr<std::string>("input_encoding"))),
        lowest_(setup.attr<bool>("replace_control_characters") ? ' ' : 0) {}

  // Visits each code point with the offset of its first byte.
  template <class Visit>
  void decode(std::string_view text, const Visit& visit) const {
    for (std::string_view rest = text; !rest.empty();) {
      const int64_t offset = std::ssize(text) - std::ssize(rest);
      const int32_t code = take_code_point(encoding_, rest);
      require(code >= 0 || !errors_.is_strict, "a string is malformed for its encoding, at byte {}", offset);
      if (code >= lowest_ || !errors_.ignores) visit(code >= lowest_ ? code : errors_.replacement, offset);
    }
  }

 private:
  ErrorPolicy errors_;
  Encoding encoding_;
  int32_t lowest_;
};

TensorKernel prepare_decode(KernelSetup& setup) {
  return [decoder = Decoder(setup), type = setup.output_type()](std::span<const Tensor> inputs,
                                                                std::span<Tensor> outputs) {
    std::vector<int64_t> splits = {0}, offsets;
    std::vector<int32_t> codes;
    for (const std::string& text : inputs[0].values<std::string>()) {
      decoder.decode(text, [&](int32_t code, int64_t offset) {
        codes.push_back(code);
        if (outputs.size() > 2) offsets.push_back(offset);
      });
      splits.push_back(std::ssize(codes));
    }
    outputs[0] = Tensor(splits).cast(type);
    outputs[1] = Tensor(codes);
    if (outputs.size() > 2) outputs[2] = Tensor(offsets);
  };
}

bool is_noncharacter(int32_t code) { return (code >= 0xfdd0 && code <= 0xfdef) || (code & 0xfffe) == 0xfffe; }

TensorKernel prepare_encode(KernelSetup& setup) {
  return [errors = ErrorPolicy(setup), encoding = encoding_named(setup.attr<std::string>("output_encoding"))](
             std::span<const Tensor> inputs, std::span<Tensor> outputs) {
    const std::span<const int32_t> codes = inputs[0].values<int32_t>();
    const std::vector<int64_t> splits = inputs[1].to_vector<int64_t>();
    require(splits[0] == 0 && splits.back() == std::ssize(codes) && std::ranges::is_sorted(splits),
            "the row splits do not fit {} code points", codes.size());
    outputs[0] = Tensor(DType::string, {std::ssize(splits) - 1});
    for (int64_t row = 0; row < outputs[0].size(); ++row) {
      for (int32_t code : codes.subspan(splits[row], splits[row + 1] - splits[row])) {
        const bool is_character = is_scalar_value(code) && !is_noncharacter(code);
        require(is_character || !errors.is_strict, "{} is not the code point of a character", code);
        if (!is_character && !errors.ignores) code = errors.replacement;
        if (is_scalar_value(code)) append_code_point(encoding, code, outputs[0].values<std::string>()[row]);
      }
    }
  };
}

TensorKernel prepare_transcode(KernelSetup& setup) {
  const Encoding encoding = encoding_named(setup.attr<std::string>("output_encoding"));
  return for_each_element<std::string>([decoder = Decoder(setup), encoding](const std::string& text) {
    std::string bytes;
    decoder.decode(text, [&](int32_t code, int64_t) { append_code_point(encoding, code, bytes); });
    return bytes;
  });
}

// A negative position counts from the end, and a negative length takes the rest.
std::string substring(const std::string& text, int64_t position, int64_t length, bool in_bytes) {
  std::vector<int64_t> starts;
  for (int64_t i = 0; !in_bytes && i <= std::ssize(text); ++i) {
    if (i == 0 || (text[i] & 0xc0) != 0x80) starts.push_back(i);
  }
  const int64_t count = in_bytes ? std::ssize(text) : std::ssize(starts) - 1;
  require(position >= -count && position <= count, "the position {} is outside a string of length {}", position, count);
  const int64_t first = position < 0 ? position + count : position;
  const int64_t last = length < 0 ? count : first + std::min(length, count - first);
  return in_bytes ? text.substr(first, last - first) : text.substr(starts[first], starts[last] - starts[first]);
}

// The element of `operand` that broadcasting puts at `index` of `shape`.
int64_t source_index(int64_t index, const Shape& shape, const Shape& operand) {
  int64_t source = 0, stride = 1;
  for (int axis = -1; axis >= -operand.rank(); --axis) {
    source += index % shape[axis] % operand[axis] * stride;
    stride *= operand[axis];
    index /= shape[axis];
  }
  return source;
}

TensorKernel prepare_substring(KernelSetup& setup) {
  return [in_bytes = setup.attr<std::string>("unit") == "BYTE", shape = setup.output_shape()](
             std::span<const Tensor> inputs, std::span<Tensor> outputs) {
    const std::vector<int64_t> positions = inputs[1].to_vector<int64_t>(), lengths = inputs[2].to_vector<int64_t>();
    outputs[0] = Tensor(DType::string, shape);
    for (int64_t i = 0; i < outputs[0].size(); ++i) {
      const std::string& text = inputs[0].values<std::string>()[source_index(i, shape, inputs[0].shape())];
      const int64_t part = source_index(i, shape, inputs[1].shape());
      outputs[0].values<std::string>()[i] = substring(text, positions[part], lengths[part], in_bytes);
    }
  };
}

}  // namespace

void register_character_kernels(KernelTable& table) {
  table.add({.op = "UnicodeDecode", .prepare_tensors = prepare_decode});
  table.add({.op = "UnicodeDecodeWithOffsets", .prepare_tensors = prepare_decode});
  table.add({.op = "UnicodeEncode", .prepare_tensors = prepare_encode});
  table.add({.op = "UnicodeTranscode", .prepare_tensors = prepare_transcode});
  table.add({.op = "Substr", .prepare_tensors = prepare_substring});
}

}  // namespace engine::internal
