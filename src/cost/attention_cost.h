#pragma once

#include "cost/batch.h"
#include "cost/deployment.h"

namespace tokenyard {

// Seconds that one GPU spends mixing tokens (attention and recurrence, without their projections).
// The time is linear in the sums that a Batch holds; these are its slopes.
struct AttentionCost {
  AttentionCost() = default;
  explicit AttentionCost(const Deployment& deployment);  // Over all layers.

  void add(const Attention& attention, int layers, const Deployment& deployment);
  void add(const Recurrence& recurrence, int layers, const Deployment& deployment);

  double launch = 0;
  double per_decode = 0;
  double per_context_token = 0;
  double per_near_context_token = 0;
  double per_prefill_token = 0;
  double per_earlier_token = 0;
  double per_pair = 0;
  double per_near_pair = 0;

  // The part that stays the same while a batch decodes.
  double steady_seconds(const Batch& batch) const {
    return launch + batch.decodes * per_decode + batch.prefill_tokens * per_prefill_token +
           batch.earlier_tokens * per_earlier_token + batch.pairs * per_pair +
           batch.near_pairs * per_near_pair;
  }

  // The part that grows.
  double context_seconds(double context_tokens, double near_context_tokens) const {
    return context_tokens * per_context_token + near_context_tokens * per_near_context_token;
  }

 private:
  void add_indexer(const Attention& attention, int layers, const Deployment& deployment);
};

}  // namespace tokenyard
