#pragma once

#include <vector>

namespace tokenyard {

// Remembers recent results of a function of a non-negative integer, in fixed memory.
template <typename Value>
class Memo {
 public:
  template <typename Compute>
  const Value& get(int key, Compute compute) {
    Slot& slot = slots_[key & (kSlots - 1)];
    if (slot.key != key) slot = {key, compute(key)};
    return slot.value;
  }

 private:
  static constexpr int kSlots = 2048;
  struct Slot {
    int key = -1;
    Value value{};
  };
  std::vector<Slot> slots_ = std::vector<Slot>(kSlots);
};

}  // namespace tokenyard
