#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "design/verdict.h"

namespace tokenyard {

struct DesignReport {
  design::Question question;
  design::Verdict verdict;
  std::filesystem::path folder;
  std::vector<std::string> serve_command;

  std::vector<lab::Candidate> candidates;
  std::vector<lab::Remark> remarks;
  lab::Costs costs;
  std::vector<std::string> endings;  // Why each researcher stopped.
  int64_t challengers_tested = 0;    // In all of the study's runs.

  std::vector<lab::Candidate> lineage() const;  // Of the challenger, which comes last.
};

// Where the product misses the goal, does worse than the baseline, or is not to be trusted.
std::vector<std::string> design_warnings(const DesignReport& report);

std::string to_json(const DesignReport& report);
std::string to_text(const DesignReport& report);
std::string to_markdown(const DesignReport& report);  // Also with all that was tried.

}  // namespace tokenyard
