// The stages of a tokenizer, in the order in which a text passes through them.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <variant>

#include "engine/data/tokenizer/trie.h"
#include "engine/tokenizer.h"

namespace engine::internal::tokenizer {

using Ids = std::vector<int64_t>;
using VisitText = std::function<void(std::string_view)>;

// Tokens that are cut out of the text before it is split into words.
class AddedTokens {
 public:
  struct Token {
    Id id;
    bool single_word;     // It does not match beside a letter or digit.
    bool lstrip, rstrip;  // It takes in the white space on that side.
  };

  void add(std::string_view content, const Token& token);
  // Appends the ids of the tokens in `text`, and visits what lies between them, all in order.
  void split(std::string_view text, Ids& ids, const VisitText& visit) const;

 private:
  Trie places_;  // In `tokens_`.
  std::vector<Token> tokens_;
};

// With nothing set it changes nothing.
struct BertNormalizer {
  bool clean_text = false, handle_chinese_chars = false, strip_accents = false, lowercase = false;

  std::string operator()(std::string_view text) const;
};

struct BertPreTokenizer {
  void operator()(std::string_view text, const VisitText& visit) const;
};

struct Digits {
  bool individual_digits;

  void operator()(std::string_view text, const VisitText& visit) const;
};

// Splits as GPT-2 does, and spells each byte of a word as one printable character.
struct ByteLevel {
  bool add_prefix_space, use_regex;

  void operator()(std::string_view text, const VisitText& visit) const;
  // The bytes that a token spells. An added token may have other characters, and then stands for itself.
  static std::string bytes_of(std::string_view token);
};

using PreTokenizer = std::variant<BertPreTokenizer, Digits, ByteLevel>;

struct WordPiece {
  Id unknown;
  std::string prefix;  // Of each piece but a word's first.
  int64_t most_characters;

  void operator()(std::string_view word, const Trie& vocabulary, Ids& ids) const;
};

struct Bpe {
  struct Merge {
    uint32_t rank;
    Id result;
  };

  std::unordered_map<uint64_t, Merge> merges;  // By `pair`.
  std::optional<Id> unknown;                   // Without it, a character that has no token is dropped.
  bool fuse_unknown = false;
  bool ignore_merges = false;  // A word that is a token is taken whole.

  static uint64_t pair(Id left, Id right) { return uint64_t{left} << 32 | right; }
  void operator()(std::string_view word, const Trie& vocabulary, Ids& ids) const;
};

// A part of a row: a special token, or one of the texts.
struct TemplatePiece {
  enum class Kind { first, second, special };

  Kind kind;
  Id type_id = 0;
  Id id = 0;
};
using Template = std::vector<TemplatePiece>;

struct Decoder {
  enum class Kind { spaces, word_piece, byte_level };

  Kind kind = Kind::spaces;
  std::string prefix;
  bool cleanup = false;
};

struct Spelling {
  std::string token;
  bool is_special = false;
};

struct Parts {
  AddedTokens added_to_raw_text;
  BertNormalizer normalizer;
  AddedTokens added_to_normalized_text;
  std::vector<PreTokenizer> pre_tokenizers;
  std::variant<Bpe, WordPiece> model;
  Template single = {{TemplatePiece::Kind::first}};
  Template pair = {{TemplatePiece::Kind::first}, {TemplatePiece::Kind::second, 1}};
  Decoder decoder;

  Trie vocabulary, added;  // The model sees only the first.
  std::unordered_map<int64_t, Spelling> spellings;
  int64_t vocabulary_size = 0;
  data::EncodeOptions file_options;
  Id pad_id = 0, pad_type_id = 0;
};

Parts parse_tokenizer(std::string_view json);

}  // namespace engine::internal::tokenizer
