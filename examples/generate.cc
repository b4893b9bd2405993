// Streams a Llama-style model's answer to a prompt, after fine-tuning it if asked. See docs/language-models.md.
#include <algorithm>
#include <chrono>
#include <iomanip>
#include <iostream>

#include "examples/generate_text.h"

using namespace engine;
using Clock = std::chrono::steady_clock;

// A long prompt goes through in parts, which bounds the memory of its activations.
constexpr size_t kPromptPart = 256;

bool is_end(const Config& config, int64_t id) { return std::ranges::count(config.end_tokens, id) > 0; }

// A base model may know ChatML's markers too, but only one that was tuned to chat ends its text with them.
std::vector<int64_t> encode_prompt(const data::Tokenizer& tokenizer, const Config& config, const GenerateFlags& flags) {
  const bool chats = !flags.raw && is_end(config, tokenizer.token_to_id("<|im_end|>").value_or(-1));
  if (!chats && !flags.system.empty()) {
    throw Error(ErrorCode::invalid_argument, "--system needs a model that chats in ChatML");
  }
  const auto turn = [](const std::string& role, const std::string& text) {
    return "<|im_start|>" + role + "\n" + text + "<|im_end|>\n";
  };
  const std::string system = flags.system.empty() ? "" : turn("system", flags.system);
  std::vector<int64_t> ids =
      tokenizer.encode(chats ? system + turn("user", *flags.prompt) + "<|im_start|>assistant\n" : *flags.prompt);
  if (ids.empty() || std::ssize(ids) >= config.positions) {
    throw Error(ErrorCode::invalid_argument, "the prompt has " + std::to_string(ids.size()) +
                                                 " tokens, but the model takes from 1 to " +
                                                 std::to_string(config.positions - 1));
  }
  return ids;
}

void show(const std::string& text) {
  if (!(std::cout << harmless(text) << std::flush)) throw Error(ErrorCode::unavailable, "cannot write the output");
}

void answer(const Llama& model, const Session& session, const data::Tokenizer& tokenizer,
            std::span<const int64_t> prompt, const GenerateFlags& flags) {
  const int64_t most = std::min(flags.tokens, model.config.positions - std::ssize(prompt));
  const Llama::Caches caches = model.make_caches(std::ssize(prompt) + most);
  std::vector<Operation> initializers;
  for (const nn::KeyValueCache& cache : caches) initializers.push_back(cache.initializer());
  session.run(group(initializers));

  const Value ids = placeholder(int64, {-1}, "ids");
  const Value logits = model.head(index(model.states(ids, caches), {Slice{-1}}));
  const Value drawn = nn::sample(logits, {flags.temperature, flags.top_k, flags.top_p, flags.seed});
  const Callable next = session.compile({.feeds = {ids}, .fetches = {drawn}});

  const Clock::time_point start = Clock::now();
  int64_t token = 0, count = 0;
  for (size_t done = 0; done < prompt.size(); done += kPromptPart) {
    token = next(prompt.subspan(done, std::min(kPromptPart, prompt.size() - done)))[0].item<int64_t>();
  }
  const std::chrono::duration<double> reading = Clock::now() - start;

  data::TextDecoder decoder(tokenizer);
  Clock::time_point second_token;  // Its step compiles the plan of all that follow.
  while (flags.ignore_end || !is_end(model.config, token)) {
    show(flags.ids ? (count > 0 ? " " : "") + std::to_string(token) : decoder.next(token));
    if (++count == 2) second_token = Clock::now();
    if (count == most) break;
    token = next(std::span(&token, 1))[0].item<int64_t>();
  }
  const std::chrono::duration<double> writing = Clock::now() - second_token;
  show(decoder.finish() + "\n");
  if (count == most) {
    std::cerr << "Stopped at " << (most == flags.tokens ? "--tokens " : "the model's last position, after ") << most
              << '\n';
  }
  if (!flags.speed) return;
  std::cerr << std::setprecision(4) << "prompt_tokens=" << prompt.size() << " prompt_seconds=" << reading.count()
            << " tokens=" << count;
  const int64_t timed = count - (count == most ? 2 : 1);  // An end token takes a step too.
  if (timed > 0) std::cerr << " tokens_per_second=" << static_cast<double>(timed) / writing.count();
  std::cerr << '\n';
}

int main(int argc, char** argv) {
  try {
    GenerateFlags flags = parse_generate_flags(argc, argv);
    const Session session({.threads = flags.threads, .device = flags.device, .dump_plans = flags.dump_plans});
    const Config config(flags.model);
    flags.context = std::min(flags.context, config.positions);
    // All the input is read first, so that no mistake in it shows only after the training.
    const data::Tokenizer tokenizer(flags.model);
    std::vector<int64_t> prompt, learned, measured;
    if (flags.prompt) prompt = encode_prompt(tokenizer, config, flags);
    if (!flags.tune.empty()) learned = read_ids(tokenizer, flags.tune);
    if (!flags.perplexity.empty()) measured = read_ids(tokenizer, flags.perplexity);

    Weights weights(flags);
    const Llama model(config, weights);
    weights.load(session);
    if (!learned.empty() && !fine_tune(model, weights, session, learned, flags)) return 130;
    if (!measured.empty()) {
      show("perplexity=" + std::to_string(perplexity(model, session, measured, flags.context)) +
           " tokens=" + std::to_string(measured.size() - 1) + "\n");
    }
    if (!prompt.empty()) answer(model, session, tokenizer, prompt, flags);
  } catch (const std::exception& error) {
    std::cerr << "generate: " << harmless(error.what()) << '\n';
    return 1;
  }
}
