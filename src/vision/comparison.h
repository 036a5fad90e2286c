// Measurements beside each other, and beside their predictions.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "vision/memory.h"
#include "vision/results.h"

namespace tokenyard::vision {

struct Row {
  Measurement measurement;
  std::optional<double> predicted_s;

  // Speeds, as multiples of the same case's on the baseline, in PyTorch and eager.
  std::optional<double> over_baseline;
  std::optional<double> over_pytorch;
  std::optional<double> over_eager;

  std::optional<double> output_difference;  // From eager PyTorch's, as a share of their size.
  std::optional<double> epoch_s;
  std::optional<double> epoch_cost;

  // As measured, or as predicted for an absent device.
  std::optional<double> seconds() const;
  std::optional<double> error() const;  // Of the prediction.
};

struct PaperRow {
  Network network = Network::kConv6;
  double predicted_s = 0;  // Of a training step on a T4.
  double published_s = 0;
  double published_speedup = 0;  // Over a Xeon's two cores.
};

struct Comparison {
  struct Memory {
    Case of;  // At any batch size.
    BatchFit fit;
  };

  std::vector<Device> devices;
  std::vector<std::string> labels;  // Of those; each is unique.
  int baseline = 0;                 // The first CPU, or else the first device.
  int64_t epoch_samples = 0;
  std::vector<Row> rows;
  std::vector<Memory> memory;
  std::vector<PaperRow> paper;  // For the networks that were trained at its sizes.
};

struct Question {
  std::vector<Gpu> absent;
  std::vector<Job> jobs;  // To predict on those, besides the measured ones.
  int64_t epoch_samples = 50'000;
};

Comparison compare(Results results, const Question& question);

Job paper_job(Network network, Task task);

}  // namespace tokenyard::vision
