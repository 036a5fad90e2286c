#pragma once

#include <map>
#include <tuple>

#include "astra/program.h"

namespace tokenyard::astra {

// Ranks that are evenly spaced.
struct Group {
  int first = 0;
  int stride = 1;
  int count = 1;

  bool operator<(const Group& other) const {
    return std::tie(first, stride, count) < std::tie(other.first, other.stride, other.count);
  }
};

inline int stage_of(int rank, const Training& training) {
  return rank / (training.tp * training.dp);
}

// Those that join `rank` in a step; the two ends, for a send or a receive.
Group group_of(const Step& step, int rank, const Training& training);

// Numbers groups as they are met. ASTRA-sim keeps 0 for itself.
class GroupNumbers {
 public:
  int number(const Group& group) {
    return numbers_.try_emplace(group, static_cast<int>(numbers_.size()) + 1).first->second;
  }
  const std::map<Group, int>& all() const { return numbers_; }

 private:
  std::map<Group, int> numbers_;
};

}  // namespace tokenyard::astra
