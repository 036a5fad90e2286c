#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "scale/config.h"
#include "sim/fleet.h"
#include "workload/workload.h"

namespace tokenyard {

struct LaunchOptions {
  // What load_model() was given, which a Model does not remember.
  std::string model;
  std::optional<NumberType> quantization;

  ReplicaCapacity capacity;  // Without it there are no manifests for Kubernetes.
};

struct LaunchFile {
  std::string name;
  std::string text;

  bool is_script() const { return name.ends_with(".sh"); }
};

struct LaunchFiles {
  std::vector<LaunchFile> files;
  std::vector<std::string> notes;  // What to know before starting; each script has its own too.
};

// Scripts that start the fleet and send it the workload. Throws Error if its engine cannot run it.
LaunchFiles launch_files(const Fleet& fleet, const Workload& workload,
                         const LaunchOptions& options);

// Writes the files in place of those that an earlier call left in `folder`. Throws Error, before
// anything changes, if that would replace a file that is not ours or has been edited.
void save_launch_files(const LaunchFiles& launch, const std::filesystem::path& folder);

}  // namespace tokenyard
