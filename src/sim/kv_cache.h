#pragma once

#include <cstdint>
#include <list>
#include <memory_resource>
#include <optional>
#include <unordered_map>

#include "cost/memory.h"
#include "sim/sequence.h"

namespace tokenyard {

// The paged cache of one rank. As in vLLM, freed pages form one queue and are reused from its
// front, so a cached prefix lives until the pages freed before it have been taken. Only shared
// segments are tracked one by one; all other pages are just counted.
class KvCache {
 public:
  KvCache(const KvPool& pool, std::pmr::memory_resource* memory);

  int64_t free_pages() const { return free_pages_; }

  // Gives a sequence `pages` in all, sharing those of the cached part of its prefix, and returns
  // how many tokens that part has. If there is no room it changes nothing and returns nothing.
  std::optional<int32_t> admit(Sequence& sequence, int64_t pages);

  // Offers others the segments that the sequence has computed.
  void publish(Sequence& sequence);

  void take(int64_t pages);
  void give_back(int64_t pages);
  void release(Sequence& sequence, int64_t pages);

 private:
  // A segment that nobody uses, and the unshared pages just before it in the queue.
  struct Idle {
    uint64_t key;
    int64_t pages;
    int64_t gap;
  };
  struct Segment {
    int users = 0;
    std::pmr::list<Idle>::iterator place;  // While it has no users.
  };

  int32_t tokens_before(const Sequence& sequence, int segment) const;
  int64_t pages_before(const Sequence& sequence, int segment) const;
  int64_t pages_of(const Sequence& sequence, int segment) const;
  int64_t& gap_before(std::pmr::list<Idle>::iterator place);
  void pin(Segment& segment);

  KvPool pool_;
  int64_t free_pages_;
  int64_t last_gap_;  // Unshared pages after the last idle segment.
  std::pmr::list<Idle> idle_;
  std::pmr::unordered_map<uint64_t, Segment> segments_;
};

}  // namespace tokenyard
