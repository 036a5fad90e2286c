#include "report/json.h"
#include "report/json_values.h"

namespace tokenyard {
namespace {

Json accuracy_json(const std::optional<Accuracy>& accuracy) {
  if (!accuracy) return {};
  return {{"mean_error", accuracy->mean_error},
          {"median_error", accuracy->median_error},
          {"bias", accuracy->bias},
          {"coverage", or_null(accuracy->coverage)}};
}

Json score_json(const Score& score) {
  return {{"runs", score.runs},
          {"infeasible", score.infeasible},
          {"ttft", accuracy_json(score.ttft)},
          {"tpot", accuracy_json(score.tpot)},
          {"e2el", accuracy_json(score.e2el)}};
}

Json run_json(const MeasuredRun& run, const Prediction& prediction) {
  const Deployment& deployment = run.fleet.deployment;
  const int64_t clients = run.workload.max_concurrency;
  Json json = {{"source", run.source},
               {"model", run.model},
               {"gpu", deployment.gpu.id},
               {"engine", deployment.engine.name()},
               {"quantization", name_of(deployment.model->weight_type())},
               {"fleet", run.fleet.describe()},
               {"input_len", run.shape.input_tokens},
               {"output_len", run.shape.output_tokens},
               {"concurrency", clients > 0 ? Json(clients) : Json()},
               {"request_rate", or_null(run.workload.mean_rate())},
               {"ttft_ms", or_null(run.measured.ttft_ms)},
               {"tpot_ms", or_null(run.measured.tpot_ms)},
               {"e2el_ms", or_null(run.measured.e2el_ms)},
               {"predicted_ttft_ms", or_null(prediction.means.ttft_ms)},
               {"predicted_tpot_ms", or_null(prediction.means.tpot_ms)},
               {"predicted_e2el_ms", or_null(prediction.means.e2el_ms)}};
  json.update(uncertainty_json(prediction.uncertainty, prediction.means.ttft_ms.value_or(0),
                               prediction.means.tpot_ms.value_or(0)));
  json["infeasible"] = prediction.infeasible ? Json(prediction.infeasible->what()) : Json();
  return json;
}

Json predictions_json(std::span<const MeasuredRun> runs, std::span<const Prediction> predictions) {
  if (predictions.empty()) return {};
  Json json = {{"summary", score_json(score(runs, predictions))}};
  for (const auto& [grouping, label] : run_groupings()) {
    for (const auto& [name, group] : score_by(label, runs, predictions))
      json["by_" + grouping][name] = score_json(group);
  }
  for (size_t i = 0; i < runs.size(); ++i)
    json["runs"].push_back(run_json(runs[i], predictions[i]));
  return json;
}

}  // namespace

std::string to_json(const ValidationReport& report) {
  Json json = {{"profile", report.profile}};
  json.update(predictions_json(report.runs, report.predictions));
  return dump(json) + "\n";
}

std::string to_json(const CalibrationReport& report) {
  const Calibration& calibration = report.calibration;
  Json json = {{"prior", report.prior},
               {"profile", or_null(report.path)},
               {"before", predictions_json(report.runs, calibration.before)},
               {"after", nullptr},
               {"fitted", predictions_json(report.runs, calibration.fitted)},
               {"model_left_out", nullptr},
               {"kernels", Json::object()}};
  for (const CrossValidation& check : calibration.checks) {
    Json& entry = json[check.left_out == "model" ? "model_left_out" : "after"];
    entry = {{"left_out", check.left_out}, {"groups", check.groups}};
    entry.update(predictions_json(report.runs, check.predictions));
  }
  for (const auto& [kernel, accuracy] : calibration.kernels) {
    json["kernels"][kernel] = {{"rows", accuracy.rows},
                               {"median_error_before", accuracy.median_error_before},
                               {"median_error", accuracy.median_error}};
  }
  return dump(json) + "\n";
}

}  // namespace tokenyard
