// What stands between an expert's two matrices, for one value on a CPU or a GPU.
#pragma once

#include <cmath>

#include "ep/protocol/portable.h"

namespace tokenyard::moe {

enum class Activation { kSilu, kGelu, kGeluTanh, kRelu, kReluSquared };

// activation(min(gate, limit)) * (clamp(up, -limit, limit) + shift)
struct Gate {
  Activation activation = Activation::kSilu;
  float slope = 1;  // SiLU is x * sigmoid(slope * x).
  float limit = INFINITY;
  float shift = 0;
};

// GELU's tanh form is x * sigmoid(x * (kGeluLinear + kGeluCubic * x * x)).
inline constexpr float kGeluLinear = 1.5957691216F;
inline constexpr float kGeluCubic = 0.044715F * kGeluLinear;
inline constexpr float kRootOfHalf = 0.7071067812F;

// Comparisons are written so that a NaN stays one.
TY_EP_TEAM inline float activate(const Gate& gate, float value) {
  const float x = value > gate.limit ? gate.limit : value;
  switch (gate.activation) {
    case Activation::kSilu: return x / (1 + expf(-gate.slope * x));
    case Activation::kGelu: return x / 2 * erfcf(-x * kRootOfHalf);
    case Activation::kGeluTanh: return x / (1 + expf(-x * (kGeluLinear + kGeluCubic * x * x)));
    case Activation::kRelu: return x < 0 ? 0 : x;
    case Activation::kReluSquared: break;
  }
  return x < 0 ? 0 : x * x;
}

TY_EP_TEAM inline float activate(const Gate& gate, float value, float up) {
  const float clamped = up > gate.limit ? gate.limit : up < -gate.limit ? -gate.limit : up;
  return activate(gate, value) * (clamped + gate.shift);
}

}  // namespace tokenyard::moe
