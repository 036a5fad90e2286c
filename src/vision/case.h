// The study of arXiv 2603.20920: four image networks, on each device and in each framework.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tokenyard::vision {

enum class Network { kConv6, kVgg16, kResNet18, kCycleGan };
enum class Task { kTrain, kInfer };
enum class Framework { kPyTorch, kTensorFlow };
enum class Mode { kEager, kCompiled };
enum class Status { kOk, kOutOfMemory, kTimedOut, kFailed, kPredicted };

inline const std::array<std::string, 4> kNetworks = {"conv6", "vgg16", "resnet18", "cyclegan"};
inline const std::array<std::string, 2> kTasks = {"train", "infer"};
inline const std::array<std::string, 2> kFrameworks = {"pytorch", "tensorflow"};
inline const std::array<std::string, 2> kModes = {"eager", "compiled"};
inline const std::array<std::string, 5> kStatuses = {"ok", "out_of_memory", "timed_out", "failed",
                                                     "predicted"};

template <typename Enum, size_t kCount>
const std::string& name_in(const std::array<std::string, kCount>& names, Enum value) {
  return names[static_cast<size_t>(value)];
}

inline constexpr int kSmallestImage = 32;  // VGG16 halves it five times.
inline constexpr int kLargestImage = 4096;
inline constexpr int kLargestBatch = 1 << 16;

// What one step computes.
struct Job {
  Network network = Network::kConv6;
  Task task = Task::kTrain;
  int image_size = 0;  // A multiple of kSmallestImage.
  int batch_size = 0;

  auto operator<=>(const Job&) const = default;  // NOLINT(modernize-use-nullptr)
};

// And where, and how.
struct Case {
  Job job;
  int device = 0;  // In Results::devices.
  Framework framework = Framework::kPyTorch;
  Mode mode = Mode::kEager;
  bool keeps_memory = true;  // Or else a CPU's allocator returns it after each step.

  auto operator<=>(const Case&) const = default;  // NOLINT(modernize-use-nullptr)
};

struct Interval {
  double low = 0;
  double high = 0;
};

struct Timing {
  double median_s = 0;
  Interval interval_s;  // Of the median, at 95%; with fewer than 8 steps, their range.
  int steps = 0;
  double first_step_s = 0;  // With compiling.
  double peak_bytes = 0;
  std::optional<double> first_loss;
  std::optional<double> last_loss;
  std::vector<double> outputs;  // Some of the first step's, to compare frameworks by.
  int64_t parameters = 0;
};

struct Measurement {
  Case of;
  bool for_memory = false;  // A short run at another batch size.
  Status status = Status::kOk;
  std::string cause;  // Of a failure.
  std::optional<Timing> timing;
};

}  // namespace tokenyard::vision
