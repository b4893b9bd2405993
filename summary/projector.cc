// Vectors and labels as tab-separated files, and the list that names them.
#include "summary/projector.h"

#include <cmath>
#include <fstream>
#include <iterator>

#include "engine/core/files.h"
#include "engine/core/types.h"
#include "engine/core/unicode.h"
#include "summary/console.h"

namespace engine::internal {
namespace {

// The projector skips a line that JavaScript's trim() leaves empty, which would shift the later labels onto other
// vectors. So would a character at which a reader starts a new line.
std::string label_cell(std::string_view label) {
  const std::string line = one_line(label);
  std::string cell;
  bool is_blank = true;
  for (std::string_view rest = line; !rest.empty();) {
    const auto [code, bytes] = take_character(rest);
    is_blank = is_blank && (is_separator(code) || code == 0xfeff || code == 0x180e);
    cell += code == 0x2028 || code == 0x2029 ? text("\\u{:04x}", code) : std::string(bytes);
  }
  return is_blank ? "(blank)" : cell;
}

template <class Cell>
std::string table(int64_t cells, int64_t columns, const Cell& cell) {
  std::string lines;
  for (int64_t i = 0; i < cells; ++i) lines.append(cell(i)).push_back((i + 1) % columns == 0 ? '\n' : '\t');
  return lines;
}

std::string label_table(const summary::EmbeddingOptions& options, int64_t count) {
  const Tensor& labels = options.labels;
  if (!labels.has_value()) return table(count, 1, [](int64_t i) { return std::to_string(i); });
  require((labels.rank() == 1 || labels.rank() == 2) && labels.shape()[0] == count && labels.size() > 0,
          "there are {} vectors, and their labels have the shape {}", count, labels.shape());
  const int64_t columns = labels.size() / count;
  require(std::ssize(options.columns) == columns || (columns == 1 && options.columns.empty()),
          "the labels have {} columns, and there are {} names for them", columns, options.columns.size());
  const std::string header =
      columns == 1 ? "" : table(columns, columns, [&](int64_t i) { return label_cell(options.columns[i]); });
  return header + table(labels.size(), columns, [&](int64_t i) {
           if (labels.dtype() == DType::string) return label_cell(labels.values<std::string>()[i]);
           const char* element = static_cast<const char*>(labels.data()) + i * size_of(labels.dtype());
           return to_string(Tensor::wrap(labels.dtype(), {}, element));
         });
}

}  // namespace

Embedding make_embedding(std::string_view name, const Tensor& vectors, const summary::EmbeddingOptions& options) {
  require(!name.empty(), "an embedding needs a name");
  require(vectors.rank() == 2 && vectors.size() > 0 && kNumbers.contains(vectors.dtype()),
          "the embedding '{}' must be a matrix with a row for each vector, not a {} tensor of shape {}", name,
          vectors.dtype(), vectors.shape());
  const std::vector<float> numbers = vectors.to_vector<float>();
  const int64_t dimensions = vectors.shape()[1];
  const auto number = [&](int64_t i) {
    require(std::isfinite(numbers[i]), "vector {} of the embedding '{}' holds {}", i / dimensions, name, numbers[i]);
    return text("{}", numbers[i]);
  };
  return {one_line(name), table(vectors.size(), dimensions, number), label_table(options, vectors.shape()[0])};
}

void save_embedding(const Embedding& embedding, const std::string& folder) {
  const std::string config_path = folder + "/projector_config.pbtxt";
  std::ifstream old_config(config_path, std::ios::binary);
  const std::string config(std::istreambuf_iterator<char>(old_config), {});
  std::string start = "embeddings { tensor_name: \"";
  for (const char letter : embedding.name) start.append(letter == '"' || letter == '\\' ? "\\" : "").push_back(letter);
  start += "\" ";
  // Files are named by where their entry starts in the list, since the embedding's own name may be any text.
  const size_t found = config.find(start), position = found != config.npos ? found : config.size();
  const std::string vectors = text("embedding_{}_vectors.tsv", position);
  const std::string labels = text("embedding_{}_labels.tsv", position);
  write_bytes(folder + "/" + vectors, {embedding.vectors});
  write_bytes(folder + "/" + labels, {embedding.labels});
  if (found != config.npos) return;
  write_bytes(config_path,
              {text("{}{}tensor_path: \"{}\" metadata_path: \"{}\" }}\n", config, start, vectors, labels)});
}

}  // namespace engine::internal
