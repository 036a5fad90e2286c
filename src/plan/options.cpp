#include "plan/options.h"

#include <algorithm>
#include <bit>

namespace tokenyard {
namespace {

constexpr int kMostSequences = 1024;

// The likeliest winner first, so that the others have a result to beat.
std::vector<int> token_budgets(const PlanQuestion& question, const Traffic& traffic) {
  if (question.max_num_batched_tokens) return {*question.max_num_batched_tokens};
  std::vector<int> budgets = {2048, 8192, 512};
  if (traffic.mean_input > 8192) budgets.push_back(32768);
  if (const auto seqs = question.max_num_seqs) {
    std::erase_if(budgets, [&](int budget) { return budget < *seqs; });
    if (budgets.empty()) budgets.push_back(*seqs);
  }
  return budgets;
}

void add_options(Fleet fleet, const PlanQuestion& question, const Traffic& traffic,
                 std::vector<Option>& options) {
  EngineConfig& engine = fleet.deployment.engine;
  const auto add = [&](int64_t seqs) {
    engine.max_num_seqs = static_cast<int>(seqs);
    if (!plan_memory(fleet.deployment).fits()) return;
    options.push_back({fleet, estimate_capacity(fleet.deployment, traffic)});
  };
  if (question.max_num_seqs) return add(*question.max_num_seqs);

  // Each place in the batch takes memory from the cache, so offer little more than can be used.
  const int most = std::min(engine.max_num_batched_tokens, kMostSequences);
  engine.max_num_seqs = 1;
  if (!plan_memory(fleet.deployment).fits()) return;
  Deployment unlimited = fleet.deployment;
  unlimited.engine.num_gpu_blocks = plan_memory(unlimited).pool.blocks();
  unlimited.engine.max_num_seqs = most;
  const int useful = estimate_capacity(unlimited, traffic).sequences;
  add(std::min<int64_t>(std::bit_ceil<unsigned>(2 * useful), most));

  // A tight limit makes bursts wait, instead of slowing or preempting those that run.
  if (useful < most && useful >= 4) add(useful * 3 / 4);
}

}  // namespace

std::vector<std::vector<Option>> list_options(const PlanQuestion& question,
                                              const Traffic& traffic) {
  std::vector<std::vector<Option>> by_layout;
  for (Fleet fleet : question.fleets) {
    Deployment& deployment = fleet.deployment;
    for (const Layout& layout : usual_layouts(*deployment.model, deployment.gpu, question.layout)) {
      const int64_t gpus = int64_t{layout.gpus()} * question.replicas.value_or(1);
      if (gpus > question.total_gpus.value_or(Fleet::kMaxGpus)) continue;
      deployment.layout = layout;
      std::vector<Option> options;
      for (const int budget : token_budgets(question, traffic)) {
        deployment.engine.max_num_batched_tokens = budget;
        add_options(fleet, question, traffic, options);
      }
      if (!options.empty()) by_layout.push_back(std::move(options));
    }
  }
  return by_layout;
}

}  // namespace tokenyard
