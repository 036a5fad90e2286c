#pragma once

#include <span>
#include <string>

#include "design/study.h"
#include "lab/bench.h"

namespace tokenyard::design {

// Puts the baseline on the bench with its diagnosis, and the family of rules with all of them off,
// which it gives.
lab::Candidate open_bench(Study& study, lab::Bench& bench);

// With no model: the built-in policies, then the rules that the diagnosis calls for, alone and
// together, and then their constants. `excluded` has names of built-ins and parts of the rules.
void search_policies(Study& study, lab::Bench& bench, std::span<const std::string> excluded);

std::vector<std::string> excludable_names();

}  // namespace tokenyard::design
