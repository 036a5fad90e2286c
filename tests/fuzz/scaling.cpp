// The readers of load series and of saved forecasts.

#include <nlohmann/json.hpp>

#include <cmath>

#include "fuzz/target.h"
#include "scale/forecaster.h"
#include "workload/workload.h"

namespace tokenyard {
namespace {

void fuzz_load(std::string_view bytes, const TempDir& dir) {
  const LoadSeries series = read_load(dir.write("load", bytes));
  TY_CHECK(series.step_ns > 0);
  const auto curve = std::make_shared<const LoadCurve>(
      LoadCurve(series.points).with({series.step_ns / 2, series.step_ns, 3}));
  TY_CHECK(std::isfinite(curve->requests()) && curve->peak(0, curve->end_ns()) >= 0);
  RequestStream stream({.num_requests = 200, .load = curve});
  Nanos now_ns = 0;
  while (const std::optional<Request> request = stream.next()) {
    TY_CHECK(request->arrival_ns >= now_ns && request->arrival_ns <= curve->end_ns());
    now_ns = request->arrival_ns;
  }
}

// The LSTM's lists are too long for a fuzzer's input, so the input is laid over a sound file.
void fuzz_forecast(std::string_view bytes, const TempDir& /*dir*/) {
  Forecaster forecaster({});
  auto saved = nlohmann::json::parse(forecaster.save(0));
  const auto changes = nlohmann::json::parse(bytes, nullptr, false);
  if (changes.is_object()) saved.update(changes);
  forecaster.restore(changes.is_object() ? saved.dump() : std::string(bytes), "saved");
  forecaster.observe(5);
  TY_CHECK(std::isfinite(forecaster.forecast().value().blend.upper));
}

std::vector<std::string> forecast_seeds() {
  return {
      R"({"step_ns": 30000000000, "first_step": 7, "loads": [1, 2.5, null, 0, 9], "wall_ns": 5})",
      R"({"awaited": [[1, 2, 3]], "losses": [0.5, 0, 4], "scored": 99, "updates": 3})"};
}

const FuzzRegistration kLoad({"load",
                              fuzz_load,
                              {"src/workload/load_series.cpp", "src/workload/range_query.cpp"}});
const FuzzRegistration kForecast(
    {"forecast", fuzz_forecast, {"src/scale/forecaster_file.cpp"}, forecast_seeds});

}  // namespace
}  // namespace tokenyard
