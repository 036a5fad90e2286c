#pragma once

#include <nlohmann/json_fwd.hpp>

#include <span>
#include <string>
#include <vector>

#include "base/distribution.h"
#include "report/time_series.h"
#include "sim/simulate.h"

namespace tokenyard {

// Keeps what a page draws of one run. Its memory does not grow with the run.
class Recorder {
 public:
  static constexpr int kMaxEnginesShown = 32;  // A larger fleet is kept by pool only.

  Recorder(const Fleet& fleet, std::span<const RequestClass> classes);

  void add(const StepRecord& step);
  void add(const RequestRecord& request);

  // Runs share their grids of time, which coarsen as needed to bound the size of the whole.
  static nlohmann::ordered_json to_json(std::span<const Recorder> runs);

 private:
  struct Load {
    TimeSeries running;
    TimeSeries waiting;
    TimeSeries kv_usage;

    void add(Nanos from_ns, Nanos to_ns, const EngineMetrics& metrics);
    nlohmann::ordered_json json(TimeGrid grid, int engines) const;
  };

  // By the time of arrival.
  struct Trend {
    TimeSeries count;
    TimeSeries sum_ms;
    TimeSeries worst_ms{TimeSeries::Merge::kMax};

    void add(Nanos arrival_ns, Nanos latency_ns);
    nlohmann::ordered_json json(TimeGrid grid) const;
  };

  struct Latencies {
    Histogram ttft;
    Histogram tpot;
    Histogram e2el;

    nlohmann::ordered_json json() const;
  };

  nlohmann::ordered_json json(TimeGrid grid, TimeGrid engine_grid) const;

  std::vector<int> pool_engines_;
  std::vector<std::string> class_names_;
  std::vector<Nanos> recorded_ns_;  // How far each engine's steps reach.
  Nanos end_ns_ = 0;

  std::vector<Load> pools_;
  std::vector<Load> engines_;
  TimeSeries held_;
  TimeSeries arrived_;
  TimeSeries completed_;
  TimeSeries failed_;
  Trend ttft_;
  Trend tpot_;
  std::vector<Latencies> classes_;
};

}  // namespace tokenyard
