// Reading and copying the JSON files of a Transformers model.
#include "examples/generate_config.h"

#include <engine/error.h>

#include <fstream>
#include <nlohmann/json.hpp>

using engine::Error;
using engine::ErrorCode;
using Json = nlohmann::ordered_json;
namespace fs = std::filesystem;

namespace {

class Settings {
 public:
  explicit Settings(const fs::path& path) : path_(path) {
    const auto is_shallow = [&](int depth, Json::parse_event_t /*event*/, Json& /*value*/) {
      if (depth > 64) throw Error(ErrorCode::invalid_argument, path_ + " is nested too deeply");
      return true;
    };
    try {
      json = Json::parse(read_text(path), is_shallow);
    } catch (const Json::exception& error) {
      throw Error(ErrorCode::invalid_argument, path_ + " is not JSON: " + error.what());
    }
    if (!json.is_object()) throw Error(ErrorCode::invalid_argument, path_ + " must hold a JSON object");
  }

  // `key` may be a path such as "rope_parameters/rope_theta". Null counts as missing.
  Json get(const std::string& key, const Json& fallback = nullptr) const {
    const Json::json_pointer pointer("/" + key);
    return json.contains(pointer) && !json.at(pointer).is_null() ? json.at(pointer) : fallback;
  }

  void check(bool is_fine, const std::string& key, const std::string& complaint) const {
    if (is_fine) return;
    throw Error(ErrorCode::invalid_argument,
                path_ + ": " + key + " is " + get(key).dump(-1, ' ', true).substr(0, 200) + ", but " + complaint);
  }

  int64_t count(const std::string& key, const Json& fallback = nullptr) const {
    const Json value = get(key, fallback);
    check(value.is_number_integer() && value > 0 && value <= INT32_MAX, key, "must be a positive 32-bit integer");
    return value.get<int64_t>();
  }

  double number(const std::string& key, double fallback) const {
    const Json value = get(key, fallback);
    check(value.is_number() && value > 0, key, "must be a positive number");
    return value.get<double>();
  }

  void add_end_tokens(std::vector<int64_t>& tokens) const {
    const Json given = get("eos_token_id");
    for (const Json& token : given) {  // A single value is a range of itself.
      check(token.is_number_integer(), "eos_token_id", "must be an integer or a list of them");
      tokens.push_back(token.get<int64_t>());
    }
  }

  Json json;

 private:
  std::string path_;
};

// Each of these changes what the model computes unless it is missing or has this value.
const std::pair<const char*, Json> kFixed[] = {
    {"hidden_act", "silu"},           {"attention_bias", false},    {"mlp_bias", false},
    {"sliding_window", nullptr},      {"rope_scaling", nullptr},    {"rope_parameters/rope_type", "default"},
    {"rope_interleaved", false},      {"partial_rotary_factor", 1}, {"rope_parameters/partial_rotary_factor", 1},
    {"quantization_config", nullptr},
};

}  // namespace

Config::Config(const fs::path& folder) {
  const Settings settings(folder / "config.json");
  const Json type = settings.get("model_type");
  settings.check(type == "llama" || type == "mistral", "model_type", R"(only "llama" and "mistral" are supported)");
  for (const auto& [key, value] : kFixed) {
    settings.check(settings.get(key, value) == value, key, "only " + value.dump() + " is supported");
  }
  vocabulary = settings.count("vocab_size");
  width = settings.count("hidden_size");
  mlp_width = settings.count("intermediate_size");
  blocks = settings.count("num_hidden_layers");
  heads = settings.count("num_attention_heads");
  key_value_heads = settings.count("num_key_value_heads", heads);
  settings.check(heads % key_value_heads == 0, "num_key_value_heads", "must divide num_attention_heads");
  head_size = settings.count("head_dim", width / heads);
  positions = settings.count("max_position_embeddings", 2048);
  // Mistral's window is 4096 unless the file says null, and hides nothing within so many positions.
  if (type == "mistral" && !settings.json.contains("sliding_window")) positions = std::min<int64_t>(positions, 4096);
  epsilon = settings.number("rms_norm_eps", 1e-6);
  rotary_base = settings.number("rope_parameters/rope_theta", settings.number("rope_theta", 10000));
  const Json ties = settings.get("tie_word_embeddings", false);
  settings.check(ties.is_boolean(), "tie_word_embeddings", "must be true or false");
  ties_head = ties.get<bool>();
  settings.add_end_tokens(end_tokens);
  if (const fs::path more = folder / "generation_config.json"; fs::exists(more)) {
    Settings(more).add_end_tokens(end_tokens);
  }
}

void copy_model_files(const fs::path& from, const fs::path& to) {
  for (const char* name : {"tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "chat_template.jinja",
                           "generation_config.json"}) {
    if (fs::exists(from / name)) fs::copy_file(from / name, to / name);
  }
  Json config = Settings(from / "config.json").json;
  config["dtype"] = config["torch_dtype"] = "float32";
  if (!(std::ofstream(to / "config.json") << config.dump(2) << std::endl)) {
    throw Error(ErrorCode::unavailable, "cannot write " + (to / "config.json").string());
  }
}

std::string read_text(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file || fs::is_directory(path)) throw Error(ErrorCode::not_found, "cannot read the file " + path.string());
  std::string text;
  for (std::istreambuf_iterator<char> next(file), end; next != end; ++next) {
    if (*next == '\n' && text.ends_with('\r')) text.pop_back();
    text += *next;
  }
  return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text;
}

std::string harmless(const std::string& text) {
  std::string shown;
  for (const unsigned char byte : text) {
    const bool ends_c1_control = shown.ends_with('\xC2') && byte < 0xA0;
    if (ends_c1_control) shown.pop_back();
    if (ends_c1_control || byte == 0x7F || (byte < ' ' && byte != '\n' && byte != '\t')) {
      shown += "\uFFFD";
    } else {
      shown += static_cast<char>(byte);
    }
  }
  return shown;
}
