#pragma once

#include <string>
#include <vector>

#include "design/study.h"

namespace tokenyard::design {

// An idea that family.c can express.
struct Rule {
  std::string part;  // One of rule_parts().
  std::string hypothesis;
  std::vector<lab::Constants> tries;
  std::vector<std::string> knobs;  // To tune, if it is kept.
};

std::vector<std::string> rule_parts();
std::string family_source();

// Those that could cure what ails the baseline, in the order in which to try them.
std::vector<Rule> rules_for(const Question& question, const Diagnosis& diagnosis);

}  // namespace tokenyard::design
