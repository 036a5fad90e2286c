#pragma once

#include <optional>
#include <string>

#include "model/fields.h"
#include "model/model.h"

// Builds each kind of block from the fields of a config.json, with 16-bit weights.

namespace tokenyard {

int64_t hidden_size(const Fields& config);
int64_t attention_heads(const Fields& config);
int64_t norm_parameters(const Fields& config);  // Of one norm over the hidden state.
bool all_biased(const Fields& config);

// A block that holds only its norms so far.
Block empty_block(const Fields& config);

// Throws Error if a side is longer than kLargestSize.
Matrix make_matrix(const Fields& config, std::string name, int64_t inputs, int64_t outputs,
                   Split split, int64_t max_shards = 0);

// How one layer's attention differs from the configuration's. 0: it does not.
struct AttentionVariant {
  int64_t kv_heads = 0;
  int64_t head_dim = 0;
  bool keys_as_values = false;  // One projection gives both, though both are cached.

  bool operator==(const AttentionVariant&) const = default;
};

// Full attention, latent or not.
Block attention_block(const Fields& config, const AttentionVariant& variant);

// Makes attention sparse, with an indexer of its own or with an earlier layer's choice.
void make_sparse(const Fields& config, bool own_indexer, Block& block);

// Linear attention or Mamba, whichever the configuration has fields for.
std::optional<Block> recurrent_block(const Fields& config);

// `width` replaces the configuration's.
Block dense_block(const Fields& config, std::optional<int64_t> width = std::nullopt);
std::optional<Block> expert_block(const Fields& config);

}  // namespace tokenyard
