#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "base/distribution.h"
#include "metrics/record.h"

namespace tokenyard {

struct Latency {
  double mean_ms = 0;
  double median_ms = 0;
  double p90_ms = 0;
  double p99_ms = 0;

  bool operator==(const Latency&) const = default;
};

// Sums over requests. Tokens and times count completed ones only.
struct Totals {
  std::array<int64_t, kOutcomes.size()> outcomes{};
  int64_t good = 0;  // Completed within their objectives.
  int64_t slow_ttft = 0;
  int64_t slow_tpot = 0;
  int64_t input_tokens = 0;
  int64_t output_tokens = 0;
  int64_t cached_tokens = 0;
  int64_t preemptions = 0;
  int64_t preempted_requests = 0;

  // These add up to the end-to-end latency.
  double held_s = 0;
  double queued_s = 0;
  double prefill_s = 0;
  double handover_s = 0;  // From the end of the prefill to the client's first token.
  double decode_s = 0;
  double preempted_s = 0;

  void add(const RequestRecord& record, const Objectives& objectives);
  void add(const Totals& other);

  int64_t requests() const;
  int64_t completed() const { return outcomes[0]; }
  int64_t failed() const { return requests() - completed(); }
};

// The results of a run, by the formulas of `vllm bench serve`.
struct Summary {
  Totals totals;
  double duration_s = 0;
  Latency ttft;
  Latency tpot;
  Latency itl;
  Latency e2el;

  double per_second(double amount) const { return ratio(amount, duration_s); }
  double output_throughput() const { return per_second(totals.output_tokens); }
  double request_goodput() const { return per_second(totals.good); }

  // Failed requests count against it.
  double slo_attainment() const { return ratio(totals.good, totals.requests()); }
  double prefix_hit_rate() const { return ratio(totals.cached_tokens, totals.input_tokens); }

  // By name, for reports. Phases are in seconds.
  std::array<std::pair<std::string_view, Latency>, 4> latencies() const;
  std::array<std::pair<std::string_view, double>, 6> mean_phases() const;
};

// Gathers records in bounded memory: percentiles are exact up to kExactRequests, and come from
// histograms beyond. Gaps between tokens are too many for that, and always do.
class Collector {
 public:
  static constexpr int64_t kExactRequests = 1'000'000;

  explicit Collector(std::span<const RequestClass> classes);

  void add(const RequestRecord& record);
  void extend_to(Nanos end_ns) { end_ns_ = std::max(end_ns_, end_ns); }
  Histogram& token_gaps(int class_index) { return classes_[class_index].itl; }

  std::vector<Summary> summarize_classes();
  Summary summarize_all();

 private:
  struct Samples {
    Objectives objectives;
    Totals totals;
    Distribution ttft;
    Distribution tpot;
    Distribution e2el;
    Histogram itl;
  };
  Summary summarize(Samples& samples) const;

  std::vector<Samples> classes_;
  int64_t requests_ = 0;
  Nanos end_ns_ = 0;
};

}  // namespace tokenyard
