#include "report/json_values.h"
#include "report/vision.h"

namespace tokenyard::vision {
namespace {

Json scaled(const std::optional<double>& value, double factor) {
  return value ? Json(*value * factor) : Json();
}

Json case_json(const Case& of, const Comparison& comparison) {
  return {
      {"device", comparison.labels[of.device]}, {"network", name_in(kNetworks, of.job.network)},
      {"task", name_in(kTasks, of.job.task)},   {"framework", name_in(kFrameworks, of.framework)},
      {"mode", name_in(kModes, of.mode)},       {"keeps_memory", of.keeps_memory},
      {"image_size", of.job.image_size}};
}

Json timing_json(const Timing& timing) {
  return {{"median_ms", 1e3 * timing.median_s},
          {"interval_ms", {1e3 * timing.interval_s.low, 1e3 * timing.interval_s.high}},
          {"steps", timing.steps},
          {"first_step_ms", 1e3 * timing.first_step_s},
          {"peak_bytes", timing.peak_bytes},
          {"parameters", timing.parameters},
          {"first_loss", or_null(timing.first_loss)},
          {"last_loss", or_null(timing.last_loss)},
          {"outputs", timing.outputs}};
}

Json row_json(const Row& row, const Comparison& comparison) {
  const Measurement& measurement = row.measurement;
  Json json = case_json(measurement.of, comparison);
  json.update({{"batch_size", measurement.of.job.batch_size},
               {"for_memory", measurement.for_memory},
               {"status", name_in(kStatuses, measurement.status)},
               {"cause", measurement.cause.empty() ? Json() : Json(measurement.cause)}});
  const Json timing = timing_json(measurement.timing.value_or(Timing()));
  for (const auto& [key, value] : timing.items()) json[key] = measurement.timing ? value : Json();
  json.update({{"predicted_ms", scaled(row.predicted_s, 1e3)},
               {"prediction_error", or_null(row.error())},
               {"speedup", or_null(row.over_baseline)},
               {"speed_over_pytorch", or_null(row.over_pytorch)},
               {"speed_over_eager", or_null(row.over_eager)},
               {"output_difference", or_null(row.output_difference)},
               {"epoch_s", or_null(row.epoch_s)},
               {"epoch_cost", or_null(row.epoch_cost)}});
  return json;
}

Json device_json(const Device& device, const std::string& label) {
  const auto if_any = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  const bool priced = device.gpu && device.gpu->price_per_hour > 0;
  return {{"label", label},
          {"name", device.name},
          {"host", if_any(device.host)},
          {"price_per_hour", priced ? Json(device.gpu->price_per_hour) : Json()},
          {"versions", device.versions},
          {"profile", if_any(device.profile)}};
}

Json points_json(const std::vector<Point>& points, const char* key) {
  Json json = Json::array();
  for (const Point& point : points) json.push_back({{key, point.x}, {"bytes", point.y}});
  return json;
}

Json batches_json(const BatchFit& fit) {
  Json json = {{"fixed_bytes", fit.fixed_bytes},
               {"sample_bytes", fit.sample_bytes},
               {"points", points_json(fit.points, "batch_size")},
               {"largest_batches", Json::array()}};
  for (const BatchFit::Limit& limit : fit.limits) {
    const auto end = [&](double Interval::*side) {
      const bool known = limit.interval && std::isfinite(*limit.interval.*side);
      return known ? Json(std::llround(*limit.interval.*side)) : Json();
    };
    json["largest_batches"].push_back({{"device", limit.device},
                                       {"batch_size", limit.batch_size},
                                       {"low", end(&Interval::low)},
                                       {"high", end(&Interval::high)}});
  }
  return json;
}

Json values_json(const std::vector<Trend::Value>& values) {
  Json json = Json::array();
  for (const Trend::Value& value : values) {
    json.push_back({{"year", value.year},
                    {"bytes", value.bytes},
                    {"interval_bytes", {value.interval.low, value.interval.high}}});
  }
  return json;
}

}  // namespace

std::string to_json(const Comparison& comparison) {
  Json json = {{"version", Results::kVersion},
               {"verdict", verdict_of(comparison)},
               {"baseline", comparison.labels[comparison.baseline]},
               {"epoch_samples", comparison.epoch_samples}};
  for (const char* key : {"devices", "cases", "memory", "paper"}) json[key] = Json::array();
  for (size_t i = 0; i < comparison.devices.size(); ++i)
    json["devices"].push_back(device_json(comparison.devices[i], comparison.labels[i]));
  for (const Row& row : comparison.rows) json["cases"].push_back(row_json(row, comparison));
  for (const auto& [of, fit] : comparison.memory) {
    json["memory"].push_back(case_json(of, comparison));
    json["memory"].back().update(batches_json(fit));
  }
  for (const PaperRow& row : comparison.paper) {
    json["paper"].push_back({{"network", name_in(kNetworks, row.network)},
                             {"predicted_ms", 1e3 * row.predicted_s},
                             {"published_ms", 1e3 * row.published_s},
                             {"published_speedup", row.published_speedup}});
  }
  return dump(json) + "\n";
}

std::string to_json(const Projection& projection) {
  Json json = {{"trend", nullptr},
               {"batches", projection.batches ? batches_json(*projection.batches) : Json()}};
  if (const auto& trend = projection.trend) {
    json["trend"] = {{"degree", trend->degree},
                     {"error_bytes", trend->errors},
                     {"projections", values_json(trend->projections)},
                     {"points", points_json(trend->points, "year")},
                     {"curve", values_json(trend->curve)}};
  }
  return dump(json) + "\n";
}

}  // namespace tokenyard::vision
