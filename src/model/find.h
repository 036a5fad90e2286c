#pragma once

#include <string>

namespace tokenyard {

struct FoundModel {
  std::string source;  // For load_model().
  bool exact = true;   // If not, it is the model that the named one was tuned from.
};

// The model that a benchmark's result names: a folder within `folder` (which may be empty), else a
// preset, else the name as it is. Case, punctuation and the publisher do not matter.
FoundModel find_model(const std::string& name, const std::string& folder);

}  // namespace tokenyard
