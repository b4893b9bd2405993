// What a model's folder says about it, besides its weights.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

struct Config {
  // Reads config.json and any generation_config.json. A setting that the model here lacks is refused by name.
  explicit Config(const std::filesystem::path& folder);

  int64_t vocabulary, width, mlp_width, blocks, heads, key_value_heads, head_size;
  int64_t positions;  // The most that the model was made for.
  double epsilon, rotary_base;
  bool ties_head;
  std::vector<int64_t> end_tokens;
};

// Copies the settings and the tokenizer to another folder, for weights that Transformers is to load as float32.
void copy_model_files(const std::filesystem::path& from, const std::filesystem::path& to);

// A whole file, without a byte order mark, and with LF for CRLF.
std::string read_text(const std::filesystem::path& path);

// `text` with U+FFFD for the control characters but line feeds and tabs, so that it cannot command a terminal.
std::string harmless(const std::string& text);
