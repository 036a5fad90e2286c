#pragma once

#include <memory>

#include "cost/coefficients.h"
#include "cost/engine.h"
#include "cost/layout.h"
#include "hardware/gpu.h"
#include "model/model.h"

namespace tokenyard {

// All that decides the memory and speed of one replica.
struct Deployment {
  std::shared_ptr<const Model> model;
  Gpu gpu;
  Layout layout;
  EngineConfig engine;
  Coefficients coefficients;
};

}  // namespace tokenyard
