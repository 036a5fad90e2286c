#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <numeric>

#include "base/text.h"
#include "io/format.h"
#include "report/text.h"
#include "report/text_table.h"

namespace tokenyard {
namespace {

constexpr size_t kListedRuns = 10;

// Errors may exceed 100%, and have a sign.
std::string error_text(double error, bool with_sign = false) {
  return with_sign ? fmt::format("{:+.0f}%", 100 * error) : fmt::format("{:.1f}%", 100 * error);
}

class ScoreTable {
 public:
  explicit ScoreTable(const std::string& title) {
    table_.add({"", "", "TPOT", "error", "", "In its", "TTFT", "error", "", "In its"});
    table_.add({title, "Runs", "mean", "median", "bias", "interval", "mean", "median", "bias",
                "interval"});
  }

  void add(const std::string& name, const Score& score) {
    std::vector<std::string> cells = {name, with_commas(score.runs)};
    for (const auto& accuracy : {score.tpot, score.ttft}) {
      if (accuracy) {
        cells.insert(cells.end(),
                     {error_text(accuracy->mean_error), error_text(accuracy->median_error),
                      error_text(accuracy->bias, true),
                      accuracy->coverage ? percent(*accuracy->coverage) : ""});
      } else {
        cells.resize(cells.size() + 4);
      }
    }
    table_.add(cells);
  }
  void add_heading(const std::string& text) { table_.add({text}); }
  std::string render() const { return table_.render(); }

