#include <algorithm>

#include "base/text.h"
#include "model/blocks.h"

namespace tokenyard {
namespace {

using enum Split;

// Whether a network with this activation has a gate, unless its family says otherwise.
constexpr std::pair<std::string_view, bool> kActivations[] = {
    {"silu", true},      {"swish", true},     {"swiglu", true},
    {"swigluoai", true}, {"geglu", true},     {"gelu_pytorch_tanh", true},
    {"gelu", false},     {"gelu_new", false}, {"gelu_fast", false},
    {"relu", false},     {"relu2", false},    {"xielu", false}};

bool is_gated(const Fields& config) {
  if (const auto stated = config.flag({"use_gated_activation"})) return *stated;
  for (const char* name :
       {"mlp_hidden_act", "hidden_activation", "hidden_act", "activation_function"}) {
    const auto text = config.text({name});
    if (!text) continue;
    for (const auto& [activation, gated] : kActivations) {
      if (fold_name(*text) == fold_name(activation)) return gated;
    }
    throw config.error({name}, "is not a known activation",
                       "add use_gated_activation: true if the feed-forward network has three "
                       "matrices, false if it has two");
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
int64_t shared_width(const Fields& config, int64_t expert_width) {
  // Gemma 4 adds its experts beside the dense network.
  if (config.flag({"enable_moe_block"}).value_or(false)) return general_width(config);
  const Fields::Names names = {"n_shared_experts", "num_shared_experts", "moe_num_shared_experts",
                               "num_shared_expert"};
  const int64_t count = config.size_or(names, 0);
  const int64_t stated = stated_shared_width(config);
  return stated > 0 ? (config.has(names) ? count : 1) * stated : count * expert_width;
}

// 0 for a dense model, whose class may be a sparse one's and keep its fields.
int64_t expert_count(const Fields& config) {
  const Fields::Names names = {"n_routed_experts", "num_local_experts", "num_experts",
                               "moe_num_experts"};
  const int64_t count = config.size_or(names, 0);
  if (count > 1) return count;
  if (std::any_of(names.begin(), names.end(), [&](auto name) { return config.states(name); })) {
    config.ignore({"num_experts_per_tok", "moe_topk", "moe_intermediate_size", "n_shared_experts",
                   "num_shared_expert"});
  } else if (config.size_or({"num_experts_per_tok"}, 0) > 0) {
    throw config.error({"num_experts_per_tok"}, "needs a number of experts",
                       "add the field num_experts");
  }
  return 0;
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
  const int64_t count = expert_count(config);
  if (count == 0) return std::nullopt;
  const Fields::Names top_k_names = {"num_experts_per_tok",
                                     "num_experts_per_token",
                                     "experts_per_token",
                                     "top_k_experts",
                                     "moe_k",
                                     "moe_topk",
                                     "moe_top_k"};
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
  if (const int64_t shared = shared_width(config, width)) {
    block.other_parameters +=
        add_network(config, "shared_experts.", hidden, shared, block.matrices);
  }
  Experts& experts = block.experts.emplace();
  experts.count = count;
  experts.top_k = top_k;
  block.other_parameters +=
      count * add_network(config, "", latent > 0 ? latent : hidden, width, experts.matrices);
  return block;
}

}  // namespace tokenyard
