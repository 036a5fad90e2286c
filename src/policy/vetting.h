#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "policy/panel.h"

namespace tokenyard {

// How a policy fared on one synthetic fleet.
struct Rehearsal {
  std::string scenario;
  int64_t requests = 0;
  int64_t dispatched = 0;
  uint64_t fuel_used = 0;  // In the call that came nearest to its budget; 0 for a built-in.
  uint64_t fuel_budget = 0;
  std::optional<Error> fault;
};

struct Vetting {
  Policy policy;
  std::vector<Rehearsal> rehearsals;

  const Rehearsal* first_failure() const;
};

// Puts a policy through a range of fleets and loads, each twice. Throws only Interrupted.
Vetting vet_policy(const Policy& policy, uint64_t seed, Nanos starvation_ns = kUsualStarvation);

}  // namespace tokenyard
