#pragma once

#include <string>

#include "policy/vetting.h"

namespace tokenyard {

// What `tokenyard policy new` or `build` wrote.
struct PolicyFile {
  std::string path;
  std::string name;
  size_t bytes = 0;
  std::string digest;  // Empty for a source file.
};

std::string to_text(const PolicyFile& file);
std::string to_json(const PolicyFile& file);
std::string to_text(const Vetting& vetting);
std::string to_json(const Vetting& vetting);

}  // namespace tokenyard
