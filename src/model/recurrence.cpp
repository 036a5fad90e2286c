#include "base/units.h"
#include "model/blocks.h"

namespace tokenyard {
namespace {

using enum Split;

// A short convolution precedes the recurrence, and remembers all but the newest of its inputs.
struct Convolution {
  int64_t channels = 0;
  int64_t kernel = 1;
};

void add_state(const Fields& config, int64_t heads, int64_t values, Convolution convolution,
               Block& block) {
  const bool wide = config.text({"mamba_ssm_cache_dtype", "mamba_ssm_dtype"}) == "float32";
  block.other_parameters += convolution.channels * convolution.kernel;
  block.recurrence = {.heads = static_cast<int>(heads),
                      .state_values = values,
                      .state_bytes = (wide ? 4.0 : 2.0) * values +
                                     2.0 * convolution.channels * (convolution.kernel - 1)};
}

Block gated_delta(const Fields& config) {
  const int64_t hidden = hidden_size(config);
  const int64_t heads = config.size({"linear_num_value_heads"});
  const int64_t key_dim = config.size({"linear_key_head_dim"});
  const int64_t value_dim = config.size({"linear_value_head_dim"});
  const int64_t values = heads * value_dim;
  const int64_t channels = 2 * config.size({"linear_num_key_heads"}) * key_dim + values;

  Block block = empty_block(config);
  block.matrices = {make_matrix(config, "in_proj_qkvz", hidden, channels + values, kOutputs),
                    make_matrix(config, "in_proj_ba", hidden, 2 * heads, kOutputs),
                    make_matrix(config, "out_proj", values, hidden, kInputs)};
  block.other_parameters += 2 * heads + value_dim;
  add_state(config, heads, values * key_dim, {channels, config.size({"linear_conv_kernel_dim"})},
            block);
  return block;
}

// Kimi's variant, whose decay and output gates are low-rank products.
Block channel_gated_delta(const Fields& config, const Fields& sizes) {
  const int64_t hidden = hidden_size(config);
  const int64_t heads = sizes.size({"num_heads", "linear_num_heads"});
  const int64_t dim = sizes.size({sizes.has({"linear_head_dim"}) ? "linear_head_dim" : "head_dim"});
  const int64_t kernel = sizes.size({"short_conv_kernel_size", "linear_conv_kernel_dim"});
  const int64_t width = heads * dim;

  Block block = empty_block(config);
  block.matrices = {make_matrix(config, "qkv_proj", hidden, 3 * width, kOutputs),
                    make_matrix(config, "b_proj", hidden, heads, kOutputs),
                    make_matrix(config, "f_a_proj", hidden, dim, kReplicated),
                    make_matrix(config, "f_b_proj", dim, width, kOutputs),
                    make_matrix(config, "g_a_proj", hidden, dim, kReplicated),
                    make_matrix(config, "g_b_proj", dim, width, kOutputs),
                    make_matrix(config, "o_proj", width, hidden, kInputs)};
  block.other_parameters += heads + width + dim;
  add_state(config, heads, width * dim, {3 * width, kernel}, block);
  return block;
}

Block lightning(const Fields& config) {
  const int64_t hidden = hidden_size(config);
  const int64_t heads = attention_heads(config);
  const int64_t dim = config.size_or({"head_dim"}, hidden / heads);
  const int64_t width = heads * dim;

  Block block = empty_block(config);
  block.matrices = {make_matrix(config, "qkv_proj", hidden, 3 * width, kOutputs),
                    make_matrix(config, "output_gate", hidden, width, kOutputs),
                    make_matrix(config, "out_proj", width, hidden, kInputs)};
  block.other_parameters += width;
  add_state(config, heads, width * dim, {}, block);
  return block;
}

// Both versions of Mamba have these.
struct MambaSizes {
  int64_t hidden = 0;
  int64_t inner = 0;
  int64_t state = 0;
  int64_t kernel = 0;
  bool convolution_bias = true;
};

Block mamba_1(const Fields& config, const MambaSizes& sizes) {
  const Fields::Names rank_names = {"mamba_dt_rank", "time_step_rank"};
  const bool automatic =
      config.kind(rank_names) == Fields::Kind::kText && config.text(rank_names) == "auto";
  const int64_t rank = automatic ? ceil_div(sizes.hidden, 16) : config.size(rank_names);

  Block block = empty_block(config);
  block.matrices = {make_matrix(config, "in_proj", sizes.hidden, 2 * sizes.inner, kOutputs),
                    make_matrix(config, "x_proj", sizes.inner, rank + 2 * sizes.state, kInputs),
                    make_matrix(config, "dt_proj", rank, sizes.inner, kOutputs),
                    make_matrix(config, "out_proj", sizes.inner, sizes.hidden, kInputs)};
  block.other_parameters += sizes.inner * (sizes.state + 2 + sizes.convolution_bias);
  add_state(config, sizes.inner, sizes.inner * sizes.state, {sizes.inner, sizes.kernel}, block);
  return block;
}

Block mamba_2(const Fields& config, const MambaSizes& sizes, int64_t heads) {
  const int64_t groups = config.size_or({"mamba_n_groups", "mamba_num_groups", "n_groups"}, 1);
  const int64_t channels = sizes.inner + 2 * groups * sizes.state;
  config.ignore({"time_step_rank"});

  Block block = empty_block(config);
  block.matrices = {
      make_matrix(config, "in_proj", sizes.hidden, sizes.inner + channels + heads, kOutputs),
      make_matrix(config, "out_proj", sizes.inner, sizes.hidden, kInputs)};
  block.other_parameters += 3 * heads + sizes.inner + (sizes.convolution_bias ? channels : 0);
  add_state(config, heads, sizes.inner * sizes.state, {channels, sizes.kernel}, block);
  return block;
}

Block mamba(const Fields& config, int64_t state) {
  MambaSizes sizes{
      .hidden = hidden_size(config),
      .state = state,
      .kernel = config.size({"mamba_d_conv", "conv_kernel"}),
      .convolution_bias = config.flag({"mamba_conv_bias", "use_conv_bias"}).value_or(true)};
  sizes.inner =
      config.size_or({"mamba_d_ssm"}, sizes.hidden * config.size_or({"mamba_expand", "expand"}, 2));
  const int64_t heads = config.size_or({"mamba_n_heads", "mamba_num_heads", "num_heads"}, 0);
  if (heads == 0) {
    // With no feed-forward blocks to describe, intermediate_size is Mamba's own.
    if (config.text({"every_layer"}) == "mamba")
      sizes.inner = config.size_or({"intermediate_size"}, sizes.inner);
    return mamba_1(config, sizes);
  }

  // Nemotron's head size overrides its expansion; the others' follows from it, and may be "auto".
  config.ignore({"mamba_d_head", "head_dim"});
  if (config.has({"mamba_head_dim"})) sizes.inner = heads * config.size({"mamba_head_dim"});
  return mamba_2(config, sizes, heads);
}

}  // namespace

std::optional<Block> recurrent_block(const Fields& config) {
  if (config.has({"linear_num_value_heads"})) return gated_delta(config);
  if (const auto sizes = config.object({"linear_attn_config"})) {
    config.ignore({"linear_num_heads", "linear_head_dim", "linear_conv_kernel_dim"});
    return channel_gated_delta(config, *sizes);
  }
  if (config.has({"linear_num_heads"})) return channel_gated_delta(config, config);
  if (config.flag({"lightning_attention"}).value_or(false)) return lightning(config);
  const Fields::Names state = {"mamba_d_state", "ssm_state_size", "mamba_state_dim", "state_size"};
  if (config.has(state)) return mamba(config, config.size(state));
  return std::nullopt;
}

}  // namespace tokenyard
