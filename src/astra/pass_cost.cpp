#include "astra/pass_cost.h"

#include <algorithm>

#include "cost/attention_cost.h"
#include "cost/dense_cost.h"
#include "cost/expert_cost.h"

namespace tokenyard::astra {
namespace {

// Backward, such a kernel reads a gradient and a saved input, and writes a gradient.
constexpr double kElementwiseBackward = 1.5;

// Fused attention computes its scores again: five products against the forward pass's two.
constexpr double kAttentionBackward = 2.5;

// Adam reads a gradient, and reads and writes a weight and two moments in 32 bits. In mixed
// precision, writing the 16-bit weight makes up for the narrower gradient.
constexpr double kUpdateBytes = 28;
constexpr int kWeightsInLayer = 2;  // A matrix and a bias.

void add_to_all_passes(const Work& work, Layer& layer) {
  layer.forward.work += work;
  layer.input_gradient.work += work;
  layer.weight_gradient.work += work;
}

void add_weightless(const Work& work, double backward, Layer& layer) {
  layer.forward.work += work;
  layer.input_gradient.work += work * backward;
}

}  // namespace

PassCost::PassCost(const Training& training)
    : training_(training),
      c_(training.coefficients),
      format_(training.type == NumberType::kFp8 ? standard_format(NumberType::kFp8)
                                                : WeightFormat()),
      gpu_(training.gpu) {
  if (training.type == NumberType::kF32) gpu_.bf16_flops = gpu_.fp32_flops;
  gpu_.memory_bytes_per_s *= 2 / training.value_bytes();
}

Work PassCost::memory_bound(double values) const {
  const double rate = gpu_.memory_bytes_per_s * c_.matmul(Arithmetic::k16Bit).gemm_memory;
  return {c_.block_launch_us * 1e-6 + 2 * values / rate, 0, values * training_.value_bytes()};
}

void PassCost::add_product(const Product& product, double times, Layer& layer) const {
  const WeightFormat format = product.weights > 0 ? format_ : WeightFormat();
  const Gemm gemm{
      arithmetic_of(gpu_, format), product.weights * format.bits / 8 / gpu_.memory_bytes_per_s,
      product.flops / peak_flops(gpu_, format), 2 * product.activations / gpu_.memory_bytes_per_s};
  const auto in_turns = [&](double turns) {
    return Work{turns * gemm_seconds(gemm, 1 / turns, c_), product.flops,
                (turns * product.weights + product.activations) * training_.value_bytes()} *
           times;
  };
  const Work work = in_turns(std::max<int64_t>(product.turns, 1));
  layer.forward.work += work;
  // Each factor's gradient is a product of the same size.
  if (product.has_input_gradient) layer.input_gradient.work += work * (product.weights > 0 ? 1 : 2);
  if (product.weights > 0) layer.weight_gradient.work += in_turns(1);
}

void PassCost::add_fused_attention(double flops, double values, double times, Layer& layer) const {
  const double seconds = c_.attention_launch_us * 1e-6 +
                         flops / (gpu_.bf16_flops * c_.attention_prefill_compute) +
                         2 * values * c_.attention_passes / gpu_.memory_bytes_per_s;
  add_weightless(Work{seconds, flops, values * training_.value_bytes()} * times, kAttentionBackward,
                 layer);
}

// The gradient of a bias or a scale is a sum over the output's gradient.
void PassCost::add_elementwise(double values, double weights, bool has_input_gradient, double times,
                               Layer& layer) const {
  add_weightless(memory_bound(values + weights) * times,
                 has_input_gradient ? kElementwiseBackward : 0, layer);
  if (weights > 0) layer.weight_gradient.work += memory_bound(values / 2 + weights) * times;
}

// The gradient is as large as the table, and is cleared before rows are added to it.
void PassCost::add_lookup(double values, double table, double times, Layer& layer) const {
  layer.forward.work += memory_bound(2 * values) * times;
  layer.weight_gradient.work += memory_bound(2 * values + table) * times;
}

std::vector<Matrix> PassCost::as_trained(std::vector<Matrix> matrices) const {
  for (Matrix& matrix : matrices) matrix.format = format_;
  return matrices;
}

Work PassCost::multiply(const std::vector<Matrix>& matrices, int tp, double rows) const {
  Work work;
  for (const Gemm& gemm : fuse(as_trained(matrices), tp, gpu_)) {
    work += {gemm_seconds(gemm, rows, c_), rows * gemm.row_compute_s * peak_flops(gpu_, format_),
             (gemm.weight_s + rows * gemm.row_memory_s) * training_.gpu.memory_bytes_per_s};
  }
  return work;
}

void PassCost::add_matrix(const Matrix& matrix, double tokens, Layer& layer) const {
  add_to_all_passes(multiply({matrix}, training_.tp, tokens), layer);
}

void PassCost::add_block(const Block& block, int hidden_size, int64_t sequence_length,
                         Layer& layer) const {
  const double tokens = 1.0 * training_.samples() * sequence_length;
  add_to_all_passes(multiply(block.matrices, training_.tp, tokens), layer);
  const Transfer light =
      elementwise_cost(block, fuse(block.matrices, training_.tp, gpu_), hidden_size, gpu_, c_);
  add_weightless(
      {light.seconds(tokens), 0, tokens * light.per_token_s * training_.gpu.memory_bytes_per_s},
      kElementwiseBackward, layer);
  if (block.attention || block.recurrence) add_mixing(block, sequence_length, layer);
}

// Each sample is one prompt to the cost model.
void PassCost::add_mixing(const Block& block, int64_t sequence_length, Layer& layer) const {
  const AttentionCost cost({.model = std::make_shared<Model>(Model{.layers = {{{block}}}}),
                            .gpu = gpu_,
                            .layout = {.tp = training_.tp},
                            .coefficients = c_});
  const Attention attention = block.attention.value_or(Attention());
  const int span = std::max(attention.window, attention.top_k);
  Batch prompt;
  prompt.add_chunk(0, static_cast<int>(sequence_length), true, span > 0 ? span : sequence_length);
  const double head_values =
      1.0 * attention.heads / training_.tp * (attention.key_dim + attention.value_dim);
  Work work = Work{cost.steady_seconds(prompt) - cost.launch,
                   attention.flops(sequence_length) / training_.tp,
                   2 * head_values * sequence_length * training_.value_bytes()} *
              training_.samples();
  work.seconds += cost.launch;
  add_weightless(work, kAttentionBackward, layer);
}

void PassCost::add_experts(const Experts& experts, int tp, const GroupLoad& load,
                           Layer& layer) const {
  const Gemm expert = fuse_expert({.matrices = as_trained(experts.matrices)}, tp, gpu_);
  add_to_all_passes({grouped_gemm_seconds(expert, load, c_),
                     load.rows * expert.row_compute_s * peak_flops(gpu_, format_),
                     (load.experts * expert.weight_s + load.rows * expert.row_memory_s) *
                         training_.gpu.memory_bytes_per_s},
                    layer);
}

void PassCost::add_measured(const OperatorCall& call, bool has_input_gradient, double times,
                            Layer& layer) const {
  const Work forward = Work{measured()->infer_seconds(call), call.flops,
                            (call.values + call.weights) * training_.value_bytes()} *
                       times;
  // A product's two gradients are alike. Another operator's weights get theirs on the way.
  const bool two_gradients = call.flops > 0 && call.weights > 0;
  Work gradient = forward;
  gradient.seconds =
      (times * measured()->train_seconds(call) - forward.seconds) / (two_gradients ? 2 : 1);
  layer.forward.work += forward;
  if (has_input_gradient) layer.input_gradient.work += gradient;
  if (two_gradients) layer.weight_gradient.work += gradient;
}

Work PassCost::update(double parameters) const {
  Work work = memory_bound(parameters * kUpdateBytes / training_.value_bytes());
  if (measured()) {
    work.seconds =
        kWeightsInLayer * measured()->train_seconds({.kind = OperatorClass::kUpdate,
                                                     .weights = parameters / kWeightsInLayer});
  }
  return work;
}

}  // namespace tokenyard::astra
