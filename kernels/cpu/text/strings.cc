// Kernels that join, measure and decode strings.
#include <bit>
#include <charconv>
#include <cstring>

#include "engine/core/names.h"
#include "engine/core/shape_math.h"
#include "kernels/cpu/each_element.h"
#include "kernels/cpu/text/fingerprint.h"

namespace engine::internal {
namespace {

std::string_view stripped(std::string_view word) {
  constexpr std::string_view kSpace = " \t\n\v\f\r";
  word.remove_prefix(std::min(word.find_first_not_of(kSpace), word.size()));
  return word.substr(0, word.find_last_not_of(kSpace) + 1);
}

TensorKernel prepare_join(KernelSetup& setup) {
  return [separator = setup.attr<std::string>("separator"), shape = setup.output_shape()](
             std::span<const Tensor> inputs, std::span<Tensor> outputs) {
    Tensor joined(DType::string, shape);
    for (int64_t i = 0; i < joined.size(); ++i) {
      for (const Tensor& input : inputs) {
        if (&input != inputs.data()) joined.values<std::string>()[i] += separator;
        joined.values<std::string>()[i] += input.values<std::string>()[input.rank() == 0 ? 0 : i];
      }
    }
    outputs[0] = joined;
  };
}

// As in TensorFlow, characters are counted by their first bytes, even in text that is not valid UTF-8.
TensorKernel prepare_length(KernelSetup& setup) {
  return for_each_element<std::string>([in_bytes = setup.attr<std::string>("unit") == "BYTE"](const std::string& word) {
    return static_cast<int32_t>(std::ranges::count_if(word, [&](char c) { return in_bytes || (c & 0xc0) != 0x80; }));
  });
}

TensorKernel prepare_strip(KernelSetup& /*setup*/) {
  return for_each_element<std::string>([](const std::string& word) { return std::string(stripped(word)); });
}

TensorKernel prepare_to_number(KernelSetup& setup) {
  return dispatch<float, double, int32_t, int64_t>(setup.output_type(), []<class T>(T) {
    return for_each_element<std::string>([](const std::string& word) {
      std::string_view digits = stripped(word);
      if (digits.starts_with('+')) digits.remove_prefix(1);
      T number = 0;
      const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
      if (error == std::errc() && end == digits.data() + digits.size()) return number;
      fail("'{}' is not a number of the type {}", printable(word.substr(0, 40)), dtype_of<T>);
    });
  });
}

TensorKernel prepare_base64(KernelSetup& /*setup*/) {
  return for_each_element<std::string>([](const std::string& encoded) {
    constexpr std::string_view kDigits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
    std::string bytes;
    uint32_t bits = 0, held = 0;
    for (const char c : std::string_view(encoded).substr(0, encoded.find_last_not_of('=') + 1)) {
      const size_t digit = kDigits.find(c);
      require(digit != std::string_view::npos, "the text is not web-safe base64, which has - and _ for + and /");
      bits = bits << 6 | static_cast<uint32_t>(digit);
      if ((held += 6) >= 8) bytes += static_cast<char>(bits >> (held -= 8));
    }
    require(held < 6, "the base64 text is cut short");
    return bytes;
  });
}

TensorKernel prepare_raw(KernelSetup& setup) {
  return [type = setup.output_type(), is_little = setup.attr<bool>("little_endian")](std::span<const Tensor> inputs,
                                                                                     std::span<Tensor> outputs) {
    const std::span<const std::string> rows = inputs[0].values<std::string>();
    const size_t length = rows.empty() ? 0 : rows[0].size(), width = size_of(type);
    require(length % width == 0, "{} bytes are not a whole number of {}", length, type);
    Shape shape = inputs[0].shape();
    shape.push_back(static_cast<int64_t>(length / width));
    outputs[0] = Tensor::uninitialized(type, shape);
    char* next = static_cast<char*>(outputs[0].data());
    for (const std::string& row : rows) {
      require(row.size() == length, "the strings must be equally long, but have {} and {} bytes", length, row.size());
      for (size_t i = 0; i < length; ++i) *next++ = row[is_little ? i : i ^ (width - 1)];
    }
  };
}

// SipHash-2-4 (Aumasson and Bernstein, 2012).
uint64_t sip_hash(uint64_t key0, uint64_t key1, std::string_view bytes) {
  uint64_t a = key0 ^ 0x736f6d6570736575, b = key1 ^ 0x646f72616e646f6d;
  uint64_t c = key0 ^ 0x6c7967656e657261, d = key1 ^ 0x7465646279746573;
  const auto mix = [](uint64_t& sum, uint64_t& turned, int places) {
    sum += turned;
    turned = std::rotl(turned, places) ^ sum;
  };
  const auto rounds = [&](int count) {
    for (int i = 0; i < count; ++i) {
      mix(a, b, 13), mix(c, d, 16), a = std::rotl(a, 32);
      mix(a, d, 21), mix(c, b, 17), c = std::rotl(c, 32);
    }
  };
  for (size_t at = 0; at <= bytes.size(); at += 8) {
    const size_t count = std::min<size_t>(bytes.size() - at, 8);
    uint64_t word = count < 8 ? bytes.size() << 56 : 0;
    std::memcpy(&word, bytes.data() + at, count);
    d ^= word;
    rounds(2);
    a ^= word;
  }
  c ^= 0xff;
  rounds(4);
  return a ^ b ^ c ^ d;
}

TensorKernel prepare_keyed_hash(KernelSetup& setup) {
  return for_each_element<std::string>([key = setup.attr<std::vector<int64_t>>("key"),
                                        buckets = setup.attr<int64_t>("num_buckets")](const std::string& word) {
    return static_cast<int64_t>(sip_hash(key[0], key[1], word) % buckets);
  });
}

// TensorFlow's FingerprintCat64.
uint64_t chain(uint64_t first, uint64_t second) {
  constexpr uint64_t kOdd = 0xc6a4a7935bd1e995;
  const auto fold = [](uint64_t bits) { return bits ^ bits >> 47; };
  return fold(fold((first ^ kOdd ^ fold(second * kOdd) * kOdd) * kOdd) * kOdd);
}

// Each row gives a hash for every way to take one element from each input.
TensorKernel prepare_cross(KernelSetup& setup) {
  const int64_t given = setup.attr<int64_t>("num_buckets");
  return [buckets = given > 0 ? given : INT64_MAX, key = setup.attr<int64_t>("hash_key")](
             std::span<const Tensor> inputs, std::span<Tensor> outputs) {
    int64_t ways = 1;
    for (const Tensor& input : inputs) ways = multiply_dims(ways, input.shape()[1]);
    const int64_t rows = inputs[0].shape()[0], count = multiply_dims(rows, ways);
    outputs[0] = Tensor::uninitialized(int64, {count, 2});
    outputs[1] = Tensor::uninitialized(int64, {count});
    outputs[2] = Tensor{rows, ways};
    for (int64_t i = 0; i < count; ++i) {
      uint64_t hash = key;
      int64_t stride = ways;
      for (const Tensor& input : inputs) {
        const int64_t width = input.shape()[1], place = i / ways * width + i / (stride /= width) % width;
        hash = chain(hash, input.dtype() == int64 ? input.values<int64_t>()[place]
                                                  : fingerprint(input.values<std::string>()[place]));
      }
      outputs[0].values<int64_t>()[2 * i] = i / ways;
      outputs[0].values<int64_t>()[2 * i + 1] = i % ways;
      outputs[1].values<int64_t>()[i] = static_cast<int64_t>(hash % buckets);
    }
  };
}

TensorKernel prepare_ngrams(KernelSetup& setup) {
  return [separator = setup.attr<std::string>("separator"), widths = setup.attr<std::vector<int64_t>>("ngram_widths"),
          keeps_short = setup.attr<bool>("preserve_short_sequences")](std::span<const Tensor> inputs,
                                                                      std::span<Tensor> outputs) {
    const std::span<const std::string> words = inputs[0].values<std::string>();
    const std::vector<int64_t> splits = inputs[1].to_vector<int64_t>();
    require(splits.empty() || (splits[0] == 0 && splits.back() == std::ssize(words) && std::ranges::is_sorted(splits)),
            "the row splits do not fit {} words", words.size());
    std::vector<std::string> grams;
    const auto add = [&](int64_t first, int64_t width) {
      std::string& gram = grams.emplace_back(words[first]);
      for (int64_t i = 1; i < width; ++i) gram += separator + words[first + i];
    };
    std::vector<int64_t> ends(splits.size());
    for (size_t row = 1; row < splits.size(); ++row) {
      const int64_t first = splits[row - 1], length = splits[row] - first;
      for (const int64_t width : widths) {
        for (int64_t i = 0; i <= length - width; ++i) add(first + i, width);
      }
      if (keeps_short && length > 0 && std::ssize(grams) == ends[row - 1]) add(first, length);
      ends[row] = std::ssize(grams);
    }
    outputs[0] = Tensor(grams);
    outputs[1] = Tensor(ends).cast(inputs[1].dtype());
  };
}

}  // namespace

void register_string_kernels(KernelTable& table) {
  table.add({.op = "StringJoin", .prepare_tensors = prepare_join});
  table.add({.op = "StringLength", .prepare_tensors = prepare_length});
  table.add({.op = "StringStrip", .prepare_tensors = prepare_strip});
  table.add({.op = "StringToNumber", .prepare_tensors = prepare_to_number});
  table.add({.op = "DecodeBase64", .prepare_tensors = prepare_base64});
  table.add({.op = "DecodeRaw", .prepare_tensors = prepare_raw});
  table.add({.op = "StringToHashBucketStrong", .prepare_tensors = prepare_keyed_hash});
  table.add({.op = "SparseCross", .prepare_tensors = prepare_cross});
  table.add({.op = "StringNGrams", .prepare_tensors = prepare_ngrams});
}

}  // namespace engine::internal
