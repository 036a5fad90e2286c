#include "plan/options.h"

#include <algorithm>
#include <bit>

#include "launch/support.h"

namespace tokenyard {
namespace {

constexpr int kMostSequences = 1024;
constexpr double kWorthOverlapping = 1.05;

// The likeliest winner first, so that the others have a result to beat.
std::vector<int> token_budgets(const Fixed& fixed, const Deployment& deployment,
                               const Traffic& traffic) {
  if (fixed.max_num_batched_tokens) return {*fixed.max_num_batched_tokens};
  std::vector<int> budgets = {2048, 8192, 512};
  if (deployment.role == Role::kPrefill) budgets = {8192, 2048};
  if (deployment.role == Role::kDecode) budgets = {2048};
  const bool long_steps = traffic.mean_input > 8192 || deployment.layout.dwdp > 1;
  if (long_steps && deployment.role != Role::kDecode) budgets.push_back(32768);
  if (const auto seqs = fixed.max_num_seqs) {
    std::erase_if(budgets, [&](int budget) { return budget < *seqs; });
    if (budgets.empty()) budgets.push_back(*seqs);
  }
  return budgets;
}

std::vector<Layout> layouts_of(const Deployment& deployment, const LayoutFilter& fixed) {
  std::vector<Layout> layouts = usual_layouts(*deployment.model, deployment.gpu, fixed);
  if (deployment.role != Role::kPrefill || fixed.dwdp) return layouts;
  for (const int ranks : {2, 4, 8, 16}) {
    LayoutFilter shared = fixed;
    shared.dwdp = ranks;
    std::ranges::copy(usual_layouts(*deployment.model, deployment.gpu, shared),
                      std::back_inserter(layouts));
  }
  return layouts;
}

class OptionLister {
 public:
  OptionLister(const PlanQuestion& question, const Traffic& traffic)
      : question_(question), traffic_(traffic) {}

  std::vector<Option> list(Fleet fleet) const {
    std::vector<Option> options;
    for (const int budget : token_budgets(question_.fixed, fleet.deployment, traffic_)) {
      fleet.deployment.engine.max_num_batched_tokens = budget;
      for (const int seqs : sequence_limits(fleet)) {
        fleet.deployment.engine.max_num_seqs = seqs;
        if (plan_memory(fleet.deployment).fits()) options.push_back(with_best_overlap(fleet));
      }
    }
    return options;
  }

 private:
  Option option_of(const Fleet& fleet) const {
    const Margin margin = margin_for(fleet, traffic_, question_.margin);
    return {fleet, estimate_capacity(fleet.deployment, traffic_, margin), margin};
  }

  // Only across the network is there enough to hide.
  Option with_best_overlap(Fleet fleet) const {
    Option plain = option_of(fleet);
    Deployment& deployment = fleet.deployment;
    const Layout& layout = deployment.layout;
    if (question_.fixed.overlap || layout.dp == 1 ||
        layout.stage_gpus() <= deployment.gpu.linked_gpus)
      return plain;
    deployment.engine.overlap = true;
    if (find_engine_fault(deployment)) return plain;
    Option overlapped = option_of(fleet);
    return overlapped.capacity.requests_per_s > kWorthOverlapping * plain.capacity.requests_per_s
               ? overlapped
               : plain;
  }

  // Each place in the batch takes memory from the cache, so offer little more than can be used.
  std::vector<int> sequence_limits(Fleet fleet) const {
    if (question_.fixed.max_num_seqs) return {*question_.fixed.max_num_seqs};
    EngineConfig& engine = fleet.deployment.engine;
    const int most =
        std::clamp(engine.max_num_batched_tokens / engine.speculation.width(), 1, kMostSequences);
    engine.max_num_seqs = 1;
    const MemoryPlan memory = plan_memory(fleet.deployment);
    if (!memory.fits()) return {};
    engine.num_gpu_blocks = memory.pool.blocks();
    engine.max_num_seqs = most;
    const int useful = option_of(fleet).capacity.sequences;
    std::vector<int> limits = {std::min<int>(std::bit_ceil<unsigned>(2 * useful), most)};

    // A tight limit makes bursts wait, instead of slowing or preempting those that run.
    if (useful < most && useful >= 4 && fleet.deployment.role == Role::kBoth)
      limits.push_back(useful * 3 / 4);
    return limits;
  }

  const PlanQuestion& question_;
  const Traffic& traffic_;
};

}  // namespace

std::vector<std::vector<Option>> list_options(const PlanQuestion& question,
                                              const Traffic& traffic) {
  const OptionLister lister(question, traffic);
  std::vector<std::vector<Option>> runnable;
  std::vector<std::vector<Option>> others;
  for (Fleet fleet : question.fleets) {
    for (const Layout& layout : layouts_of(fleet.deployment, question.fixed.layout)) {
      const int64_t gpus = int64_t{layout.gpus()} * question.fixed.replicas.value_or(1);
      if (gpus > question.total_gpus.value_or(Fleet::kMaxGpus)) continue;
      fleet.deployment.layout = layout;
      std::vector<Option> options = lister.list(fleet);
      if (!options.empty() && runnable.empty()) others.push_back(options);
      std::erase_if(options, [](const Option& option) {
        return find_engine_fault(option.fleet.deployment).has_value();
      });
      if (!options.empty()) runnable.push_back(std::move(options));
    }
  }
  return runnable.empty() ? others : runnable;
}

}  // namespace tokenyard
