#include "moe/dwdp/slots.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tokenyard::moe {

Slots::Slots(int slots, int layers, int experts)
    : layers_(layers),
      experts_(experts),
      slots_(slots),
      slot_of_(static_cast<size_t>(layers) * experts, -1),
      popularity_(slot_of_.size(), 1) {}

void Slots::visit(int layer, const std::vector<bool>& is_routed) {
  constexpr float kMemory = 0.9F, kLeast = 1e-6F;
  layer_ = layer;
  for (Slot& slot : slots_) slot.is_held = false;
  for (int expert = 0; expert < experts_; ++expert) {
    float& share = popularity_[layer * experts_ + expert];
    share = kMemory * share + (1 - kMemory) * (is_routed[expert] ? 1 : kLeast);
  }
}

int Slots::hold(int layer, int expert) {
  const int slot = slot_of_[layer * experts_ + expert];
  if (slot >= 0) slots_[slot].is_held = true;
  return slot;
}

int Slots::assign(int layer, int expert) {
  Slot& victim =
      *std::ranges::min_element(slots_, {}, [&](const Slot& each) { return worth(each); });
  if (victim.key >= 0) slot_of_[victim.key] = -1;
  victim = {layer * experts_ + expert, true};
  return slot_of_[victim.key] = static_cast<int>(&victim - slots_.data());
}

void Slots::discard(int layer, int expert) {
  const int slot = std::exchange(slot_of_[layer * experts_ + expert], -1);
  if (slot >= 0) slots_[slot] = {};
}

// The inverse of the layers until its next use. Layers come round in a cycle, so evicting the least
// recently used would always hit the one needed next.
double Slots::worth(const Slot& slot) const {
  if (slot.is_held) return INFINITY;
  if (slot.key < 0) return 0;
  const int until_its_layer = (slot.key / experts_ - layer_ - 1 + layers_) % layers_ + 1;
  return 1 / (until_its_layer + layers_ * (1.0 / popularity_[slot.key] - 1));
}

}  // namespace tokenyard::moe
