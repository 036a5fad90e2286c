#include "plan/goal.h"

#include <algorithm>
#include <cmath>

#include "plan/trial.h"

namespace tokenyard {
namespace {

class CheapestFleet : public Goal {
 public:
  explicit CheapestFleet(const PlanQuestion& question) : question_(question) {}

  Range range(const Option& option) const override {
    if (option.fleet.prefill) return pooled_range(option.fleet);
    if (const auto fixed = question_.fixed.replicas) return {*fixed, *fixed, *fixed, 1};
    const Workload& workload = question_.workload;
    const Layout& layout = option.fleet.deployment.layout;
    const double needed =
        workload.max_concurrency > 0
            ? 1.0 * workload.max_concurrency / (option.capacity.sequences * layout.dp * layout.dwdp)
            : *workload.mean_rate() / option.capacity.requests_per_s;
    const int most = most_replicas(option.fleet);
    const int guess = static_cast<int>(std::clamp<double>(std::ceil(needed), 1, most));
    return {1, std::min(kMostSpare * (guess + 1), most), guess, guess / 8 + 1};
  }

  Fleet fleet(const Option& option, int dial) const override {
    Fleet fleet = option.fleet;
    if (fleet.prefill) fleet.prefill->replicas = prefill_replicas(option.fleet, dial);
    fleet.replicas = dial - (fleet.prefill ? fleet.prefill->replicas : 0);
    return fleet;
  }

  Workload workload(int /*dial*/) const override { return question_.workload; }

  // A lone GPU type may have no price.
  double score(const Option& option, int dial) const override {
    const Fleet& fleet = option.fleet;
    const int prefills = fleet.prefill ? prefill_replicas(fleet, dial) : 0;
    const double gpus = 1.0 * (dial - prefills) * fleet.deployment.layout.gpus() +
                        (fleet.prefill ? prefills * fleet.prefill->deployment.layout.gpus() : 0);
    const double price = fleet.deployment.gpu.price_per_hour;
    return gpus * (price > 0 ? price : 1);
  }

 private:
  static constexpr int kMostGpus = 100'000;
  static constexpr int kMostSpare = 64;  // Times the estimate; past it, requests run alone anyway.
  static constexpr int kMostPooledSpare = 3;  // Each pool has been simulated already.

  static int most_replicas(const Fleet& fleet) {
    int most = INT32_MAX;
    for (const Pool& pool : fleet.pools()) {
      const Layout& layout = pool.deployment.layout;
      most = std::min(
          {most, kMostGpus / layout.gpus(), Fleet::kMaxRoutes / fleet.routers / layout.dwdp});
    }
    return std::max(most, 1);
  }

  Range pooled_range(const Fleet& fleet) const {
    const int guess = fleet.replicas + fleet.prefill->replicas;
    const auto decodes = question_.fixed.replicas;
    const auto prefills = question_.prefill.replicas;
    const int most =
        decodes && prefills ? guess : std::min(kMostPooledSpare * guess, most_replicas(fleet));
    return {decodes.value_or(1) + prefills.value_or(1), most, guess, guess / 30 + 1};
  }

  int prefill_replicas(const Fleet& guessed, int all) const {
    if (question_.prefill.replicas) return *question_.prefill.replicas;
    if (question_.fixed.replicas) return all - *question_.fixed.replicas;
    const double share =
        1.0 * guessed.prefill->replicas / (guessed.prefill->replicas + guessed.replicas);
    return std::clamp(static_cast<int>(std::lround(all * share)), 1, all - 1);
  }

  const PlanQuestion& question_;
};

class HighestGoodput : public Goal {
 public:
  explicit HighestGoodput(const PlanQuestion& question)
      : question_(question), base_(question.workload) {
    if (!base_.mean_rate()) base_.request_rate = 1;
    base_rate_ = *base_.mean_rate();
  }

  Range range(const Option& option) const override {
    const double capacity = option.capacity.requests_per_s * replicas(option);
    const int guess = static_cast<int>(std::log(capacity) / std::log(kNotch));
    return {guess - 50, guess + 350, guess, 12};
  }

  Fleet fleet(const Option& option, int /*dial*/) const override {
    Fleet fleet = option.fleet;
    fleet.replicas = replicas(option);
    return fleet;
  }
  Workload workload(int dial) const override { return scaled(base_, rate(dial) / base_rate_); }
  double score(const Option& /*option*/, int dial) const override { return 1 / rate(dial); }

 private:
  static constexpr double kNotch = 0.98;
  static double rate(int dial) { return std::pow(kNotch, dial); }

  int replicas(const Option& option) const {
    const Fleet& fleet = option.fleet;
    if (fleet.prefill) return fleet.replicas;
    return question_.fixed.replicas.value_or(*question_.total_gpus /
                                             fleet.deployment.layout.gpus());
  }

  const PlanQuestion& question_;
  Workload base_;
  double base_rate_;
};

}  // namespace

std::unique_ptr<Goal> make_goal(const PlanQuestion& question) {
  if (question.total_gpus) return std::make_unique<HighestGoodput>(question);
  return std::make_unique<CheapestFleet>(question);
}

}  // namespace tokenyard
