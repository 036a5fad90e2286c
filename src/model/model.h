#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "model/number_type.h"

namespace tokenyard {

// How tensor parallelism divides a matrix.
enum class Split { kOutputs, kInputs, kReplicated };

struct Matrix {
  std::string name;  // Its module within the block, as checkpoints spell it: "q_proj".
  int64_t inputs = 0;
  int64_t outputs = 0;
  Split split = Split::kOutputs;
  int max_shards = 0;  // Further ranks hold copies, as past the KV heads. 0: no limit.
  WeightFormat format;

  int64_t parameters() const { return inputs * outputs; }
  double bytes() const { return parameters() * format.bits / 8; }
  bool operator==(const Matrix&) const = default;
};

// Softmax attention over a cache that grows with the context.
struct Attention {
  int heads = 0;
  int kv_heads = 0;  // 1 for latent attention.
  int key_dim = 0;   // Of one head; for latent attention, after expansion and with the rotary part.
  int value_dim = 0;

  // Latent attention (MLA) caches one vector of latent_dim + rope_dim values for all heads.
  int latent_dim = 0;
  int rope_dim = 0;

  // Sliding-window or chunked attention keeps and reads only this many tokens. 0: all.
  int window = 0;

  // Sparse attention keeps every token and reads the best `top_k`. A layer with an indexer scores
  // them against its own fp8 keys; one without reuses an earlier layer's choice.
  int top_k = 0;
  int index_heads = 0;
  int index_dim = 0;

  // What one token adds to this layer's cache on each of `tp` ranks.
  double cache_bytes_per_token(NumberType type, int tp = 1) const;
  // Of one prompt's scores and their weighted sums.
  double flops(int64_t sequence_length) const;
  bool operator==(const Attention&) const = default;
};

// Linear attention or Mamba: a state of fixed size for each sequence.
struct Recurrence {
  int heads = 0;  // Tensor parallelism divides these.
  int64_t state_values = 0;
  double state_bytes = 0;  // With the convolution's history.

  bool operator==(const Recurrence&) const = default;
};

struct Experts {
  int count = 0;
  int top_k = 0;
  std::vector<Matrix> matrices;  // Of one expert; the first reads the token as dispatched.

  double bytes() const;  // Of one expert.
  bool operator==(const Experts&) const = default;
};

// One residual step, after which tensor-parallel ranks add up their results. With none of the
// three optional parts it is a dense feed-forward network.
struct Block {
  std::vector<Matrix> matrices;  // Every token passes through these: routers, shared experts too.
  int64_t other_parameters = 0;  // Norms, biases and convolutions, held in 16 bits.
  std::optional<Attention> attention;
  std::optional<Recurrence> recurrence;
  std::optional<Experts> experts;

  bool operator==(const Block&) const = default;
};

struct Layer {
  std::vector<Block> blocks;
};

// The language model of a checkpoint, without vision towers or draft (MTP) layers.
struct Model {
  std::string name;
  std::string architecture;
  int hidden_size = 0;
  int max_length = 0;
  Matrix embedding;
  std::vector<Layer> layers;
  Matrix head;
  bool tied_embeddings = false;  // The head is the embedding, and counts once.
  bool has_draft_head = false;   // For multi-token prediction.
  int64_t other_parameters = 0;  // Outside the layers: the final norm, learnt positions.
  double extra_bytes = 0;        // What a GGUF file adds by holding other parameters in 32 bits.
  NumberType kv_cache_type = NumberType::kBf16;  // What the checkpoint asks for.
  std::vector<std::string> notes;  // What was left out or assumed, for the user to see.

  // Each different block with how often it occurs. They point into `layers`.
  std::vector<std::pair<const Block*, int>> distinct_blocks() const;

  int64_t parameters() const;
  int64_t active_parameters() const;  // All but the experts that a token is not routed to.
  // Of the products for one sample; a multiply-add counts 2, and masked attention scores nothing.
  double forward_flops(int64_t sequence_length) const;
  double weight_bytes() const;
  NumberType weight_type() const;  // The type that most parameters have.
  int expert_count() const;        // The most in a layer; 0 for a dense model.

  // Over all layers, or only those with a window, which stop growing at its length.
  double kv_bytes_per_token(NumberType type) const;
  double windowed_kv_bytes_per_token(NumberType type) const;
  double state_bytes_per_sequence() const;
};

}  // namespace tokenyard
