#pragma once

#include <vector>

#include "model/fields.h"

namespace tokenyard {

enum class Mixer { kNone, kAttention, kWindowed, kRecurrent, kAttentionAndRecurrent };
enum class FeedForward { kNone, kDense, kExperts };

// Which blocks one layer has.
struct LayerPlan {
  Mixer mixer = Mixer::kAttention;
  FeedForward feed_forward = FeedForward::kDense;
  bool own_indexer = true;  // Where attention is sparse.
};

// Reads the many ways in which configurations say which layer is of which kind.
std::vector<LayerPlan> plan_layers(const Fields& config, bool has_experts);

// The tokens that a windowed layer keeps. 0: all.
int64_t window_length(const Fields& config);

// Throws Error unless the list `names`, of `size` entries, has one for each layer.
void check_one_per_layer(const Fields& config, Fields::Names names, size_t size);

}  // namespace tokenyard
