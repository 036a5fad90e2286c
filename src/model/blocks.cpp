#include "model/blocks.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace tokenyard {

int64_t hidden_size(const Fields& config) {
  return config.size({"hidden_size", "n_embd", "n_embed", "d_model"});
}

int64_t attention_heads(const Fields& config) {
  return config.size({"num_attention_heads", "n_head", "n_heads"});
}

int64_t norm_parameters(const Fields& config) {
  return hidden_size(config) * (config.flag({"norm_bias"}).value_or(false) ? 2 : 1);
}

bool all_biased(const Fields& config) {
  return config.flag({"use_bias", "enable_bias", "bias"}).value_or(false);
}

Block empty_block(const Fields& config) {
  const bool sandwich = config.flag({"use_sandwich_norm", "sandwich_norm"}).value_or(false);
  return {.other_parameters = norm_parameters(config) * (sandwich ? 2 : 1)};
}

Matrix make_matrix(const Fields& config, std::string name, int64_t inputs, int64_t outputs,
                   Split split, int64_t max_shards) {
  if (std::max(inputs, outputs) > kLargestSize) {
    throw Error(fmt::format("{}: {} would be {} by {}, past the limit of {} a side", config.file(),
                            name, inputs, outputs, kLargestSize),
                "check the sizes and head counts in the file");
  }
  return {std::move(name), inputs, outputs, split, static_cast<int>(max_shards)};
}

}  // namespace tokenyard
