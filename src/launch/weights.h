#pragma once

#include <string>
#include <vector>

#include "launch/launch.h"
#include "launch/script.h"

namespace tokenyard {

// Where an engine gets the model that was planned.
struct Weights {
  std::string source;    // A Hugging Face id or an absolute path; empty if only the user knows.
  std::string revision;  // Empty for the newest.
  std::string served_name;
  bool has_mtp = false;          // It has its own layers for drafting tokens.
  bool quantize_to_fp8 = false;  // The engine does so as it loads.
  std::string wanted;            // If `source` will not do: what MODEL must be instead.
  std::vector<std::string> notes;

  // Declares MODEL.
  void declare(Script& script) const;
};

Weights find_weights(const Deployment& deployment, const LaunchOptions& options);

}  // namespace tokenyard
