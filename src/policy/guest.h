#pragma once

#include <optional>

#include "policy/policy_module.h"
#include "policy/view.h"

namespace tokenyard {

// The instructions that a module may run in one call: enough to score every held request on every
// replica.
uint64_t fuel_budget(const ty_view& view);

// A running module, with its state and a mirror of one View in its own memory. Not thread-safe.
class Guest {
 public:
  explicit Guest(const PolicyModule& module);  // Throws Error.

  // These throw Error, after which the guest is of no more use. Answers are not checked.
  void route(View& view, ty_route_decision& decision);
  void scale(View& view, ty_scale_decision& decision);

  // After a call with this view.
  uint64_t fuel_used(const View& view) const;
  bool mirror_matches(const View& view) const;

 private:
  template <typename Decision>
  void call(const WasmInstance::Function& function, View& view, Decision& decision);
  void make_room(size_t view_bytes);

  WasmInstance instance_;
  std::optional<WasmInstance::Function> route_;
  std::optional<WasmInstance::Function> scale_;

  // Addresses in the module's memory, which starts at `memory_`.
  uint32_t decision_ = 0;
  uint32_t state_ = 0;
  uint32_t mirror_ = 0;
  std::byte* memory_ = nullptr;
  size_t mirror_bytes_ = 0;
  uint64_t edits_seen_ = 0;
};

}  // namespace tokenyard
