#include "calibrate/intervals.h"

#include <algorithm>
#include <cmath>

namespace tokenyard {
namespace {

constexpr double kPriorRuns = 20;  // What the prior's interval is worth.
constexpr double kTail = 0.1;

// Logarithms of measured over predicted, as they would be without extrapolation.
struct Misses {
  std::vector<double> ttft;
  std::vector<double> tpot;
  Bands prior;

  void add(const MeasuredRun& run, const Prediction& prediction) {
    const double width = widening(prediction.uncertainty.extrapolations.size());
    const auto add_to = [&](std::vector<double>& misses, auto measured, auto predicted) {
      if (measured && predicted) misses.push_back(std::log(*measured / *predicted) / width);
    };
    add_to(ttft, run.measured.ttft_ms, prediction.means.ttft_ms);
    add_to(tpot, run.measured.tpot_ms, prediction.means.tpot_ms);
  }
};

Band blend(const std::vector<double>& misses, const Band& prior) {
  if (misses.empty()) return prior;
  const double own = prior.low == prior.high ? 1 : misses.size() / (misses.size() + kPriorRuns);
  const auto end = [&](double q, double prior_end) {
    return std::exp(std::lerp(std::log(prior_end), quantile_of(misses, q), own));
  };
  return {std::clamp(end(kTail, prior.low), 0.01, 1.0),
          std::clamp(end(1 - kTail, prior.high), 1.0, 100.0)};
}

}  // namespace

void add_evidence(const MeasuredRun& run, Profile& profile) {
  for (const std::string& trait : traits_of(run.fleet, run.shape)) ++profile.evidence[trait];
}

std::map<std::string, Bands> fit_bands(const Profile& prior, std::span<const MeasuredRun> runs,
                                       std::span<const Prediction> predictions, bool shared) {
  std::map<std::string, Misses> by_scope;
  for (size_t i = 0; i < runs.size(); ++i) {
    const Fleet& fleet = runs[i].fleet;
    const std::string kind = fleet.prefill ? "fleet=pooled" : "fleet=unpooled";
    const std::string engine = kind + " engine=" + fleet.deployment.engine.name();
    for (const std::string& scope :
         shared ? std::vector{kind, engine}
                : std::vector{engine + " gpu=" + fleet.deployment.gpu.kind}) {
      by_scope[scope].add(runs[i], predictions[i]);
      by_scope[scope].prior = usual_bands(prior, fleet);
    }
  }
  std::map<std::string, Bands> errors = prior.errors;
  for (const auto& [scope, misses] : by_scope) {
    errors[scope] = {blend(misses.ttft, misses.prior.ttft), blend(misses.tpot, misses.prior.tpot)};
  }
  return errors;
}

}  // namespace tokenyard
