#pragma once

#include <string>

#include "design/study.h"

namespace tokenyard::design {

// A candidate as it is handed over: one file with its constants as its defaults, and its module.
struct Product {
  std::string source;  // Empty for a baseline that came as a module.
  Policy policy;
};

// Throws Error if the constants cannot be written into the source.
Product finish(Study& study, const lab::Artifact& artifact);

}  // namespace tokenyard::design
