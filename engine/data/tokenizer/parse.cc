// Reads tokenizer.json, the file of Hugging Face's `tokenizers` package.
#include <algorithm>
#include <nlohmann/json.hpp>

#include "engine/core/fail.h"
#include "engine/core/files.h"
#include "engine/core/names.h"
#include "engine/data/tokenizer/parts.h"

namespace engine::internal::tokenizer {
namespace {

using Json = nlohmann::json;
using Kind = TemplatePiece::Kind;

// Real files have three or four of each. These bound the work that a small file can ask for.
constexpr size_t kMostPreTokenizers = 16, kMostTemplatePieces = 1024;

// Null if it is absent. Nothing here copies a Json, which would recurse as deep as the file nests.
const Json& field(const Json& object, const std::string& name) {
  static const Json kNull;
  require(object.is_object(), "expected an object with '{}', not {}", name, object.type_name());
  const auto found = object.find(name);
  return found == object.end() ? kNull : *found;
}

const std::string& as_text(const Json& value, std::string_view name) {
  require(value.is_string(), "'{}' must be a string, not {}", name, value.type_name());
  return value.get_ref<const std::string&>();
}

Id as_id(const Json& value, std::string_view name) {
  if (value.is_number_unsigned() && value.get<uint64_t>() <= INT32_MAX) return value.get<Id>();
  fail("'{}' must have a whole number from 0 to {}", printable(name), INT32_MAX);
}

const Json& list(const Json& object, const std::string& name) {
  const Json& value = field(object, name);
  require(value.is_array(), "'{}' must be a list, not {}", name, value.type_name());
  return value;
}

std::string word(const Json& object, const std::string& name, const char* otherwise = nullptr) {
  const Json& value = field(object, name);
  return value.is_null() && otherwise ? otherwise : as_text(value, name);
}

Id number(const Json& object, const std::string& name, std::optional<Id> otherwise = {}) {
  const Json& value = field(object, name);
  return value.is_null() && otherwise ? *otherwise : as_id(value, name);
}

bool flag(const Json& object, const std::string& name, bool otherwise) {
  const Json& value = field(object, name);
  require(value.is_null() || value.is_boolean(), "'{}' must be true or false, not {}", name, value.type_name());
  return value.is_null() ? otherwise : value.get<bool>();
}

[[noreturn]] void refuse(std::string_view name, std::string_view supported) {
  fail(ErrorCode::unimplemented, "'{}' is not supported; the library has {}", printable(name), supported);
}

bool is_left(const Json& object) {
  const std::string direction = word(object, "direction", "Right");
  if (direction != "Left" && direction != "Right") refuse(direction, "Left and Right");
  return direction == "Left";
}

void spell(Parts& parts, Id id, Spelling spelling) {
  parts.spellings[id] = std::move(spelling);
  parts.vocabulary_size = std::max(parts.vocabulary_size, int64_t{id} + 1);
}

Id id_of(const Parts& parts, std::string_view token, std::string_view role) {
  const std::optional<Id> id = parts.vocabulary.find(token);
  if (!id) fail("'{}', {}, is not in the vocabulary", printable(token), role);
  return *id;
}

Bpe read_bpe(const Json& model, const Parts& parts) {
  for (const char* name : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    if (!word(model, name, "").empty()) refuse(name, "byte-level BPE");
  }
  if (flag(model, "byte_fallback", false)) refuse("byte_fallback", "byte-level BPE");
  if (const Json& dropout = field(model, "dropout"); !dropout.is_null() && dropout != 0.0)
    refuse("dropout", "plain BPE");
  Bpe bpe;
  if (!field(model, "unk_token").is_null()) bpe.unknown = id_of(parts, word(model, "unk_token"), "the unk_token");
  bpe.fuse_unknown = flag(model, "fuse_unk", false);
  bpe.ignore_merges = flag(model, "ignore_merges", false);
  uint32_t rank = 0;
  for (const Json& merge : list(model, "merges")) {
    std::string left, right;
    if (merge.is_array() && merge.size() == 2) {
      left = as_text(merge[0], "merges");
      right = as_text(merge[1], "merges");
    } else {
      const std::string& both = as_text(merge, "merges");
      if (both.starts_with("#version")) continue;
      if (std::ranges::count(both, ' ') != 1) fail("the merge '{}' is not two tokens", printable(both));
      left = both.substr(0, both.find(' '));
      right = both.substr(left.size() + 1);
    }
    const uint64_t pair = Bpe::pair(id_of(parts, left, "a part of a merge"), id_of(parts, right, "a part of a merge"));
    bpe.merges[pair] = {rank++, id_of(parts, left + right, "the result of a merge")};
  }
  return bpe;
}

void read_model(const Json& model, Parts& parts) {
  // Older files leave the type to be told from the fields.
  const Json& vocabulary = field(model, "vocab");
  const std::string type = word(model, "type",
                                model.contains("merges")                      ? "BPE"
                                : model.contains("continuing_subword_prefix") ? "WordPiece"
                                : vocabulary.is_array()                       ? "Unigram"
                                                                              : "WordLevel");
  if (type != "BPE" && type != "WordPiece") refuse(type, "WordPiece and BPE");
  require(vocabulary.is_object(), "'vocab' must be an object, not {}", vocabulary.type_name());
  for (const auto& [token, value] : vocabulary.get_ref<const Json::object_t&>()) {
    const Id id = as_id(value, token);
    parts.vocabulary.set(token, id);
    spell(parts, id, {token});
  }
  if (type == "BPE") {
    parts.model = read_bpe(model, parts);
  } else {
    parts.model =
        WordPiece{id_of(parts, word(model, "unk_token", "[UNK]"), "the unk_token"),
                  word(model, "continuing_subword_prefix", "##"), number(model, "max_input_chars_per_word", 100)};
  }
}

void read_normalizer(const Json& normalizer, Parts& parts) {
  const std::string type = word(normalizer, "type");
  if (type == "Sequence") {
    // Of one or none, so that the message names what is in it.
    const Json& steps = list(normalizer, "normalizers");
    for (const Json& step : steps) {
      if (word(step, "type") != "BertNormalizer") refuse(word(step, "type"), "BertNormalizer");
      read_normalizer(step, parts);
    }
    if (steps.size() > 1) refuse("Sequence", "one BertNormalizer");
    return;
  }
  if (type != "BertNormalizer") refuse(type, "BertNormalizer");
  const bool lowercase = flag(normalizer, "lowercase", true);
  parts.normalizer = {flag(normalizer, "clean_text", true), flag(normalizer, "handle_chinese_chars", true),
                      flag(normalizer, "strip_accents", lowercase), lowercase};
}

void read_added_tokens(const Json& tokens, Parts& parts) {
  require(tokens.is_array(), "expected a list, not {}", tokens.type_name());
  // The package numbers new tokens itself, in order after the vocabulary, whatever ids the file gives them.
  auto next = static_cast<Id>(parts.spellings.size());
  for (const Json& token : tokens) {
    const std::string content = word(token, "content");
    if (content.empty() || parts.added.find(content)) continue;
    const std::optional<Id> known = parts.vocabulary.find(content);
    const Id id = known ? *known : next++;
    const bool is_special = flag(token, "special", false), is_normalized = flag(token, "normalized", !is_special);
    const std::string pattern = is_normalized ? parts.normalizer(content) : content;
    parts.added.set(content, id);
    spell(parts, id, {pattern, is_special});
    (is_normalized ? parts.added_to_normalized_text : parts.added_to_raw_text)
        .add(pattern,
             {id, flag(token, "single_word", false), flag(token, "lstrip", false), flag(token, "rstrip", false)});
  }
}

void read_pre_tokenizers(const Json& first, Parts& parts) {
  std::vector<const Json*> waiting = {&first};
  for (bool has_bytes = false; !waiting.empty();) {
    const Json& step = *waiting.back();
    waiting.pop_back();
    const std::string type = word(step, "type");
    if (type == "Sequence") {
      const Json& steps = list(step, "pretokenizers");
      for (size_t i = steps.size(); i-- > 0;) waiting.push_back(&steps[i]);
    } else if (type == "BertPreTokenizer") {
      parts.pre_tokenizers.emplace_back(BertPreTokenizer{});
    } else if (type == "Digits") {
      parts.pre_tokenizers.emplace_back(Digits{flag(step, "individual_digits", false)});
    } else if (type == "ByteLevel") {
      require(!std::exchange(has_bytes, true), "ByteLevel comes twice");
      parts.pre_tokenizers.emplace_back(ByteLevel{flag(step, "add_prefix_space", true), flag(step, "use_regex", true)});
    } else {
      refuse(type, "BertPreTokenizer, ByteLevel, Digits and Sequence");
    }
  }
  require(parts.pre_tokenizers.size() <= kMostPreTokenizers, "there are more than {}", kMostPreTokenizers);
}

Template read_template(const Json& processor, const std::string& name) {
  Template pieces;
  for (const Json& piece : list(processor, name)) {
    if (const Json& sequence = field(piece, "Sequence"); !sequence.is_null()) {
      const std::string id = word(sequence, "id");
      require(id == "A" || (id == "B" && name == "pair"), "'{}' cannot have the sequence '{}'", name, printable(id));
      pieces.push_back({id == "A" ? Kind::first : Kind::second, number(sequence, "type_id", 0)});
    } else {
      const Json& token = field(piece, "SpecialToken");
      const Json& entry = field(field(processor, "special_tokens"), word(token, "id"));
      require(!entry.is_null(), "'special_tokens' lacks '{}'", printable(word(token, "id")));
      for (const Json& id : list(entry, "ids")) {
        pieces.push_back({Kind::special, number(token, "type_id", 0), as_id(id, "ids")});
      }
    }
    require(pieces.size() <= kMostTemplatePieces, "'{}' has more than {} pieces", name, kMostTemplatePieces);
  }
  return pieces;
}

void read_post_processor(const Json& processor, Parts& parts) {
  const std::string type = word(processor, "type");
  if (type == "TemplateProcessing") {
    parts.single = read_template(processor, "single");
    parts.pair = read_template(processor, "pair");
  } else if (type == "BertProcessing" || type == "RobertaProcessing") {
    const auto special = [&](const char* name, Id type_id) {
      const Json& token = list(processor, name);
      require(token.size() == 2, "'{}' must be a token and its id", name);
      return TemplatePiece{Kind::special, type_id, as_id(token[1], name)};
    };
    const TemplatePiece cls = special("cls", 0), sep = special("sep", 0);
    parts.single = {cls, {Kind::first}, sep};
    parts.pair = type == "BertProcessing" ? Template{cls, {Kind::first}, sep, {Kind::second, 1}, special("sep", 1)}
                                          : Template{cls, {Kind::first}, sep, sep, {Kind::second}, sep};
  } else if (type != "ByteLevel") {  // That one changes only offsets.
    refuse(type, "TemplateProcessing, BertProcessing, RobertaProcessing and ByteLevel");
  }
}

void read_decoder(const Json& decoder, Parts& parts) {
  const std::string type = word(decoder, "type");
  if (type == "WordPiece") {
    parts.decoder = {Decoder::Kind::word_piece, word(decoder, "prefix", "##"), flag(decoder, "cleanup", true)};
  } else if (type == "ByteLevel") {
    parts.decoder.kind = Decoder::Kind::byte_level;
  } else {
    refuse(type, "WordPiece and ByteLevel");
  }
}

void read_truncation(const Json& truncation, Parts& parts) {
  constexpr std::string_view kStrategies[] = {"LongestFirst", "OnlyFirst", "OnlySecond"};  // As in data::Truncation.
  const std::string name = word(truncation, "strategy", "LongestFirst");
  const auto* strategy = std::ranges::find(kStrategies, name);
  if (strategy == std::end(kStrategies)) refuse(name, "LongestFirst, OnlyFirst and OnlySecond");
  parts.file_options.truncation = static_cast<data::Truncation>(strategy - kStrategies);
  parts.file_options.max_length = number(truncation, "max_length");
  parts.file_options.truncate_left = is_left(truncation);
}

void read_padding(const Json& padding, Parts& parts) {
  const Json& strategy = field(padding, "strategy");
  if (!strategy.is_string()) {
    parts.file_options.pad_to = number(strategy, "Fixed");
  } else if (word(padding, "strategy") != "BatchLongest") {
    refuse(word(padding, "strategy"), "BatchLongest and Fixed");
  }
  parts.file_options.pad_to_multiple_of = std::max<Id>(number(padding, "pad_to_multiple_of", 1), 1);
  parts.file_options.pad_left = is_left(padding);
  parts.pad_id = number(padding, "pad_id", 0);
  parts.pad_type_id = number(padding, "pad_type_id", 0);
}

}  // namespace

Parts parse_tokenizer(std::string_view json) {
  Json file;
  try {
    file = Json::parse(json);
  } catch (const Json::exception& error) {
    const std::string_view message = error.what();
    fail(ErrorCode::data_loss, "this is not JSON: {}", printable(message.substr(message.find(' ') + 1, 200)));
  }
  require(file.is_object() && !field(file, "model").is_null(), "this is not a tokenizer.json: it has no 'model'");
  Parts parts;
  const auto read = [&](const char* name, void (*reader)(const Json&, Parts&)) {
    if (const Json& section = field(file, name); !section.is_null()) about(name, [&] { reader(section, parts); });
  };
  read("model", read_model);
  read("normalizer", read_normalizer);
  read("added_tokens", read_added_tokens);
  read("pre_tokenizer", read_pre_tokenizers);
  read("post_processor", read_post_processor);
  read("decoder", read_decoder);
  read("truncation", read_truncation);
  for (const char* pad : {"<pad>", "[PAD]"}) {
    parts.pad_id = parts.added.find(pad).value_or(parts.vocabulary.find(pad).value_or(parts.pad_id));
  }
  read("padding", read_padding);
  return parts;
}

}  // namespace engine::internal::tokenizer
