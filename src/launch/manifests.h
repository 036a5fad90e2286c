#pragma once

#include "launch/server.h"

namespace tokenyard {

struct Manifests {
  std::vector<LaunchFile> files;
  std::vector<std::string> paragraphs;  // For the README: how to use them, or why there are none.
};

// The templates of deploy/kubernetes, filled in. The engines' pods run serve.sh.
Manifests fill_manifests(const Fleet& fleet, const Workload& workload, const Server& server,
                         const LaunchOptions& options);

// UTF-8 as a YAML scalar that is always that text.
std::string yaml_text(std::string_view text);

}  // namespace tokenyard
