#pragma once

namespace tokenyard {

// Every number of the cost model that is neither a fact of the model nor on the GPU's data sheet.
struct Coefficients {
  // Shares of the data sheet's rates that large kernels reach.
  double gemm_compute = 0.68;
  double gemm_memory = 0.85;
  double expert_compute = 0.45;
  double expert_memory = 0.8;
  double attention_compute = 0.5;
  double attention_memory = 0.8;
  double recurrent_compute = 0.05;
  double elementwise_memory = 0.7;
  double link_bandwidth = 0.7;
  double network_bandwidth = 0.8;

  // What kernels cost however little they do.
  double gemm_launch_us = 4;
  double block_launch_us = 4;  // A block's norm, activation and residual.
  double attention_launch_us = 10;
  double expert_launch_us = 25;  // Routing, sorting and two grouped GEMMs.

  double expert_skew = 0.8;      // How unequally popular experts are: the deviation of the log.
  double expert_tile_rows = 32;  // Rows of padding that each touched expert computes.

  // The engine's own time.
  double step_overhead_us = 500;
  double sequence_overhead_us = 8;      // For each sequence in a step.
  double request_overhead_us = 15'000;  // From the router to the scheduler's queue.
  double tokenize_us = 1;               // For each prompt token.

  // Memory beyond weights, activations and cache.
  double runtime_gib = 0.35;
  double communicator_gib = 1;
  double logit_copies = 5;  // Sampling sorts and masks fp32 logits.
};

}  // namespace tokenyard
