#include "policy/prefix_index.h"

#include <algorithm>

namespace tokenyard {

PrefixIndex::PrefixIndex(uint64_t capacity_tokens, std::pmr::memory_resource* memory)
    : capacity_tokens_(capacity_tokens), by_age_(memory), by_key_(memory) {}

// A segment is never forgotten before those after it, so the known ones come first.
int32_t PrefixIndex::matched_tokens(std::span<const PrefixSegment> prefix) const {
  const auto unknown = std::ranges::partition_point(
      prefix, [&](const PrefixSegment& segment) { return by_key_.contains(segment.key); });
  return unknown == prefix.begin() ? 0 : std::prev(unknown)->end_token;
}

void PrefixIndex::add(std::span<const PrefixSegment> prefix, int32_t prompt_tokens) {
  new_tokens_ += prompt_tokens - matched_tokens(prefix);
  for (const PrefixSegment& segment : prefix) {
    const auto [entry, added] = by_key_.try_emplace(segment.key);
    if (!added) by_age_.erase(entry->second);
    entry->second = by_age_.insert(by_age_.end(), {segment.key, new_tokens_});
  }
  while (!by_age_.empty() && new_tokens_ - by_age_.front().used_at > capacity_tokens_) {
    by_key_.erase(by_age_.front().key);
    by_age_.pop_front();
  }
}

void PrefixIndex::clear() {
  by_key_.clear();
  by_age_.clear();
}

}  // namespace tokenyard
