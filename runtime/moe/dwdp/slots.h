#pragma once

#include <vector>

namespace tokenyard::moe {

// Which fetched experts are in which buffer slots. With room for two layers and whole layers asked
// for, this is double buffering. Otherwise it is a cache.
class Slots {
 public:
  Slots(int slots, int layers, int experts);

  // Lets go of all held slots, and learns how often each expert of the layer is routed to.
  void visit(int layer, const std::vector<bool>& is_routed);

  // The expert's slot, now held until the next visit; or -1.
  int hold(int layer, int expert);

  // Gives it, and holds, the slot whose expert we will miss least. One must not be held.
  int assign(int layer, int expert);

  void discard(int layer, int expert);

 private:
  struct Slot {
    int key = -1;
    bool is_held = false;
  };

  double worth(const Slot& slot) const;

  int layers_, experts_, layer_ = 0;
  std::vector<Slot> slots_;
  std::vector<int> slot_of_;  // By key, which is layer * experts + expert.
  std::vector<float> popularity_;
};

}  // namespace tokenyard::moe
