#pragma once

#include <optional>

#include "base/error.h"
#include "cost/deployment.h"

namespace tokenyard {

// Why the deployment's engine cannot run its layout or settings in its role. What no engine can
// run is find_fault()'s to say. Cheap enough to filter a search with.
std::optional<Error> find_engine_fault(const Deployment& deployment);

// DeepEP's low-latency kernels take no more tokens than this from one GPU in a step.
inline constexpr int kMostLowLatencyTokens = 1024;

bool is_amd(const Gpu& gpu);

// Whether DeepEP, or MoRI on AMD, can take tokens straight to their experts.
bool has_all_to_all(const Deployment& deployment);

// The most that one GPU sends to the experts in a step of any kind, or of decoding alone.
int step_tokens_per_gpu(const Deployment& deployment);
int decode_tokens_per_gpu(const Deployment& deployment);

// The planned block size, or the 64 that kernels for latent attention need.
int engine_block_size(const Deployment& deployment);

bool has_recurrence(const Model& model);

// Whether these settings have any effect on this layout, as in the cost model.
inline bool overlaps(const Deployment& d) { return d.engine.overlap && d.layout.dp > 1; }
inline bool balances(const Deployment& d) { return d.engine.balance_experts && d.layout.ep > 1; }

}  // namespace tokenyard
