// Runs the scripts of runtime/probe/python, in any Python that has their framework.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/scratch_folder.h"
#include "vision/case.h"

namespace tokenyard {

class Frameworks {
 public:
  // Each framework is taken from the first that has it. None means this installation's.
  explicit Frameworks(const std::vector<std::string>& pythons);

  bool has(vision::Framework framework) const { return python_for(framework).has_value(); }

  // The start of a command line.
  std::vector<std::string> operator_timer() const;
  std::vector<std::string> case_runner(vision::Framework framework) const;

 private:
  const std::optional<std::string>& python_for(vision::Framework framework) const {
    return pythons_[static_cast<size_t>(framework)];
  }

  ScratchFolder scripts_;
  std::array<std::optional<std::string>, 2> pythons_;
};

}  // namespace tokenyard
