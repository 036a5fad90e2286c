#pragma once

#include <memory>

#include "cost/coefficients.h"
#include "cost/engine.h"
#include "cost/layout.h"
#include "hardware/gpu.h"
#include "model/model.h"

namespace tokenyard {

struct Profile;

// The phases of a request that a replica runs. The values are those of policy.h.
enum class Role : uint32_t { kPrefill = 1, kDecode = 2, kBoth = 3 };

// All that decides the memory and speed of one replica.
struct Deployment {
  std::shared_ptr<const Model> model;
  Gpu gpu;
  Layout layout;
  EngineConfig engine;
  Coefficients coefficients;
  std::shared_ptr<const Profile> profile;  // Where the coefficients came from, if anywhere.
  Role role = Role::kBoth;

  // The draft head's size, and its work in one step, as shares of the model's layers.
  double draft_share() const {
    const Speculation& speculation = engine.speculation;
    return speculation.draft_tokens == 0 ? 0
                                         : 1.0 * speculation.draft_layers / model->layers.size();
  }
  double draft_passes() const { return draft_share() * engine.speculation.draft_tokens; }
};

}  // namespace tokenyard
