#include "cost/coefficients.h"

namespace tokenyard {

#define MATMUL(name, spread) \
  { #name, kMatmul, spread, nullptr, &Coefficients::Matmul::name }
#define PLAIN(name, kind, spread) \
  { #name, kind, spread, &Coefficients::name }

std::span<const CoefficientInfo> all_coefficients() {
  using enum CoefficientInfo::Kind;
  static constexpr CoefficientInfo kAll[] = {
      MATMUL(gemm_compute, 0.2),
      MATMUL(gemm_memory, 0.15),
      MATMUL(gemm_launch_us, 0.4),
      MATMUL(gemm_passes, 0.5),
      MATMUL(expert_compute, 0.3),
      MATMUL(expert_memory, 0.2),
      MATMUL(expert_launch_us, 0.4),
      MATMUL(expert_passes, 0.5),
      MATMUL(expert_tile_rows, 0.5),
      PLAIN(attention_launch_us, kAttention, 0.3),
      PLAIN(attention_memory, kAttention, 0.15),
      PLAIN(attention_decode_compute, kAttention, 0.5),
      PLAIN(attention_prefill_compute, kAttention, 0.3),
      PLAIN(attention_passes, kAttention, 0.5),
      PLAIN(latent_launch_us, kAttention, 0.3),
      PLAIN(latent_memory, kAttention, 0.2),
      PLAIN(latent_decode_compute, kAttention, 0.4),
      PLAIN(latent_prefill_compute, kAttention, 0.3),
      PLAIN(latent_passes, kAttention, 0.5),
      PLAIN(reduce_hops, kCollective, 0.4),
      PLAIN(reduce_step_hops, kCollective, 0.5),
      PLAIN(reduce_ramp_hops, kCollective, 0.5),
      PLAIN(link_bandwidth, kCollective, 0.2),
      PLAIN(network_bandwidth, kCollective, 0.15),
      PLAIN(gather_hops, kCollective, 0.4),
      PLAIN(direct_hops, kCollective, 0.4),
      PLAIN(direct_network_hops, kCollective, 0.4),
      PLAIN(direct_bandwidth, kCollective, 0.3),
      PLAIN(staged_hops, kCollective, 0.4),
      PLAIN(staged_network_hops, kCollective, 0.4),
      PLAIN(staged_bandwidth, kCollective, 0.3),
      PLAIN(block_launch_us, kOperator, 0.7),
      PLAIN(block_passes, kOperator, 0.5),
      PLAIN(router_launch_us, kOperator, 0.7),
      PLAIN(absorb_launch_us, kOperator, 0.7),
      PLAIN(sparse_launch_us, kOperator, 0.7),
      PLAIN(sparse_compute, kOperator, 0.5),
      PLAIN(recurrent_launch_us, kOperator, 0.7),
      PLAIN(recurrent_memory, kOperator, 0.3),
      PLAIN(recurrent_compute, kOperator, 0.7),
      PLAIN(expert_skew, kOperator, 0.3),
      PLAIN(step_overhead_us, kEngine, 0.8),
      PLAIN(sequence_overhead_us, kEngine, 0.8),
      PLAIN(rank_overhead_us, kEngine, 0.8),
      PLAIN(host_sequence_us, kEngine, 0.6),
      PLAIN(eager_block_us, kEngine, 0.6),
      PLAIN(eager_operator_us, kEngine, 0.7),
      PLAIN(request_overhead_us, kEngine, 0.7),
      PLAIN(tokenize_us, kEngine, 0.7),
      PLAIN(scheduled_ahead, kEngine, 0.7),
      PLAIN(poll_steps, kEngine, 1),
      PLAIN(rank_poll_steps, kEngine, 0.8),
      PLAIN(delivery_steps, kEngine, 0.8),
      PLAIN(stream_tokens, kEngine, 1.5),
      PLAIN(handover_us, kEngine, 0.7),
      PLAIN(workspace_share, kEngine, 0.6),
      PLAIN(runtime_gib, kAssumed, 0),
      PLAIN(communicator_gib, kAssumed, 0),
      PLAIN(logit_copies, kAssumed, 0),
      PLAIN(overlap_exposed, kAssumed, 0),
      PLAIN(balance_residue, kAssumed, 0),
      PLAIN(prefetch_contention, kAssumed, 0),
  };
  return kAll;
}

}  // namespace tokenyard