 private:
  TextTable table_{"lrrrrrrrrr"};
};

std::string mean_errors(const Score& score) {
  std::vector<std::string> parts;
  if (score.tpot) parts.push_back(error_text(score.tpot->mean_error) + " on TPOT");
  if (score.ttft) parts.push_back(error_text(score.ttft->mean_error) + " on TTFT");
  if (score.e2el) parts.push_back(error_text(score.e2el->mean_error) + " end to end");
  return join(parts, ", ");
}

double worst_miss(const MeasuredRun& run, const Prediction& prediction) {
  const auto miss = [](auto measured, auto predicted) {
    return measured && predicted ? std::abs(std::log(*predicted / *measured)) : 0;
  };
  return std::max(2 * miss(run.measured.tpot_ms, prediction.means.tpot_ms),
                  miss(run.measured.ttft_ms, prediction.means.ttft_ms));
}

std::string run_table(const ValidationReport& report) {
  std::vector<size_t> order(report.runs.size());
  std::iota(order.begin(), order.end(), 0);
  const bool all = order.size() <= 2 * kListedRuns;
  if (!all) {
    std::ranges::stable_sort(order, std::greater(), [&](size_t i) {
      return worst_miss(report.runs[i], report.predictions[i]);
    });
    order.resize(kListedRuns);
  }
  const auto millis = [](std::optional<double> value) { return value ? rounded(*value) : ""; };
  const bool whole = std::ranges::any_of(
      order, [&](size_t i) { return report.runs[i].measured.e2el_ms.has_value(); });
  TextTable table("llrrrrrrr");
  const auto add = [&](std::vector<std::string> cells) {
    if (!whole) cells.resize(cells.size() - 2);
    table.add(std::move(cells));
  };
  add({"", "", "", "TPOT", "ms", "TTFT", "ms", "Latency", "ms"});
  add({all ? "Run" : "The worst runs", "Fleet", "Load", "measured", "simulated", "measured",
       "simulated", "measured", "simulated"});
  for (const size_t i : order) {
    const MeasuredRun& run = report.runs[i];
    const MeanLatencies& means = report.predictions[i].means;
    const auto rate = run.workload.mean_rate();
    const int64_t clients = run.workload.max_concurrency;
    add({std::filesystem::path(run.source).filename(),
         run.fleet.deployment.gpu.name + ", " + run.fleet.describe(),
         rate ? rounded(*rate) + "/s"
              : count_of(clients > 0 ? clients : run.workload.num_requests, "client"),
         millis(run.measured.tpot_ms), millis(means.tpot_ms), millis(run.measured.ttft_ms),
         millis(means.ttft_ms), millis(run.measured.e2el_ms), millis(means.e2el_ms)});
  }
  return table.render();
}

std::string cautions(std::span<const MeasuredRun> runs, std::span<const Prediction> predictions) {
  std::string text;
  size_t infeasible = 0;
  std::map<std::string, int> thin;
  for (size_t i = 0; i < runs.size(); ++i) {
    for (const std::string& trait : predictions[i].uncertainty.extrapolations) ++thin[trait];
    if (!predictions[i].infeasible || ++infeasible > kListedRuns) continue;
    text += fmt::format("  {}: {}\n", runs[i].source, predictions[i].infeasible->what());
  }
  if (infeasible > 0)
    text = fmt::format("\nHeld to be infeasible, which counts as an error of 100%: {}.\n{}",
                       count_of(infeasible, "run"), text);
  std::vector<std::string> traits;
  traits.reserve(thin.size());
  for (const auto& [trait, count] : thin)
    traits.push_back(fmt::format("{} ({})", trait, count_of(count, "run")));
  return thin.empty() ? text
                      : text + fmt::format("\nLittle data lies behind: {}.\n", join(traits, ", "));
}

std::string kernel_table(const Calibration& calibration) {
  TextTable table("lrrr");
  table.add({"", "", "Median", "error"});
  table.add({"Kernel", "Timings", "before", "fitted"});
  for (const auto& [kernel, accuracy] : calibration.kernels) {
    table.add({kernel, with_commas(accuracy.rows), error_text(accuracy.median_error_before),
               error_text(accuracy.median_error)});
  }
  return table.render();
}

std::string calibration_verdict(const CalibrationReport& report) {
  const Calibration& calibration = report.calibration;
  const Score before = score(report.runs, calibration.before);
  std::string text = fmt::format("Mean error on {}\n  before: {}\n", count_of(before.runs, "run"),
                                 mean_errors(before));
  if (calibration.checks.empty()) {
    return text +
           fmt::format("  fitted: {}\nThat is not cross-validated, so expect more on other runs.\n",
                       mean_errors(score(report.runs, calibration.fitted)));
  }
  const Score after = score(report.runs, calibration.checks[0].predictions);
  text += fmt::format("  after:  {}, cross-validated\n", mean_errors(after));
  return text;
}

// Why the new profile should not be used, if so.
std::string objection(const CalibrationReport& report) {
  constexpr double kAbsurdError = 0.5;
  const auto errors = [&](const std::vector<Prediction>& predictions) {
    const Score s = score(report.runs, predictions);
    return std::pair(s.tpot.value_or(Accuracy()), s.ttft.value_or(Accuracy()));
  };
  const Calibration& calibration = report.calibration;
  if (report.runs.empty()) return "";
  if (errors(calibration.fitted).first.median_error > kAbsurdError) {
    return "The fit stays far from these runs: check their settings, and that times are in "
           "milliseconds.\n";
  }
  if (calibration.checks.empty()) return "";
  const auto before = errors(calibration.before);
  const auto after = errors(calibration.checks[0].predictions);
  const bool better = after.first.mean_error + after.second.mean_error <
                      before.first.mean_error + before.second.mean_error;
  return better ? "" : "The fit does not predict better: keep the profile that you had.\n";
}

}  // namespace

std::string to_text(const ValidationReport& report) {
  const Score all = score(report.runs, report.predictions);
  const std::string errors = mean_errors(all);
  std::string text = fmt::format(
      "Simulated {} with the profile {}. {}\n", count_of(all.runs, "run"), quote(report.profile),
      errors.empty() ? "None has a measured latency." : "Mean error: " + errors + ".");
  if (!errors.empty()) {
    ScoreTable table("");
    table.add("All", all);
    for (const auto& [grouping, label] : run_groupings()) {
      const auto scores = score_by(label, report.runs, report.predictions);
      if (scores.size() == 1) continue;
      table.add_heading("By " + (grouping == "gpu" ? "GPU" : grouping));
      for (const auto& [name, group] : scores) table.add("  " + name, group);
    }
    text += "\n" + table.render();
  }
  return text + "\n" + run_table(report) + cautions(report.runs, report.predictions);
}

std::string to_text(const CalibrationReport& report) {
  const Calibration& calibration = report.calibration;
  std::string text;
  if (!report.runs.empty()) {
    ScoreTable table("");
    table.add("Before, with " + quote(report.prior), score(report.runs, calibration.before));
    for (const CrossValidation& check : calibration.checks) {
      table.add(fmt::format("After, left out by {} ({})", check.left_out, check.groups),
                score(report.runs, check.predictions));
    }
    table.add("After, on the runs fitted", score(report.runs, calibration.fitted));
    text = calibration_verdict(report) + "\n" + table.render() +
           cautions(report.runs, calibration.fitted) + "\n";
  }
  if (!calibration.kernels.empty()) text += kernel_table(calibration) + "\n";
  if (const std::string why = objection(report); !why.empty()) return text + why;
  if (!report.path) return text + "Nothing was written: add --out FILE to keep the profile.\n";
  std::vector<std::string> flags = {"--profile", *report.path};
  const auto version = [](const MeasuredRun& run) { return run.fleet.deployment.engine.version; };
  if (!report.runs.empty() && !version(report.runs[0]).empty() &&
      std::ranges::count(report.runs, version(report.runs[0]), version) ==
          std::ssize(report.runs)) {
    flags.insert(flags.end(), {"--engine-version", version(report.runs[0])});
  }
  return text + fmt::format("To use it, give plan, simulate or design: {}\n",
                            printable(shell_line(flags)));
}

}  // namespace tokenyard
