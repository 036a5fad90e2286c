#pragma once

#include <cstdint>
#include <list>
#include <memory_resource>
#include <span>
#include <unordered_map>

#include "workload/request.h"

namespace tokenyard {

// A router's guess at what one replica has cached: the prompts that it sent there, each forgotten
// once a cache's worth of new tokens has followed it.
class PrefixIndex {
 public:
  PrefixIndex(uint64_t capacity_tokens, std::pmr::memory_resource* memory);

  int32_t matched_tokens(std::span<const PrefixSegment> prefix) const;
  void add(std::span<const PrefixSegment> prefix, int32_t prompt_tokens);
  void clear();
  void set_capacity(uint64_t tokens) { capacity_tokens_ = tokens; }

 private:
  struct Entry {
    uint64_t key;
    uint64_t used_at;  // On the clock below.
  };

  uint64_t capacity_tokens_;
  uint64_t new_tokens_ = 0;
  std::pmr::list<Entry> by_age_;
  std::pmr::unordered_map<uint64_t, std::pmr::list<Entry>::iterator> by_key_;
};

}  // namespace tokenyard
