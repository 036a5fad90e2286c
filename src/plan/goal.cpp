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
    if (const auto fixed = question_.replicas) return {*fixed, *fixed, *fixed, 1};
    const Workload& workload = question_.workload;
    const Layout& layout = option.fleet.deployment.layout;
    const double needed =
        workload.max_concurrency > 0
            ? 1.0 * workload.max_concurrency / (option.capacity.sequences * layout.dp)
            : *workload.mean_rate() / option.capacity.requests_per_s;
    const int most =
        std::max(std::min(kMostGpus / layout.gpus(), Fleet::kMaxRoutes / option.fleet.routers), 1);
    const int guess = static_cast<int>(std::clamp<double>(std::ceil(needed), 1, most));
    return {1, std::min(kMostSpare * (guess + 1), most), guess, guess / 8 + 1};
  }

  int replicas(const Option& /*option*/, int dial) const override { return dial; }
  Workload workload(int /*dial*/) const override { return question_.workload; }

  // A lone GPU type may have no price.
  double score(const Option& option, int dial) const override {
    const Deployment& deployment = option.fleet.deployment;
    const double price = deployment.gpu.price_per_hour;
    return dial * deployment.layout.gpus() * (price > 0 ? price : 1);
  }

 private:
  static constexpr int kMostGpus = 100'000;
  static constexpr int kMostSpare = 64;  // Times the estimate; past it, requests run alone anyway.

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
    const double capacity = option.capacity.requests_per_s * replicas(option, 0);
    const int guess = static_cast<int>(std::log(capacity) / std::log(kNotch));
    return {guess - 50, guess + 350, guess, 12};
  }

  int replicas(const Option& option, int /*dial*/) const override {
    return question_.replicas.value_or(*question_.total_gpus /
                                       option.fleet.deployment.layout.gpus());
  }
  Workload workload(int dial) const override { return scaled(base_, rate(dial) / base_rate_); }
  double score(const Option& /*option*/, int dial) const override { return 1 / rate(dial); }

 private:
  static constexpr double kNotch = 0.98;
  static double rate(int dial) { return std::pow(kNotch, dial); }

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
