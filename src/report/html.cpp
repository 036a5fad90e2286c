#include "report/html.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "io/embedded.h"
#include "io/json.h"
#include "report/json.h"
#include "report/json_values.h"

namespace tokenyard {

std::span<const EmbeddedFile> page_files();

namespace {

using Names = std::vector<std::string_view>;

std::string concatenate(const Names& names) {
  std::string text;
  for (const std::string_view name : names) text += text_in(page_files(), name).value();
  return text;
}

// Without a "<", no text of the user's can end the element that holds it.
std::string script_safe(const Json& data) {
  std::string text;
  for (const char c : json_text(data)) {
    text += c == '<' ? std::string_view("\\u003c") : std::string_view(&c, 1);
  }
  return text;
}

// The scripts share one scope, in this order; the last draws the page.
std::string page(const Json& data, const Names& scripts) {
  return fmt::format(
      fmt::runtime(concatenate({"shell"})),
      fmt::arg("style", concatenate({"layout", "controls", "charts"})),
      fmt::arg("data", script_safe(data)),
      fmt::arg("script", concatenate({"format", "dom", "marks", "scale", "chart", "table"}) +
                             concatenate(scripts)));
}

// What --json leaves out, because programs do not need it.
Json wording(std::span<const Fleet> fleets) {
  Json json = {{"model", fleets.front().deployment.model->name}};
  for (const Fleet& fleet : fleets) {
    json["gpus"][fleet.deployment.gpu.id] = fleet.deployment.gpu.name;
  }
  for (const OutcomeText& outcome : kOutcomes) {
    json["failures"][std::string(outcome.name)] = outcome.reason;
  }
  return json;
}

Recorder record(const Run& run) {
  Recorder recorder(run.fleet, run.workload.classes);
  Hooks hooks;
  hooks.on_request = [&](const RequestRecord& request) { recorder.add(request); };
  hooks.on_steps = [&](const StepRecord& step) { recorder.add(step); };
  simulate(run.fleet, run.workload, hooks);
  return recorder;
}

}  // namespace

std::string plan_page(const PlanReport& report) {
  const PlanQuestion& question = report.question;
  Json data = {
      {"report", Json::parse(to_json(report))},
      {"wording", wording(question.fleets)},
      {"question",
       {{"attainment", question.attainment}, {"total_gpus", or_null(question.total_gpus)}}}};
  if (!report.plan.candidates.empty()) {
    const Run& best = report.plan.candidates.front();
    const Recorder recorder = record(best);
    data["recorded"] = Recorder::to_json({&recorder, 1});
    data["question"]["clients"] = best.workload.max_concurrency;
  }
  return page(data,
              {"run", "latency", "replicas", "zoom", "timeline", "breakdown", "frontier", "plan"});
}

std::string simulation_page(std::span<const Run> runs, std::span<const Recorder> recorders) {
  TY_CHECK(!runs.empty() && runs.size() == recorders.size());
  return page(
      {{"report", Json::parse(to_json(runs))},
       {"wording", wording({&runs.front().fleet, 1})},
       {"recorded", Recorder::to_json(recorders)}},
      {"run", "latency", "replicas", "zoom", "timeline", "breakdown", "scaling", "simulate"});
}

std::string evolution_page(std::string_view json) {
  return page({{"report", Json::parse(json)}}, {"zoom", "evolve"});
}

std::string models_page(std::string_view json) {
  return page({{"report", Json::parse(json)}}, {"models"});
}

std::string memory_page(std::string_view json) {
  return page({{"report", Json::parse(json)}}, {"memory"});
}

std::string forecast_page(std::string_view json) {
  return page({{"report", Json::parse(json)}}, {"zoom", "forecast"});
}

std::string validation_page(std::string_view json) {
  return page({{"report", Json::parse(json)}}, {"parity", "validate"});
}

}  // namespace tokenyard
