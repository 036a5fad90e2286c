#include "sim/result.h"

#include <algorithm>

namespace tokenyard {

void EngineTotals::add(const EngineTotals& other, int gpus) {
  steps += other.steps;
  prefill_tokens += other.prefill_tokens;
  decode_tokens += other.decode_tokens;
  gpu_time.add(other.gpu_time, gpus);
}

double Run::mean_gpus() const {
  return result.scaling ? ratio(result.gpu_hours * 3600, result.summary.duration_s) : fleet.gpus();
}

double SimResult::cost_per_million_output_tokens() const {
  return ratio(cost * 1e6, summary.totals.output_tokens);
}

double SimResult::cost_per_million_tokens() const {
  return ratio(cost * 1e6, summary.totals.input_tokens + summary.totals.output_tokens);
}

std::array<std::pair<std::string_view, double>, 7> SimResult::gpu_time_shares() const {
  const GpuTime& time = engines.gpu_time;
  const auto share = [&](double seconds) {
    return std::max(ratio(seconds, gpu_hours * 3600), 0.0);
  };
  return {{{"attention", share(time.attention)},
           {"dense", share(time.dense)},
           {"experts", share(time.experts)},
           {"communication", share(time.communication)},
           {"stragglers", share(time.stragglers)},
           {"overhead", share(time.overhead)},
           {"idle", std::max(1 - share(time.total()), 0.0)}}};
}

}  // namespace tokenyard
