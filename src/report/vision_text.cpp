#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/units.h"
#include "io/format.h"
#include "report/plot.h"
#include "report/text_table.h"
#include "report/vision.h"

namespace tokenyard::vision {
namespace {

using Cells = std::vector<std::string>;

const std::array<std::string, 4> kNetworkTitles = {"Conv6", "VGG16", "ResNet18", "CycleGAN"};
const std::array<std::string, 2> kFrameworkTitles = {"PyTorch", "TensorFlow"};
const std::array<std::string, 5> kStatusTitles = {"", "out of memory", "timed out", "failed",
                                                  "not run"};

template <typename Format>
std::string or_blank(const std::optional<double>& value, Format format) {
  return value ? format(*value) : "";
}

std::string millis_of(double seconds) { return rounded(1e3 * seconds); }
std::string times_of(double factor) { return rounded(factor) + "×"; }
std::string signed_share(double share) { return fmt::format("{:+.0f}%", 100 * share); }

std::string way_of(const Case& of) {
  return fmt::format("{}{}{}", name_in(kFrameworkTitles, of.framework),
                     of.mode == Mode::kCompiled ? " compiled" : "",
                     of.keeps_memory ? "" : ", memory returned");
}

std::string range_text(const std::vector<double>& values, std::string (*format)(double)) {
  const auto [low, high] = std::ranges::minmax(values);
  return format(low) == format(high) ? format(low) : format(low) + " to " + format(high);
}

// What `pick` gives for the rows that are not only for memory.
template <typename Pick>
std::vector<double> gather(const Comparison& comparison, Pick pick) {
  std::vector<double> values;
  for (const Row& row : comparison.rows) {
    const std::optional<double> value = pick(row, row.measurement.of);
    if (value && !row.measurement.for_memory) values.push_back(*value);
  }
  return values;
}

bool is_plain(const Case& of) {
  return of.framework == Framework::kPyTorch && of.mode == Mode::kEager;
}

Cells findings_of(const Comparison& comparison) {
  Cells found;
  const auto add = [&](const std::string& start, auto pick, auto format, const std::string& end) {
    const std::vector<double> values = gather(comparison, pick);
    if (!values.empty()) found.push_back(start + range_text(values, format) + end);
    return !values.empty();
  };
  for (int device = 0; device < std::ssize(comparison.devices); ++device) {
    const bool guessed = comparison.devices[device].host.empty();
    for (const Task task : {Task::kTrain, Task::kInfer}) {
      const auto pick = [&](const Row& row, const Case& of) {
        const bool counts = of.device == device && of.job.task == task && of.mode == Mode::kEager;
        return counts ? row.over_baseline : std::nullopt;
      };
      const std::string start =
          fmt::format("{} {}{}{} ", comparison.labels[device], guessed ? "is predicted to " : "",
                      name_in(kTasks, task), guessed ? "" : "s");
      if (add(start, pick, times_of, " as fast as " + comparison.labels[comparison.baseline]))
        break;
    }
  }
  add(
      "Predictions of eager PyTorch are off by ",
      [](const Row& row, const Case& of) { return is_plain(of) ? row.error() : std::nullopt; },
      signed_share, "");
  add(
      "TensorFlow runs at ", [](const Row& row, const Case& /*of*/) { return row.over_pytorch; },
      times_of, " of PyTorch's speed");
  add(
      "Compiled steps run at ", [](const Row& row, const Case& /*of*/) { return row.over_eager; },
      times_of, " of the speed of eager ones");
  const auto apart =
      gather(comparison, [](const Row& row, const Case& /*of*/) { return row.output_difference; });
  if (!apart.empty()) {
    found.push_back(
        fmt::format("From the same weights, outputs differ from eager PyTorch's by at most {:.0e} "
                    "of their size",
                    std::ranges::max(apart)));
  }
  if (found.empty()) {
    const auto timed =
        gather(comparison, [](const Row& row, const Case& /*of*/) { return row.seconds(); });
    found.push_back(timed.empty() ? "No case ran to its end"
                                  : "Steps take " + range_text(timed, duration_text));
  }
  return found;
}

// Without the columns that are empty.
std::string render_filled(std::string alignment, std::vector<Cells> rows) {
  for (size_t column = alignment.size(); column-- > 0;) {
    const auto filled = [&](const Cells& row) { return !row[column].empty(); };
    if (std::ranges::count_if(rows, filled) > 1) continue;
    alignment.erase(column, 1);
    for (Cells& row : rows) row.erase(row.begin() + static_cast<int>(column));
  }
  TextTable table(alignment);
  for (Cells& row : rows) table.add(std::move(row));
  return table.render();
}

Cells cells_of(const Row& row, const Comparison& comparison) {
  const Measurement& measurement = row.measurement;
  const std::optional<Timing>& timing = measurement.timing;
  const bool learns = timing && timing->first_loss && timing->last_loss;
  return {
      comparison.devices.size() > 1 ? comparison.labels[measurement.of.device] : "",
      way_of(measurement.of),
      timing ? millis_of(timing->median_s) : name_in(kStatusTitles, measurement.status),
      timing ? millis_of(timing->interval_s.low) + "–" + millis_of(timing->interval_s.high) : "",
      or_blank(row.predicted_s, millis_of),
      or_blank(row.error(), signed_share),
      or_blank(row.over_baseline, times_of),
      or_blank(row.over_pytorch, times_of),
      or_blank(row.over_eager, times_of),
      timing ? bytes_text(timing->peak_bytes) : "",
      or_blank(row.epoch_cost, dollars),
      learns ? rounded(*timing->first_loss) + " → " + rounded(*timing->last_loss) : ""};
}

std::string jobs_text(const Comparison& comparison) {
  std::map<Job, std::vector<Cells>> tables;
  std::string failures;
  for (const Row& row : comparison.rows) {
    const Case& of = row.measurement.of;
    if (!row.measurement.cause.empty()) {
      failures += fmt::format("{} failed in {}: {}\n", name_in(kNetworkTitles, of.job.network),
                              way_of(of), printable(row.measurement.cause));
    }
    if (row.measurement.for_memory) continue;
    std::vector<Cells>& table = tables[of.job];
    if (table.empty()) {
      table.push_back({"Device", "Framework", "Step, ms", "95%", "Predicted", "Error", "Speed-up",
                       "/PyTorch", "/eager", "Memory", "Epoch", "Loss"});
    }
    table.push_back(cells_of(row, comparison));
  }
  std::string text;
  for (const auto& [job, table] : tables) {
    text += fmt::format("\n{} {}, {} × {} images in batches of {}\n{}",
                        name_in(kNetworkTitles, job.network),
                        job.task == Task::kTrain ? "training" : "inference", job.image_size,
                        job.image_size, job.batch_size, render_filled("llrrrrrrrrrr", table));
  }
  return text + fmt::format("\nAn epoch is {} images. What was not run is a prediction alone.\n{}",
                            with_commas(comparison.epoch_samples), failures);
}

std::string limit_text(const BatchFit::Limit& limit) {
  if (!limit.interval) return with_commas(limit.batch_size);
  const auto [low, high] = *limit.interval;
  return fmt::format("{} ({}–{})", with_commas(limit.batch_size), with_commas(std::llround(low)),
                     std::isfinite(high) ? with_commas(std::llround(high)) : "?");
}

std::string memory_text(const Comparison& comparison) {
  if (comparison.memory.empty()) return "";
  std::vector<Cells> rows = {
      {"Network", "Task", "Size", "Framework", "Measured on", "Fixed", "A sample"}};
  for (const BatchFit::Limit& limit : comparison.memory.front().fit.limits)
    rows[0].push_back(limit.device);
  for (const auto& [of, fit] : comparison.memory) {
    rows.push_back({name_in(kNetworkTitles, of.job.network), name_in(kTasks, of.job.task),
                    std::to_string(of.job.image_size), way_of(of),
                    comparison.devices.size() > 1 ? comparison.labels[of.device] : "",
                    bytes_text(std::max(fit.fixed_bytes, 0.0)), bytes_text(fit.sample_bytes)});
    for (const BatchFit::Limit& limit : fit.limits) rows.back().push_back(limit_text(limit));
  }
  return "\nThe largest batch that fits each device, by a line through peak memory; in brackets, "
         "an 80% interval\n" +
         render_filled("llrll" + std::string(rows[0].size() - 5, 'r'), rows);
}

std::string paper_text(const Comparison& comparison) {
  if (comparison.paper.empty()) return "";
  TextTable table("lrrrr");
  table.add({"Network", "Predicted, ms", "Published", "Error", "Its speed-up over 2 Xeon cores"});
  for (const PaperRow& row : comparison.paper) {
    table.add({name_in(kNetworkTitles, row.network), millis_of(row.predicted_s),
               millis_of(row.published_s), signed_share(row.predicted_s / row.published_s - 1),
               fmt::format("{:.0f}×", row.published_speedup)});
  }
  return "\nA training step in PyTorch on a T4, beside arXiv 2603.20920\n" + table.render() +
         "It found inference about 15% faster in TensorFlow. Only VGG16 and ResNet18 are sure to "
         "have its layers.\n";
}

std::string trend_text(const Trend& trend) {
  const Trend::Value& last = trend.projections.back();
  const double first_year = trend.curve.front().year;
  std::vector<Series> series = {{"·", "trend", {}, true}, {"o", "given"}};
  for (const Trend::Value& value : trend.curve)
    series[0].points.push_back({value.year - first_year, value.bytes / kGiB});
  for (const Point& point : trend.points)
    series[1].points.push_back({point.x - first_year, point.y / kGiB});
  TextTable years("lrr");
  years.add({"Year", "Memory", "80% interval"});
  for (const Trend::Value& value : trend.projections) {
    years.add({fmt::format("{:g}", value.year), bytes_text(value.bytes),
               bytes_text(value.interval.low) + " to " + bytes_text(value.interval.high)});
  }
  TextTable degrees("lrl");
  degrees.add({"Degree", "Error with a year left out"});
  for (int degree = 0; degree < std::ssize(trend.errors); ++degree)
    degrees.add({std::to_string(degree), bytes_text(trend.errors[degree]),
                 degree == trend.degree ? "chosen" : ""});
  return fmt::format("{} in {:g}, by a polynomial of degree {} through {}\n\n{}\n{}\n{}",
                     bytes_text(last.bytes), last.year, trend.degree,
                     count_of(std::ssize(trend.points), "point"),
                     plot(series, fmt::format("years from {:g}", first_year), "GiB"),
                     years.render(), degrees.render());
}

}  // namespace

std::string verdict_of(const Comparison& comparison) { return findings_of(comparison).front(); }

std::string to_text(const Comparison& comparison) {
  std::string text;
  for (const std::string& finding : findings_of(comparison))
    text += (text.empty() ? "" : "  ") + printable(finding) + ".\n";
  return text + jobs_text(comparison) + memory_text(comparison) + paper_text(comparison);
}

std::string to_text(const Projection& projection) {
  if (projection.trend) return trend_text(*projection.trend);
  const BatchFit& fit = *projection.batches;
  TextTable table("lr");
  table.add({"GPU", "Largest batch (80% interval)"});
  for (const BatchFit::Limit& limit : fit.limits) table.add({limit.device, limit_text(limit)});
  return fmt::format("{}, and {} for each sample\n\n{}", bytes_text(std::max(fit.fixed_bytes, 0.0)),
                     bytes_text(fit.sample_bytes), table.render());
}

}  // namespace tokenyard::vision
