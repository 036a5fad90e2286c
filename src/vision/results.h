// What `bench models` measured, on one machine or several.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hardware/gpu.h"
#include "vision/case.h"

namespace tokenyard::vision {

struct Device {
  std::string name;
  std::string host;     // Empty for one that is absent.
  std::string profile;  // The text of its GPU file; may be empty.
  std::optional<Gpu> gpu;
  std::map<std::string, std::string> versions;  // By framework.

  bool is_cpu() const { return gpu && gpu->is_cpu(); }
};

struct Results {
  static constexpr int kVersion = 1;

  std::vector<Device> devices;
  std::vector<Measurement> measurements;

  // A device of the same name and host is the same one, with the later profile. Returns how many
  // measurements replaced earlier ones of their cases.
  int merge(const Results& other);
};

// The measured part of a report's JSON. Throw Error.
Results read_results(const std::string& path);
Results parse_results(std::string_view text, const std::string& source);

// From every step's time and loss, in order.
Timing summarise(std::vector<double> times_s, const std::vector<double>& losses);

}  // namespace tokenyard::vision
