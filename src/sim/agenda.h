#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "base/units.h"

namespace tokenyard {

// The next wake time of each of a fixed set of actors, as a tournament tree. Of actors that are due
// together, the lowest number goes first.
class Agenda {
 public:
  struct Entry {
    Nanos time_ns = kNever;
    int actor = 0;
  };

  explicit Agenda(int actors) : leaves_(std::bit_ceil<size_t>(actors)), tree_(2 * leaves_) {}

  const Entry& next() const { return tree_[1]; }

  void set(int actor, Nanos time_ns) {
    size_t node = leaves_ + actor;
    if (tree_[node].time_ns == time_ns) return;
    Entry winner{time_ns, actor};
    for (; node > 1; node /= 2) {
      tree_[node] = winner;
      // Who wins is unpredictable, so this is arithmetic and not a branch. The left takes a tie.
      const Entry rival = tree_[node ^ 1];
      const Nanos loses = -Nanos{rival.time_ns - static_cast<Nanos>(node & 1) < winner.time_ns};
      winner.time_ns ^= (winner.time_ns ^ rival.time_ns) & loses;
      winner.actor ^= (winner.actor ^ rival.actor) & static_cast<int>(loses);
    }
    tree_[1] = winner;
  }

 private:
  size_t leaves_;
  std::vector<Entry> tree_;
};

}  // namespace tokenyard
