#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <string_view>

namespace tokenyard {

// Number types that share their kernels. Weight-only types are widened to 16 bits to multiply.
enum class Arithmetic { k16Bit, k8Bit, k8BitBlocks, k4Bit, kWeightOnly };
inline constexpr std::array<std::string_view, 5> kArithmeticNames = {
    "16-bit", "8-bit", "8-bit-blocks", "4-bit", "weight-only"};

// Every number of the cost model that is neither a fact of the model nor on the GPU's data sheet.
// The values here are where a fit starts; a Profile gives the fitted ones. All are positive.
//
// "compute", "memory" and "bandwidth" are shares of the data sheet's rates. "launch" is what
// kernels cost however little they do. "passes" count trips of a row's activations through memory,
// and "hops" are multiples of a link's latency.
struct Coefficients {
  struct Matmul {
    double gemm_compute = 0.75;
    double gemm_memory = 0.85;
    double gemm_launch_us = 4;
    double gemm_passes = 0.7;
    double expert_compute = 0.55;
    double expert_memory = 0.85;
    double expert_launch_us = 25;  // Routing, sorting and two grouped GEMMs.
    double expert_passes = 2;
    double expert_tile_rows = 24;  // Of padding, for each touched expert.
  };
  std::array<Matmul, kArithmeticNames.size()> matmuls;

  double attention_launch_us = 10;
  double attention_memory = 0.85;
  double attention_decode_compute = 0.3;
  double attention_prefill_compute = 0.55;
  double attention_passes = 2;
  double latent_launch_us = 14;
  double latent_memory = 0.85;
  double latent_decode_compute = 0.6;
  double latent_prefill_compute = 0.6;
  double latent_passes = 2;

  double reduce_hops = 1.5;
  double reduce_step_hops = 0.25;  // For each doubling of the ranks.
  double reduce_ramp_hops = 2;     // Likewise, once a message is too large for one shot.
  double link_bandwidth = 0.7;
  double network_bandwidth = 0.85;
  double gather_hops = 3;
  double direct_hops = 6;  // The low-latency all-to-all.
  double direct_network_hops = 1.5;
  double direct_bandwidth = 0.55;
  double staged_hops = 18;  // The high-throughput one.
  double staged_network_hops = 2.5;
  double staged_bandwidth = 0.6;

  // Operators that only whole runs measure.
  double block_launch_us = 3;  // A block's norm, activation and residual.
  double block_passes = 1.7;
  double router_launch_us = 5;
  double absorb_launch_us = 12;  // Latent attention's further norms and small products.
  double sparse_launch_us = 40;  // Indexing, and choosing the best.
  double sparse_compute = 0.4;
  double recurrent_launch_us = 20;
  double recurrent_memory = 0.55;
  double recurrent_compute = 0.012;
  double expert_skew = 1.3;  // How unequally popular experts are: the deviation of the log.

  // The engine's own time, while the GPU waits.
  double step_overhead_us = 400;
  double sequence_overhead_us = 5;
  double rank_overhead_us = 1000;  // For data-parallel ranks to agree on a step.

  // The host's time beside the GPU's, which shows when it is the longer. A step with a prompt has
  // no captured graph, so the host launches its kernels one by one.
  double host_sequence_us = 25;
  double eager_block_us = 200;
  double eager_operator_us = 250;  // More for experts, and for latent, sparse or recurrent mixing.

  // A request's way to the scheduler, and its first token's way back.
  double request_overhead_us = 7000;
  double tokenize_us = 1;         // For each prompt token.
  double scheduled_ahead = 0.6;   // The share of steps that are chosen while the one before runs.
  double poll_steps = 2;          // Decoding steps between looks at the inbox.
  double rank_poll_steps = 25;    // And more, where data-parallel ranks gather prompts.
  double delivery_steps = 0.15;   // Of the step that made the token.
  double stream_tokens = 2;       // That the server gathers before it sends any.
  double handover_us = 100'000;   // From a prefill replica to a decode one, besides the bytes.
  double workspace_share = 0.05;  // Of the memory that weights leave, for graphs and workspaces.

  // Assumed: no measurement bears on these.
  double runtime_gib = 0.35;
  double communicator_gib = 1;
  double logit_copies = 5;        // Sampling sorts and masks fp32 logits.
  double overlap_exposed = 0.15;  // Of an overlapped exchange, which takes SMs from the rest.
  double balance_residue = 0.1;   // Of the variance of popularity, after experts are rebalanced.
  double prefetch_contention = 0.25;  // What slicing leaves of the clashes between pulls.

  const Matmul& matmul(Arithmetic arithmetic) const {
    return matmuls[static_cast<size_t>(arithmetic)];
  }
};

// A coefficient as profiles and fits know it.
struct CoefficientInfo {
  enum class Kind { kMatmul, kAttention, kCollective, kOperator, kEngine, kAssumed };

  std::string_view name;
  Kind kind;
  double spread;  // How far it may plausibly be from its starting value: a deviation of the log.
  double Coefficients::*member = nullptr;
  double Coefficients::Matmul::*matmul_member = nullptr;  // Instead, for kMatmul.

  // A matrix product has a value for each Arithmetic; the others have one.
  size_t values() const { return member ? 1 : kArithmeticNames.size(); }
  // Keeps a product of factors, or a fit to a wrong measurement, from overflowing a clock.
  static double bounded(double value) { return std::clamp(value, 1e-6, 1e7); }
  double& in(Coefficients& coefficients, size_t value) const {
    return member ? coefficients.*member : coefficients.matmuls[value].*matmul_member;
  }
};

std::span<const CoefficientInfo> all_coefficients();

}  // namespace tokenyard
