#include "vision/comparison.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "base/interrupt.h"
#include "base/units.h"
#include "vision/prediction.h"

namespace tokenyard::vision {
namespace {

// By Network, in PyTorch.
constexpr std::array kPaperStepSeconds = {0.153, 0.659, 0.233, 0.510};
constexpr std::array kPaperSpeedups = {246.0, 116.0, 51.0, 11.0};

std::vector<std::string> labels_of(const std::vector<Device>& devices) {
  std::vector<std::string> labels;
  for (const Device& device : devices) {
    const bool shared = std::ranges::count(devices, device.name, &Device::name) > 1;
    std::string label = device.name + (shared && !device.host.empty() ? " on " + device.host : "");
    while (std::ranges::count(labels, label) > 0) label += '\'';
    labels.push_back(label);
  }
  return labels;
}

std::set<Job> jobs_of(const Results& results, const Question& question) {
  std::set<Job> jobs(question.jobs.begin(), question.jobs.end());
  for (const Measurement& each : results.measurements) {
    if (!each.for_memory) jobs.insert(each.of.job);
  }
  return jobs;
}

std::optional<double> difference(const std::vector<double>& ours,
                                 const std::vector<double>& others) {
  if (ours.empty() || ours.size() != others.size()) return std::nullopt;
  double apart = 0;
  double size = 0;
  for (size_t i = 0; i < ours.size(); ++i) {
    apart = std::max(apart, std::abs(ours[i] - others[i]));
    size = std::max(size, std::abs(others[i]));
  }
  return ratio(apart, size);
}

void relate(Comparison& comparison) {
  std::map<Case, const Row*> by_case;
  for (const Row& row : comparison.rows) {
    if (!row.measurement.for_memory && row.seconds()) by_case[row.measurement.of] = &row;
  }
  for (Row& row : comparison.rows) {
    const std::optional<double> seconds = row.seconds();
    if (!seconds || row.measurement.for_memory) continue;
    const Case own = row.measurement.of;
    const auto find = [&](int device, Framework framework, Mode mode) -> const Row* {
      // A GPU's case stands beside a CPU's of either kind.
      for (const bool keeps : {own.keeps_memory, !own.keeps_memory}) {
        const auto found = by_case.find({own.job, device, framework, mode, keeps});
        if (found != by_case.end()) return found->second == &row ? nullptr : found->second;
        if (device == own.device) break;
      }
      return nullptr;
    };
    const auto over = [&](const Row* other) {
      return other ? std::optional(*other->seconds() / *seconds) : std::nullopt;
    };
    row.over_baseline = over(find(comparison.baseline, own.framework, own.mode));
    row.over_pytorch = over(find(own.device, Framework::kPyTorch, own.mode));
    row.over_eager = over(find(own.device, own.framework, Mode::kEager));
    const Row* plain = find(own.device, Framework::kPyTorch, Mode::kEager);
    if (plain && plain->measurement.timing && row.measurement.timing) {
      row.output_difference =
          difference(row.measurement.timing->outputs, plain->measurement.timing->outputs);
    }
    row.epoch_s = *seconds * ceil_div(comparison.epoch_samples, own.job.batch_size);
    const std::optional<Gpu>& gpu = comparison.devices[own.device].gpu;
    if (gpu && gpu->price_per_hour > 0) row.epoch_cost = *row.epoch_s / 3600 * gpu->price_per_hour;
  }
}

void project_memory(Comparison& comparison) {
  std::vector<Gpu> cards;
  for (size_t i = 0; i < comparison.devices.size(); ++i) {
    if (const auto& gpu = comparison.devices[i].gpu)
      cards.emplace_back(*gpu).name = comparison.labels[i];
  }
  std::map<Case, std::vector<Point>> peaks;
  for (const Row& row : comparison.rows) {
    Case any_batch = row.measurement.of;
    const double batch_size = std::exchange(any_batch.job.batch_size, 0);
    if (const auto& timing = row.measurement.timing)
      peaks[any_batch].push_back({batch_size, timing->peak_bytes});
  }
  for (const auto& [any_batch, points] : peaks) {
    if (auto fit = fit_batches(points, cards)) comparison.memory.push_back({any_batch, *fit});
  }
}

}  // namespace

std::optional<double> Row::seconds() const {
  if (measurement.timing) return measurement.timing->median_s;
  return measurement.status == Status::kPredicted ? predicted_s : std::nullopt;
}

std::optional<double> Row::error() const {
  if (!measurement.timing || !predicted_s) return std::nullopt;
  return *predicted_s / measurement.timing->median_s - 1;
}

Job paper_job(Network network, Task task) {
  return {network, task, 224, network == Network::kCycleGan ? 1 : 64};
}

Comparison compare(Results results, const Question& question) {
  const std::set<Job> jobs = jobs_of(results, question);
  for (const Gpu& gpu : question.absent) {
    for (const Job& job : jobs) {
      results.measurements.push_back(
          {.of = {job, static_cast<int>(results.devices.size())}, .status = Status::kPredicted});
    }
    results.devices.push_back({.name = gpu.name, .gpu = gpu});
  }
  std::ranges::stable_sort(results.measurements, {}, &Measurement::of);

  Comparison comparison{results.devices, labels_of(results.devices)};
  const auto cpu = std::ranges::find_if(results.devices, &Device::is_cpu);
  if (cpu != results.devices.end()) comparison.baseline = cpu - results.devices.begin();
  comparison.epoch_samples = question.epoch_samples;
  for (Measurement& measurement : results.measurements) {
    check_interrupt();
    Row& row = comparison.rows.emplace_back(Row{std::move(measurement)});
    if (const auto& gpu = results.devices[row.measurement.of.device].gpu)
      row.predicted_s = predict_seconds(row.measurement.of, *gpu);
  }
  relate(comparison);
  project_memory(comparison);
  for (const Job& job : jobs) {
    if (job != paper_job(job.network, Task::kTrain)) continue;
    const auto index = static_cast<size_t>(job.network);
    comparison.paper.push_back({job.network, predict_seconds({job}, load_gpu("t4")),
                                kPaperStepSeconds[index], kPaperSpeedups[index]});
  }
  return comparison;
}

}  // namespace tokenyard::vision
