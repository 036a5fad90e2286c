#include "sim/kv_cache.h"

#include "base/error.h"

namespace tokenyard {

KvCache::KvCache(const KvPool& pool, std::pmr::memory_resource* memory)
    : pool_(pool),
      free_pages_(pool.pages),
      last_gap_(pool.pages),
      idle_(memory),
      segments_(memory) {}

// Only whole blocks can be shared.
int32_t KvCache::tokens_before(const Sequence& sequence, int segment) const {
  return segment == 0 ? 0 : sequence.prefix[segment - 1].end_token & -pool_.block_size;
}

int64_t KvCache::pages_before(const Sequence& sequence, int segment) const {
  return int64_t{tokens_before(sequence, segment) / pool_.block_size} * pool_.full_pages;
}

int64_t KvCache::pages_of(const Sequence& sequence, int segment) const {
  return pages_before(sequence, segment + 1) - pages_before(sequence, segment);
}

int64_t& KvCache::gap_before(std::pmr::list<Idle>::iterator place) {
  return place == idle_.end() ? last_gap_ : place->gap;
}

std::optional<int32_t> KvCache::admit(Sequence& sequence, int64_t pages) {
  int matched = 0;
  int in_use = 0;  // Whoever uses a segment uses all those before it.
  for (const PrefixSegment& segment : sequence.prefix) {
    const auto found = segments_.find(segment.key);
    if (found == segments_.end()) break;
    ++matched;
    in_use += found->second.users > 0;
  }
  if (pages - pages_before(sequence, in_use) > free_pages_) return std::nullopt;
  for (int i = 0; i < matched; ++i) pin(segments_.at(sequence.prefix[i].key));
  take(pages - pages_before(sequence, matched));
  sequence.pinned = matched;
  return tokens_before(sequence, matched);
}

void KvCache::publish(Sequence& sequence) {
  for (int32_t& i = sequence.pinned;
       i < std::ssize(sequence.prefix) && sequence.prefix[i].end_token <= sequence.computed; ++i) {
    const auto [entry, added] = segments_.try_emplace(sequence.prefix[i].key, Segment{1});
    if (added) continue;
    // Another sequence got there first: share its copy.
    pin(entry->second);
    give_back(pages_of(sequence, i));
  }
}

void KvCache::pin(Segment& segment) {
  if (segment.users++ > 0) return;
  const Idle idle = *segment.place;
  gap_before(idle_.erase(segment.place)) += idle.gap;
  free_pages_ -= idle.pages;
}

void KvCache::take(int64_t pages) {
  TY_CHECK(pages <= free_pages_);
  free_pages_ -= pages;
  while (!idle_.empty() && idle_.front().gap < pages) {
    const Idle evicted = idle_.front();
    segments_.erase(evicted.key);
    gap_before(idle_.erase(idle_.begin())) += evicted.gap + evicted.pages;
  }
  gap_before(idle_.begin()) -= pages;
}

void KvCache::give_back(int64_t pages) {
  free_pages_ += pages;
  last_gap_ += pages;
}

// From the end backwards, so that a prefix outlives what follows it.
void KvCache::release(Sequence& sequence, int64_t pages) {
  give_back(pages - pages_before(sequence, sequence.pinned));
  while (sequence.pinned > 0) {
    const int i = --sequence.pinned;
    Segment& segment = segments_.at(sequence.prefix[i].key);
    if (--segment.users > 0) continue;
    segment.place =
        idle_.insert(idle_.end(), {sequence.prefix[i].key, pages_of(sequence, i), last_gap_});
    free_pages_ += segment.place->pages;
    last_gap_ = 0;
  }
}

}  // namespace tokenyard
