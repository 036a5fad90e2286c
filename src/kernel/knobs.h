// A kernel's tunable constants: lines such as `constexpr int kTile = 64;  // tune: 32 64 128`.
#pragma once

#include <string>
#include <vector>

#include "lab/subject.h"

namespace tokenyard::kernel {

struct Choice {
  std::string name;
  int64_t value;
  std::vector<int64_t> values;
  size_t first, end;  // Where the value is in the source.
};

std::vector<Choice> choices_in(const std::string& source);

// The source, with its constants written into it.
std::string text_of(const lab::Artifact& artifact);

}  // namespace tokenyard::kernel
