// Trains a character-level LSTM on a text file, and writes more text in its manner.
#include <engine/engine.h>
#include <utf8proc.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>

#include "cli/progress.h"
#include "examples/training_flags.h"

using namespace engine;

constexpr int64_t kWindow = 48, kBatch = 32, kUnits = 192, kStepsPerSave = 200;

// Calls `take` with each UTF-8 character. Control codes and stray bytes become spaces, so a sample is only ever text.
void for_each_character(std::string_view text, const std::function<void(std::string_view)>& take) {
  while (!text.empty()) {
    int32_t code = -1;
    const auto size = utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &code);
    const bool is_text = size > 0 && (utf8proc_category(code) != UTF8PROC_CATEGORY_CC || code == '\n' || code == '\t');
    if (code != '\r') take(is_text ? text.substr(0, size) : " ");
    text.remove_prefix(size > 0 ? size : 1);
  }
}

// A text as numbers, which count its characters in order of first appearance.
struct Corpus {
  explicit Corpus(const std::string& path) {
    std::ifstream file(path, std::ios::binary);
    if (!file || std::filesystem::is_directory(path)) throw Error(ErrorCode::not_found, "cannot read the file " + path);
    for_each_character(std::string(std::istreambuf_iterator<char>(file), {}), [&](std::string_view character) {
      const auto [entry, is_new] = id_of.emplace(character, alphabet.size());
      if (is_new) alphabet.emplace_back(character);
      ids.push_back(entry->second);
    });
    if (std::ssize(ids) <= kWindow) {
      throw Error(ErrorCode::invalid_argument, path + " must have over " + std::to_string(kWindow) + " characters");
    }
  }

  std::vector<int32_t> encode(const std::string& text) const {
    std::vector<int32_t> encoded;
    for_each_character(text, [&](std::string_view character) {
      const std::string key(character);
      if (!id_of.contains(key)) throw Error(ErrorCode::invalid_argument, "the text never uses '" + key + "'");
      encoded.push_back(id_of.at(key));
    });
    return encoded;
  }

  // Endless batches of windows that begin anywhere. Each has one more character, for the last prediction.
  data::Dataset windows(int64_t seed) const {
    const auto draw = [this](const data::Tensors& /*nothing*/, uint64_t random) -> data::Tensors {
      return {Tensor::wrap(&ids[random % (ids.size() - kWindow)], {kWindow + 1})};
    };
    return data::from_tensor_slices({Tensor(int32, {kBatch})}).map(draw, {.seed = seed}).batch(kBatch).repeat();
  }

  std::vector<std::string> alphabet;
  std::map<std::string, int32_t> id_of;
  std::vector<int32_t> ids;
};

struct Model {
  explicit Model(int64_t characters) : embedding(characters, 32), head(characters) {}

  // The logits of the next character at each place, and the LSTM's last state.
  layers::RecurrentOutputs predict(const Value& ids, const std::vector<Value>& state = {}) const {
    const layers::RecurrentOutputs outputs = lstm.run(embedding(ids), {.initial_state = state});
    return {head(outputs.output), outputs.state};
  }

  layers::Embedding embedding;
  layers::LSTM lstm{kUnits, {.return_sequences = true}};
  layers::Dense head;
};

void learn(const Model& model, const Session& session, const Corpus& corpus, const LanguageFlags& flags) {
  const Value windows = placeholder(int32, {kBatch, kWindow + 1}, "windows");
  const Value logits = model.predict(index(windows, {Slice{}, Slice{0, -1}})).output;
  const Value loss = losses::sparse_softmax_cross_entropy(index(windows, {Slice{}, Slice{1}}), logits);

  const Variable global_step = train::create_global_step();
  const train::Adam optimizer(0.005);
  std::vector<train::GradientAndVariable> pairs = optimizer.compute_gradients(loss);
  std::vector<Value> grads;
  for (const auto& pair : pairs) grads.push_back(pair.gradient);
  // A recurrent network's gradient now and then explodes.
  grads = clip_by_global_norm(grads, 1).values;
  for (size_t i = 0; i < pairs.size(); ++i) pairs[i].gradient = grads[i];
  const Operation descend = optimizer.apply_gradients(pairs, {.global_step = global_step});

  // Saved with the weights, whose rows mean nothing without it.
  const Variable alphabet = variable(corpus.alphabet, "alphabet");
  data::Iterator batches = corpus.windows(flags.seed).prefetch().iterator();
  const train::Saver saver({.objects = {{"batches", batches}}});
  session.run(global_variables_initializer());
  if (train::latest_checkpoint(flags.checkpoints)) saver.restore(session, flags.checkpoints);
  if (session.run(alphabet).to_vector<std::string>() != corpus.alphabet) {
    throw Error(ErrorCode::invalid_argument, "the checkpoints in " + flags.checkpoints + " are of another text");
  }

  const Callable train_step = session.compile({.feeds = {windows}, .fetches = {loss}, .targets = {descend}});
  auto step = session.run(global_step).item<int64_t>();
  Progress progress(flags.steps - step);
  for (bool done = step >= flags.steps; !done;) {
    const auto batch_loss = train_step.run(*batches.next())[0].item<double>();
    progress.advance("step " + std::to_string(++step), batch_loss);
    done = step == flags.steps || progress.interrupted();
    if (!flags.checkpoints.empty() && (done || step % kStepsPerSave == 0)) saver.save(session, flags.checkpoints);
  }
}

// Feeds the model the prompt, and from there on its own draws, one character at a time.
void sample(const Model& model, const Session& session, const Corpus& corpus, const std::vector<int32_t>& prompt,
            const LanguageFlags& flags) {
  const Value id = placeholder(int32, {}), h = placeholder(float32, {1, kUnits}), c = placeholder(float32, {1, kUnits});
  const auto [logits, state] = model.predict(reshape(id, {1, 1}), {h, c});
  const Value drawn = multinomial(squeeze(logits, {0}) / flags.temperature, 1);
  const Callable next = session.compile({.feeds = {id, h, c}, .fetches = {drawn, state[0], state[1]}});

  Tensor last_h(float32, {1, kUnits}), last_c = last_h;
  int32_t character = 0;
  for (size_t i = 0; i < prompt.size() + flags.length; ++i) {
    if (i < prompt.size()) character = prompt[i];
    std::cout << corpus.alphabet[character];
    const Results results = next(character, last_h, last_c);
    character = results[0].item<int32_t>();
    last_h = results[1];
    last_c = results[2];
  }
  if (!(std::cout << std::endl)) throw Error(ErrorCode::unavailable, "the sample could not be written");
}

int main(int argc, char** argv) {
  try {
    const LanguageFlags flags = parse_language_flags(argc, argv);
    const Session session({.device = flags.device});
    const Corpus corpus(flags.text);
    std::vector<int32_t> prompt = corpus.encode(flags.prompt);
    if (prompt.empty()) prompt = {corpus.ids[0]};
    set_random_seed(flags.seed);
    const Model model(std::ssize(corpus.alphabet));
    learn(model, session, corpus, flags);
    sample(model, session, corpus, prompt, flags);
  } catch (const std::exception& error) {
    std::cerr << "language_model: " << error.what() << '\n';
    return 1;
  }
}
