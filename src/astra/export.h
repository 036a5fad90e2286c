#pragma once

#include <functional>
#include <string>
#include <vector>

#include "astra/estimate.h"

namespace tokenyard::astra {

enum class Format { kText, kChakra };

struct Destination {
  Format format = Format::kText;
  std::string path;  // A file, or the prefix of Chakra's; in a folder, the model's name.
  std::vector<std::string> inputs;  // Files that must not be replaced.
};

struct Export {
  Workload workload;
  Format format = Format::kText;
  Estimate estimate;
  std::vector<std::string> workload_files;  // One, or one for each rank.
  std::vector<std::string> other_files;
  std::vector<std::string> command;  // That runs the traces in ASTRA-sim 2.
};

// No file is replaced until all are written. Throws Error.
Export write_workload(Workload workload, const Destination& destination,
                      const std::function<void(int done, int all)>& on_file = {});

}  // namespace tokenyard::astra
