#include "cost/memory.h"

#include <fmt/core.h>

#include <cmath>

#include "base/text.h"

namespace tokenyard {
namespace {

// What one GPU of a pipeline stage holds, in bytes.
struct Stage {
  double weights = 0;
  double full_token = 0;
  double window_token = 0;
  double state = 0;
  double token_activations = 0;  // In the block that needs most.
  double prefetch = 0;           // Under DWDP, the most that a layer pulls.
  int span = 0;
};

double held_bytes(const std::vector<Matrix>& matrices, int tp) {
  double bytes = 0;
  for (const Matrix& matrix : matrices) bytes += matrix.bytes() * share_of(matrix, tp);
  return bytes;
}

double activation_bytes(const std::vector<Matrix>& matrices, int tp) {
  double values = 0;
  for (const Matrix& matrix : matrices) {
    values +=
        (matrix.split == Split::kInputs ? matrix.inputs : matrix.outputs) * share_of(matrix, tp);
  }
  return 2 * values;
}

void add_block(const Block& block, const Deployment& deployment, Stage& stage) {
  const Layout& layout = deployment.layout;
  stage.weights += held_bytes(block.matrices, layout.tp) + 2.0 * block.other_parameters;
  double activations = activation_bytes(block.matrices, layout.tp);
  if (const auto& experts = block.experts) {
    const bool balanced = deployment.engine.balance_experts && layout.ep > 1;
    const int slots = experts->count + (balanced ? deployment.engine.redundant_experts : 0);
    const int64_t held = ceil_div(slots, int64_t{layout.ep} * layout.dwdp);
    stage.weights += held * held_bytes(experts->matrices, layout.expert_tp());
    if (layout.dwdp > 1)
      stage.prefetch = std::max(stage.prefetch, (slots - held) * experts->bytes());
    const double rows = 1.0 * experts->top_k * layout.dp / layout.ep;
    activations += rows * (activation_bytes(experts->matrices, layout.expert_tp()) +
                           2.0 * experts->matrices.front().inputs);
  }
  if (const auto& attention = block.attention) {
    (attention->window > 0 ? stage.window_token : stage.full_token) +=
        attention->cache_bytes_per_token(deployment.engine.kv_cache_type, layout.tp);
    stage.span = std::max({stage.span, attention->window, attention->top_k});
  }
  if (block.recurrence) stage.state += block.recurrence->state_bytes / layout.tp;
  stage.token_activations = std::max(stage.token_activations, activations);
}

Stage measure_stage(const Deployment& deployment, int index) {
  const Model& model = *deployment.model;
  const int tp = deployment.layout.tp;
  const int pp = deployment.layout.pp;
  const int layers = static_cast<int>(model.layers.size());
  Stage stage;
  for (int i = first_layer(index, pp, layers); i < first_layer(index + 1, pp, layers); ++i) {
    for (const Block& block : model.layers[i].blocks) add_block(block, deployment, stage);
  }
  if (index == pp - 1) {
    const double with_draft = 1 + deployment.draft_share() * pp;
    stage.weights *= with_draft;
    stage.full_token *= with_draft;
  }
  stage.weights += 2 * stage.prefetch;  // One buffer fills while the other is read.
  if (index == 0) stage.weights += model.embedding.bytes() / tp + 2.0 * model.other_parameters;
  if (index == pp - 1 && (pp > 1 || !model.tied_embeddings)) {
    stage.weights += model.head.bytes() / tp;
  }
  return stage;
}

double working_bytes(const Deployment& deployment, const Stage& stage) {
  constexpr int kResidualCopies = 4;
  const Coefficients& c = deployment.coefficients;
  const Model& model = *deployment.model;
  const double token = stage.token_activations + 2.0 * kResidualCopies * model.hidden_size;
  const double logits = 4.0 * model.head.outputs * c.logit_copies;
  const double fixed =
      (c.runtime_gib + (deployment.layout.gpus() > 1 ? c.communicator_gib : 0)) * kGiB;
  const double left =
      deployment.gpu.memory_bytes * deployment.engine.gpu_memory_utilization - stage.weights;
  return token * deployment.engine.max_num_batched_tokens +
         logits * deployment.engine.max_num_seqs * deployment.engine.speculation.width() + fixed +
         c.workspace_share * std::max(left, 0.0);
}

// The arguments are shares of the cache that one block, or one state, takes.
KvPool divide_into_pages(double full, double window, double state) {
  constexpr int kPages = KvPool::kPagesPerBlock;
  constexpr double kMorePagesThanAnyPool = 0x1p60;
  const double block = full + window > 0 ? full + window : std::max(state, 1e-9);
  KvPool pool;
  pool.pages = static_cast<int64_t>(1 / block) * kPages;
  pool.full_pages = static_cast<int>(std::ceil(kPages * (full / block)));
  pool.window_pages = window > 0 ? kPages - pool.full_pages : 0;
  pool.state_pages =
      static_cast<int64_t>(std::min(std::ceil(kPages * (state / block)), kMorePagesThanAnyPool));
  return pool;
}

std::string nearest_fit(Deployment deployment) {
  const char* instead = deployment.layout.dwdp > 1 ? " --dwdp 1" : "";
  for (const Layout& layout : usual_layouts(*deployment.model, deployment.gpu)) {
    deployment.layout = layout;
    if (!plan_memory(deployment).fits()) continue;
    return fmt::format(
        "--tp {} --pp {} --dp {} --ep {}{} is the smallest layout that fits; "
        "`tokenyard inspect MODEL --gpu GPU` lists them all",
        layout.tp, layout.pp, layout.dp, layout.ep, instead);
  }
  return "no usual layout fits: try a larger GPU, --quantization, or smaller batch limits";
}

}  // namespace

MemoryPlan plan_memory(const Deployment& deployment) {
  const EngineConfig& engine = deployment.engine;
  const double usable = deployment.gpu.memory_bytes * engine.gpu_memory_utilization;
  MemoryPlan fullest{.usable_bytes = usable};
  double full = 0;
  double window = 0;
  double state = 0;
  int span = 0;
  for (int index = 0; index < deployment.layout.pp; ++index) {
    const Stage stage = measure_stage(deployment, index);
    const MemoryPlan plan{usable, stage.weights, working_bytes(deployment, stage)};
    if (plan.kv_bytes() < fullest.kv_bytes()) fullest = plan;

    // A sequence needs room on every stage, so the tightest one sets each share.
    const double room = std::max(plan.kv_bytes(), 1.0);
    full = std::max(full, stage.full_token * engine.block_size / room);
    window = std::max(window, stage.window_token * engine.block_size / room);
    state = std::max(state, stage.state / room);
    span = std::max(span, stage.span);
  }
  KvPool& pool = fullest.pool = divide_into_pages(full, window, state);
  pool.block_size = engine.block_size;
  pool.span = static_cast<int>(ceil_div(span, engine.block_size) * engine.block_size);
  pool.draft_pages =
      ceil_div(engine.speculation.draft_tokens, engine.block_size) * KvPool::kPagesPerBlock;
  if (engine.num_gpu_blocks) pool.pages = *engine.num_gpu_blocks * KvPool::kPagesPerBlock;
  return fullest;
}

void check_deployment(const Deployment& deployment) {
  if (const auto fault = find_fault(deployment.layout, *deployment.model)) throw Error(*fault);
  const MemoryPlan memory = plan_memory(deployment);
  if (memory.fits()) return;
  throw Error(fmt::format("{} does not fit {} at {}: weights take {:.1f} GiB and activations "
                          "{:.1f} of the {:.1f} usable on each GPU, which leaves no KV cache",
                          printable(deployment.model->name), printable(deployment.gpu.name),
                          deployment.layout.describe(), memory.weight_bytes / kGiB,
                          memory.activation_bytes / kGiB, memory.usable_bytes / kGiB),
              nearest_fit(deployment));
}

}  // namespace tokenyard
