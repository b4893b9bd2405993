// A word to ids: WordPiece and byte-pair encoding.
#include <algorithm>
#include <queue>
#include <utility>

#include "engine/core/fail.h"
#include "engine/core/unicode.h"
#include "engine/data/tokenizer/parts.h"

namespace engine::internal::tokenizer {

void WordPiece::operator()(std::string_view word, const Trie& vocabulary, Ids& ids) const {
  const size_t start = ids.size();
  const auto starts_character = [](char byte) { return (byte & 0xC0) != 0x80; };
  if (std::ranges::count_if(word, starts_character) <= most_characters) {
    while (const auto piece = vocabulary.longest(word, ids.size() == start ? std::string_view() : prefix)) {
      ids.push_back(piece->id);
      word.remove_prefix(piece->size);
    }
  }
  if (word.empty()) return;
  ids.resize(start);
  ids.push_back(unknown);
}

// The symbols are a linked list and their pairs wait in a heap, so a word of n characters takes n log n steps. Looking
// for the best pair anew after each merge would take n².
void Bpe::operator()(std::string_view word, const Trie& vocabulary, Ids& ids) const {
  if (const std::optional<Id> whole = ignore_merges ? vocabulary.find(word) : std::nullopt)
    return ids.push_back(*whole);
  require(word.size() < INT32_MAX, "a word of {} bytes is too long", word.size());
  constexpr int32_t kNone = -1;
  struct Symbol {
    Id id;
    int32_t previous, next;  // One that was merged into its left neighbour has no next.
  };
  std::vector<Symbol> symbols;
  for (bool after_unknown = false; !word.empty();) {
    const std::optional<Id> id = vocabulary.find(take_character(word).bytes);
    const auto place = static_cast<int32_t>(symbols.size());
    if (id || (unknown && !(fuse_unknown && after_unknown)))
      symbols.push_back({id ? *id : *unknown, place - 1, place + 1});
    after_unknown = !id;
  }
  if (symbols.empty()) return;
  symbols.back().next = kNone;

  const auto merge_at = [&](int32_t left) -> const Merge* {
    if (left == kNone || symbols[left].next == kNone) return nullptr;
    const auto merge = merges.find(pair(symbols[left].id, symbols[symbols[left].next].id));
    return merge == merges.end() ? nullptr : &merge->second;
  };
  using Candidate = std::pair<uint32_t, int32_t>;  // The lowest rank goes first, and among equals the leftmost.
  std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
  const auto offer = [&](int32_t left) {
    if (const Merge* merge = merge_at(left)) candidates.emplace(merge->rank, left);
  };
  for (int32_t left = 0; left < std::ssize(symbols); ++left) offer(left);
  while (!candidates.empty()) {
    const auto [rank, left] = candidates.top();
    candidates.pop();
    const Merge* merge = merge_at(left);
    if (merge == nullptr || merge->rank != rank) continue;  // An earlier merge took one of the two.
    Symbol& symbol = symbols[left];
    symbol.id = merge->result;
    symbol.next = std::exchange(symbols[symbol.next].next, kNone);
    if (symbol.next != kNone) symbols[symbol.next].previous = left;
    offer(symbol.previous);
    offer(left);
  }
  for (int32_t at = 0; at != kNone; at = symbols[at].next) ids.push_back(symbols[at].id);
}

}  // namespace engine::internal::tokenizer
