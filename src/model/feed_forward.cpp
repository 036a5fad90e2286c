#include <algorithm>

#include "base/text.h"
#include "model/blocks.h"

namespace tokenyard {
namespace {

using enum Split;

bool is_gated(const Fields& config) {
  if (const auto stated = config.flag({"use_gated_activation"})) return *stated;
  for (const char* name :
       {"mlp_hidden_act", "hidden_activation", "hidden_act", "activation_function"}) {
    if (const auto text = config.text({name})) {
      const std::string activation = lower(*text);
      return activation == "silu" || activation == "swish" || activation.ends_with("glu") ||
             activation == "gelu_pytorch_tanh";
    }
  }
  return true;
}

// Appends a network's matrices, and returns the number of its biases.
int64_t add_network(const Fields& config, const std::string& prefix, int64_t outer, int64_t width,
                    std::vector<Matrix>& matrices) {
  const bool gated = is_gated(config);
  if (gated) matrices.push_back(make_matrix(config, prefix + "gate_proj", outer, width, kOutputs));
  matrices.push_back(make_matrix(config, prefix + "up_proj", outer, width, kOutputs));
  matrices.push_back(make_matrix(config, prefix + "down_proj", width, outer, kInputs));
  const bool biased = config.flag({"mlp_bias"}).value_or(all_biased(config));
  return biased ? (gated ? 2 : 1) * width + outer : 0;
}

int64_t general_width(const Fields& config) {
  const Fields::Names names = {"intermediate_size", "n_inner", "ffn_dim", "ffn_hidden_size"};
  const int64_t ratio = config.size_or({"mlp_ratio"}, 0);
  return ratio > 0 ? config.size_or(names, ratio * hidden_size(config)) : config.size(names);
}

int64_t width_of(const Fields& config, Fields::Names own_names) {
  config.ignore({"intermediate_size"});
  return config.has(own_names) ? config.size(own_names) : general_width(config);
}

int64_t stated_shared_width(const Fields& config) {
  return config.size_or({"shared_expert_intermediate_size", "moe_shared_expert_intermediate_size",
                         "shared_intermediate_size"},
                        0);
}

// Shared experts act as one network of their summed width.
void add_shared_experts(const Fields& config, int64_t expert_width, Block& block) {
  const auto count = config.integer(
      {"n_shared_experts", "num_shared_experts", "moe_num_shared_experts", "num_shared_expert"});
  const int64_t stated = stated_shared_width(config);
  const int64_t width = stated > 0 ? count.value_or(1) * stated : count.value_or(0) * expert_width;
  if (width <= 0) return;
  block.other_parameters +=
      add_network(config, "shared_experts.", hidden_size(config), width, block.matrices);
}

int64_t expert_count(const Fields& config) {
  return config.size_or({"n_routed_experts", "num_local_experts", "num_experts", "moe_num_experts"},
                        0);
}

}  // namespace

Block dense_block(const Fields& config, std::optional<int64_t> width) {
  if (!width) {
    width = width_of(config, {"intermediate_size_mlp", "dense_intermediate_size"});
    // Granite's dense models are its sparse ones with only the shared expert left.
    const int64_t shared = stated_shared_width(config);
    if (shared > 0 && expert_count(config) == 0) width = shared;
  }
  Block block = empty_block(config);
  block.other_parameters += add_network(config, "", hidden_size(config), *width, block.matrices);
  return block;
}

std::optional<Block> expert_block(const Fields& config) {
  const Fields::Names top_k_names = {"num_experts_per_tok",
                                     "num_experts_per_token",
                                     "experts_per_token",
                                     "moe_k",
                                     "moe_topk",
                                     "moe_top_k"};
  const int64_t count = expert_count(config);
  if (count <= 1) {
    if (config.size_or(top_k_names, 0) > 1 &&
        !config.has({"n_routed_experts", "num_local_experts"}) && count == 0) {
      throw config.error(top_k_names, "needs a number of experts", "add the field num_experts");
    }
    return std::nullopt;
  }
  const int64_t top_k = config.size(top_k_names);
  if (top_k > count) {
    throw config.error(top_k_names, "is more than the " + std::to_string(count) + " experts",
                       "correct one of the two counts");
  }
  const int64_t hidden = hidden_size(config);
  const int64_t width = width_of(config, {"moe_intermediate_size", "expert_intermediate_size"});
  const int64_t latent = config.size_or({"moe_latent_size"}, 0);

  Block block = empty_block(config);
  block.matrices = {make_matrix(config, "gate", hidden, count, kReplicated)};
  if (latent > 0) {
    block.matrices.push_back(make_matrix(config, "fc1_latent_proj", hidden, latent, kReplicated));
    block.matrices.push_back(make_matrix(config, "fc2_latent_proj", latent, hidden, kReplicated));
  }
  add_shared_experts(config, width, block);
  Experts& experts = block.experts.emplace();
  experts.count = count;
  experts.top_k = top_k;
  block.other_parameters +=
      count * add_network(config, "", latent > 0 ? latent : hidden, width, experts.matrices);
  return block;
}

}  // namespace tokenyard
