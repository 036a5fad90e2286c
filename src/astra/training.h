#pragma once

#include <cstdint>
#include <numeric>
#include <string>

#include "cost/profile.h"

namespace tokenyard::astra {

enum class Schedule { kOneForwardOneBackward, kGpipe };

// How one iteration of training is spread over GPUs. Ranks count through tp, then dp, then pp.
struct Training {
  static constexpr int kMaxGpus = 16384;

  Gpu gpu;
  Coefficients coefficients;
  NumberType type = NumberType::kBf16;  // fp8 is for products alone; all else keeps 16 bits.
  int tp = 1;
  int pp = 1;
  int dp = 1;
  int ep = 1;            // Sets of experts, on the same GPUs.
  bool sharded = false;  // Data-parallel ranks each keep a slice of the weights (FSDP, ZeRO-3).

  int64_t batch_size = 1;  // Of one data-parallel replica.
  int micro_batches = 1;
  Schedule schedule = Schedule::kOneForwardOneBackward;

  int gpus() const { return tp * dp * pp; }
  int64_t samples() const { return batch_size / micro_batches; }  // In a micro-batch.
  double value_bytes() const { return type == NumberType::kF32 ? 4 : 2; }

  // Experts are dealt out across data-parallel ranks as far as those go, and then across
  // tensor-parallel ones, which have the same tokens and so need exchange none.
  int ep_across_dp() const { return std::gcd(ep, dp); }
  int ep_across_tp() const { return ep / ep_across_dp(); }

  std::string describe() const;  // "TP 2, FSDP 4, PP 2".
};

// Throws Error unless the sizes fit each other.
void check(const Training& training);

// Those of the GPU, without any serving engine's.
Coefficients training_coefficients(const Profile& profile, const Gpu& gpu);

}  // namespace tokenyard::astra
