#include "calibrate/measured.h"

#include <fmt/core.h>

#include "sim/simulate.h"

namespace tokenyard {

std::string MeasuredRun::deployment_key() const {
  const Deployment& deployment = fleet.deployment;
  std::string key = fmt::format("{} {} {} {}", model, deployment.gpu.id, deployment.engine.name(),
                                name_of(deployment.model->weight_type()));
  for (const Pool& pool : fleet.pools()) key += " " + pool.deployment.layout.describe();
  return key;
}

MeanLatencies predict(const Fleet& fleet, const Workload& workload) {
  const Summary summary = simulate(fleet, workload).summary;
  for (size_t i = 1; i < kOutcomes.size(); ++i) {
    if (summary.totals.outcomes[i] == 0) continue;
    throw Error(
        fmt::format("{} requests fail: {}", summary.totals.outcomes[i], kOutcomes[i].reason),
        "give the settings that the engine ran with");
  }
  MeanLatencies means{summary.ttft.mean_ms, summary.tpot.mean_ms, summary.e2el.mean_ms};
  if (summary.tpot.mean_ms == 0) means.tpot_ms.reset();
  return means;
}

Fleet with_coefficients(Fleet fleet, const Coefficients& coefficients) {
  for (Deployment* deployment : fleet.deployments()) deployment->coefficients = coefficients;
  return fleet;
}

}  // namespace tokenyard
