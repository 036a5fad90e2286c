#pragma once

#include <nlohmann/json.hpp>

#include <optional>
#include <string>

#include "calibrate/uncertainty.h"
#include "io/json.h"
#include "report/vantage.h"

// What the writers of JSON share.

namespace tokenyard {

using Json = nlohmann::ordered_json;

inline std::string dump(const Json& json) { return json_text(json, 2); }

template <typename Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

Json summary_json(const Summary& summary, Vantage vantage);
Json classes_json(const Workload& workload, std::span<const Summary> classes, Vantage vantage);

inline Json uncertainty_json(const Uncertainty& uncertainty, double ttft_ms, double tpot_ms) {
  const auto interval = [&](const Band& band, double mean) {
    return uncertainty.known() && mean > 0 ? Json{mean * band.low, mean * band.high} : Json();
  };
  return {{"ttft_interval_ms", interval(uncertainty.bands.ttft, ttft_ms)},
          {"tpot_interval_ms", interval(uncertainty.bands.tpot, tpot_ms)},
          {"extrapolations", uncertainty.extrapolations}};
}

}  // namespace tokenyard
