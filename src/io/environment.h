#pragma once

#include <cstdlib>
#include <optional>
#include <string>

#include "base/text.h"

namespace tokenyard {

// Trimmed, since secrets that come from files often end with a line break. An empty one is unset.
inline std::optional<std::string> environment(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  if (!value || trim(value).empty()) return std::nullopt;
  return std::string(trim(value));
}

}  // namespace tokenyard
