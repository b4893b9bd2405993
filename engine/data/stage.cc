// What all stages of a pipeline share: messages, positions, stopping, rewriting and hashing.
#include "engine/data/stage.h"

namespace engine::internal::pipeline {
namespace {

void check_not_stopped() {
  if (stop_token_of_thread().stop_requested()) fail(ErrorCode::cancelled, "the iterator was closed");
}

}  // namespace

std::string prefix_for(std::span<const Origin> origins) {
  std::string prefix;
  for (const Origin& origin : origins) {
    prefix += text("{}{}, {}{} {}", prefix.empty() ? "" : " and ", origin.file,
                   origin.begins_batch ? "the batch that begins with " : "", origin.unit, origin.number);
  }
  return prefix.empty() ? prefix : prefix + ": ";
}

void rethrow_from(std::span<const Origin> origins) {
  try {
    throw;
  } catch (const Error& error) {
    throw Error(error.code(), prefix_for(origins) + error.cause(), error.site());
  }
}

int64_t Start::take(int64_t most) {
  if (!rest_) return 0;
  require_fit(!rest_->empty() && rest_->front() >= 0 && rest_->front() <= most);
  return std::exchange(*rest_, rest_->subspan(1)).front();
}

void require_fit(bool fits) {
  if (!fits) fail(ErrorCode::failed_precondition, "the saved position does not fit the data, which has changed since");
}

bool Cursor::next(Item& item) {
  check_not_stopped();
  return read(item);
}

bool Cursor::discard() {
  check_not_stopped();
  return pass();
}

bool Cursor::pass() {
  Item unused;
  return read(unused);
}

std::stop_token& stop_token_of_thread() {
  thread_local std::stop_token token;
  return token;
}

StagePointer select_before_shuffling(const StagePointer& stage, std::string_view step, const Rewrite& select) {
  if (!stage->lineage.reshuffles) return select(stage);
  StagePointer part =
      stage->with_inputs([&](const StagePointer& input) { return select_before_shuffling(input, step, select); });
  require(part != nullptr,
          "{0} cannot keep its parts apart, since a take after a shuffle gives other elements in each epoch; put {0} "
          "before take, or shuffle with .reshuffle_each_iteration = false",
          step);
  return part;
}

// This and random_number are SplitMix64. The standard library's distributions differ between implementations.
uint64_t scramble(uint64_t number) {
  number = (number ^ number >> 30) * 0xbf58476d1ce4e5b9;
  number = (number ^ number >> 27) * 0x94d049bb133111eb;
  return number ^ number >> 31;
}

uint64_t random_number(uint64_t key, uint64_t index) { return scramble(key + (index + 1) * 0x9e3779b97f4a7c15); }

uint64_t hash_of(std::string_view label, std::initializer_list<uint64_t> numbers) {
  uint64_t hash = 0;
  for (const char letter : label) hash = random_number(hash, static_cast<uint8_t>(letter));
  for (const uint64_t number : numbers) hash = random_number(hash, number);
  return hash;
}

}  // namespace engine::internal::pipeline
