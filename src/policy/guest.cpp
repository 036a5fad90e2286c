#include "policy/guest.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "base/units.h"

namespace tokenyard {
namespace {

constexpr uint64_t kFuelPerPair = 250;
constexpr uint64_t kMostFuel = 2'000'000'000;
constexpr size_t kDecisionRoom = 256;  // A later version's decisions may be longer.

size_t pages_for(size_t bytes) { return (bytes - 1) / WasmInstance::kPageBytes + 1; }

}  // namespace

uint64_t fuel_budget(const ty_view& view) {
  const uint64_t pairs = (view.requests.count + uint64_t{1}) * (view.replicas.count + 1);
  return std::min(PolicyModule::kBaseFuel + kFuelPerPair * pairs, kMostFuel);
}

Guest::Guest(const PolicyModule& module)
    : instance_(module.code, PolicyModule::kBaseFuel),
      route_(instance_.function("ty_route")),
      scale_(instance_.function("ty_scale")),
      decision_(instance_.extend(pages_for(kDecisionRoom + module.info.state_bytes))),
      state_(decision_ + kDecisionRoom),
      memory_(instance_.memory().data()) {}

void Guest::make_room(size_t view_bytes) {
  // The mirror grows in place, unless the module has taken pages after it.
  if (mirror_ + mirror_bytes_ != instance_.memory().size()) mirror_bytes_ = 0;
  const size_t pages = std::bit_ceil(pages_for(view_bytes));
  const uint32_t added = instance_.extend(pages - mirror_bytes_ / WasmInstance::kPageBytes);
  mirror_ = added - mirror_bytes_;
  mirror_bytes_ = pages * WasmInstance::kPageBytes;
  edits_seen_ = 0;
}

template <typename Decision>
void Guest::call(const WasmInstance::Function& function, View& view, Decision& decision) {
  if (view.bytes().size() > mirror_bytes_) make_room(view.bytes().size());
  view.update_mirror(memory_ + mirror_, edits_seen_);
  std::memcpy(memory_ + decision_, &decision, sizeof decision);
  instance_.call(function, mirror_, state_, decision_, fuel_budget(view.header()));
  std::memcpy(&decision, memory_ + decision_, sizeof decision);
}

void Guest::route(View& view, ty_route_decision& decision) {
  if (route_) call(*route_, view, decision);
}

void Guest::scale(View& view, ty_scale_decision& decision) {
  if (scale_) call(*scale_, view, decision);
}

uint64_t Guest::fuel_used(const View& view) const {
  return fuel_budget(view.header()) - instance_.fuel_left();
}

bool Guest::mirror_matches(const View& view) const {
  const std::span<const std::byte> bytes = view.bytes();
  return bytes.size() <= mirror_bytes_ &&
         std::memcmp(memory_ + mirror_, bytes.data(), bytes.size()) == 0;
}

}  // namespace tokenyard
