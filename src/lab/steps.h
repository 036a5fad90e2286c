#pragma once

#include <optional>
#include <span>
#include <string>

#include "lab/bench.h"
#include "lab/schema.h"

// What a researcher can do at a bench.

namespace tokenyard::lab {

struct Observation {
  std::string text;
  std::optional<Candidate> candidate;  // If the step made a new one.
};

std::string step_instructions();

// Of a reply with a hypothesis and one step, which may build on these candidates.
Json step_schema(const Bench& bench, std::span<const int64_t> open);

// A step that cannot be taken is observed too.
Observation take_step(Bench& bench, const Json& step, const std::string& hypothesis,
                      const std::string& author);

// Its number and result, with any fault in full.
std::string outcome_of(const Candidate& candidate);

// "a=1 (0 to 5), b=2 (1 to 9)"
std::string knobs_of(const Bench& bench, const Candidate& candidate);

}  // namespace tokenyard::lab
