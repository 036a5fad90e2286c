#include "policy/groups.h"

#include <algorithm>
#include <bit>

namespace tokenyard {

std::optional<uint64_t> Groups::acquire(std::span<const int> allowed) {
  auto* group = std::ranges::find_if(groups_, [&](const Group& other) {
    return other.members > 0 && std::ranges::equal(other.allowed, allowed);
  });
  if (group == groups_.end()) group = std::ranges::find(groups_, 0, &Group::members);
  if (group == groups_.end()) return std::nullopt;
  if (group->members++ == 0) group->allowed.assign(allowed.begin(), allowed.end());
  return uint64_t{1} << (group - groups_.begin());
}

void Groups::release(uint64_t group) { --groups_[std::countr_zero(group)].members; }

uint64_t Groups::barred(int replica) const {
  uint64_t bits = 0;
  for (size_t i = 0; i < groups_.size(); ++i) {
    if (groups_[i].members > 0 && !std::ranges::binary_search(groups_[i].allowed, replica))
      bits |= uint64_t{1} << i;
  }
  return bits;
}

void Groups::remove(int replica) {
  for (Group& group : groups_) std::erase(group.allowed, replica);
}

}  // namespace tokenyard
