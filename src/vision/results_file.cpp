// report/models_json.cpp writes these files.

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "io/file.h"
#include "io/json.h"
#include "vision/results.h"

namespace tokenyard::vision {
namespace {

using nlohmann::json;

constexpr size_t kLargestResults = size_t{16} << 20;
constexpr size_t kMostDevices = 256;
constexpr size_t kMostCases = 4096;
constexpr const char* kResultsHint = "give a file that `tokenyard bench models --out` wrote";

// One object of the file.
class Entry {
 public:
  Entry(const json& object, std::string place) : object_(object), place_(std::move(place)) {}

  bool has(const char* key) const { return object_.contains(key) && !object_[key].is_null(); }
  bool flag(const char* key) const { return member(key, &json::is_boolean, "true or false"); }
  std::string text(const char* key) const { return member(key, &json::is_string, "text"); }

  double number(const char* key, double low, double high) const {
    return bounded(member(key, &json::is_number, "a number"), key, low, high);
  }
  int count(const char* key, int low, int high) const {
    return static_cast<int>(
        bounded(member(key, &json::is_number_integer, "whole"), key, low, high));
  }
  std::vector<double> numbers(const char* key, double low, double high) const {
    std::vector<double> all;
    for (const json& item : member(key, &json::is_array, "a list"))
      all.push_back(bounded(item, key, low, high));
    return all;
  }

  template <typename Enum, size_t kCount>
  Enum choice(const char* key, const std::array<std::string, kCount>& names) const {
    const auto found = std::ranges::find(names, text(key));
    if (found == names.end()) throw fault(key, "one of " + join(names, ", "));
    return static_cast<Enum>(found - names.begin());
  }

  Entry inner(const char* key) const {
    return {member(key, &json::is_object, "an object"), fmt::format("{}: {}", place_, key)};
  }
  std::vector<Entry> entries(const char* key, size_t most) const {
    const json& list = member(key, &json::is_array, "a list");
    if (list.size() > most) throw fault(key, fmt::format("within the limit of {}", most));
    std::vector<Entry> all;
    for (const json& item : list)
      all.emplace_back(item, fmt::format("{}: {}[{}]", place_, key, all.size()));
    return all;
  }

  const std::string& place() const { return place_; }
  Error fault(const char* key, const std::string& wanted) const {
    return {fmt::format("{}: {} is missing, or not {}", place_, key, wanted), kResultsHint};
  }

 private:
  const json& member(const char* key, bool (json::*is_right)() const, const char* wanted) const {
    if (!has(key) || !(object_[key].*is_right)()) throw fault(key, wanted);
    return object_[key];
  }
  double bounded(const json& value, const char* key, double low, double high) const {
    if (value.is_number() && value >= low && value <= high) return value;
    throw fault(key, fmt::format("from {:g} to {:g}", low, high));
  }

  const json& object_;
  std::string place_;
};

Device read_device(const Entry& entry) {
  Device device{entry.text("name"), entry.text("host")};
  if (device.host.empty()) throw entry.fault("host", "a name");
  if (entry.has("profile")) {
    device.profile = entry.text("profile");
    device.gpu = parse_gpu(device.profile, entry.place() + ": profile");
    device.gpu->id = device.name;
    if (entry.has("price_per_hour"))
      device.gpu->price_per_hour = entry.number("price_per_hour", 0, 1e6);
  }
  const Entry versions = entry.inner("versions");
  for (const std::string& framework : kFrameworks) {
    if (versions.has(framework.c_str()))
      device.versions[framework] = versions.text(framework.c_str());
  }
  return device;
}

Timing read_timing(const Entry& entry) {
  const std::vector<double> ends = entry.numbers("interval_ms", 1e-6, 1e12);
  if (ends.size() != 2) throw entry.fault("interval_ms", "two numbers");
  const auto loss = [&](const char* key) {
    return entry.has(key) ? std::optional(entry.number(key, -1e39, 1e39)) : std::nullopt;
  };
  return {entry.number("median_ms", 1e-6, 1e12) / 1e3,
          {ends[0] / 1e3, ends[1] / 1e3},
          entry.count("steps", 1, INT32_MAX),
          entry.number("first_step_ms", 0, 1e12) / 1e3,
          entry.number("peak_bytes", 0, 1e18),
          loss("first_loss"),
          loss("last_loss"),
          entry.numbers("outputs", -1e39, 1e39),
          std::llround(entry.number("parameters", 0, 1e15))};
}

Measurement read_measurement(const Entry& entry, Status status, int device) {
  const Job job{entry.choice<Network>("network", kNetworks), entry.choice<Task>("task", kTasks),
                entry.count("image_size", kSmallestImage, kLargestImage),
                entry.count("batch_size", 1, kLargestBatch)};
  if (job.image_size % kSmallestImage != 0) throw entry.fault("image_size", "a multiple of 32");
  return {{job, device, entry.choice<Framework>("framework", kFrameworks),
           entry.choice<Mode>("mode", kModes), entry.flag("keeps_memory")},
          entry.flag("for_memory"),
          status,
          entry.has("cause") ? entry.text("cause") : "",
          status == Status::kOk ? std::optional(read_timing(entry)) : std::nullopt};
}

}  // namespace

Results parse_results(std::string_view text, const std::string& source) {
  const json document = parse_json(text, source);
  const Entry file(document, source);
  if (file.count("version", 1, INT32_MAX) > Results::kVersion)
    throw Error(source + " is newer than this release reads", "upgrade Tokenyard");
  Results results;
  std::map<std::string, int> by_label;
  for (const Entry& entry : file.entries("devices", kMostDevices)) {
    if (!entry.has("host")) continue;  // It was only predicted.
    by_label[entry.text("label")] = static_cast<int>(results.devices.size());
    results.devices.push_back(read_device(entry));
  }
  for (const Entry& entry : file.entries("cases", kMostCases)) {
    const auto status = entry.choice<Status>("status", kStatuses);
    if (status == Status::kPredicted) continue;
    const auto device = by_label.find(entry.text("device"));
    if (device == by_label.end()) throw entry.fault("device", "the label of a measured one");
    results.measurements.push_back(read_measurement(entry, status, device->second));
  }
  return results;
}

Results read_results(const std::string& path) {
  return parse_results(read_file(path, kLargestResults), printable(path));
}

}  // namespace tokenyard::vision
