#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace tokenyard {

// Gives held requests that only some replicas may serve a bit for ty_request.group, one for each
// set of replicas.
class Groups {
 public:
  // `allowed` are sorted indices. Nothing if every bit is in use for another set.
  std::optional<uint64_t> acquire(std::span<const int> allowed);
  void release(uint64_t group);

  // What ty_replica.barred must be.
  uint64_t barred(int replica) const;

  // For a replica's index that goes to another.
  void remove(int replica);

 private:
  struct Group {
    std::vector<int> allowed;
    int members = 0;
  };

  std::array<Group, 64> groups_;
};

}  // namespace tokenyard
