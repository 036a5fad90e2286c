#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <unordered_map>

namespace tokenyard::gateway {

// The Responses API keeps a conversation in the server that answered. This remembers which that
// was, and for whom, for the latest responses.
class ResponseOwners {
 public:
  static constexpr size_t kMaxResponses = 100'000;

  struct Owner {
    std::string backend;
    uint64_t tenant = 0;
  };

  void add(const std::string& id, const Owner& owner) {
    if (!owners_.try_emplace(id, owner).second) return;
    order_.push_back(id);
    if (order_.size() <= kMaxResponses) return;
    owners_.erase(order_.front());
    order_.pop_front();
  }

  const Owner* find(const std::string& id) const {
    const auto entry = owners_.find(id);
    return entry == owners_.end() ? nullptr : &entry->second;
  }

 private:
  std::unordered_map<std::string, Owner> owners_;
  std::deque<std::string> order_;
};

}  // namespace tokenyard::gateway
