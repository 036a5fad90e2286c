#pragma once

#include <optional>

#include "kernel/subject.h"
#include "lab/bench.h"

namespace tokenyard::kernel {

inline bool is_right(const lab::Candidate& candidate) { return candidate.result.fault.empty(); }

// By more than noise. Where nothing is timed, any right kernel that spills no more is better.
bool is_better(const lab::Candidate& tried, const lab::Candidate& best);

// Those that are right or not checked, the best first. Of equals, the later is the better.
std::vector<lab::Candidate> ranked(std::vector<lab::Candidate> candidates);

// Walks each of its constants along its values for as long as that gains, and again until none
// does. A kernel has few and costly settings, for which the lab's Tuner asks too many.
lab::Candidate tune(lab::Bench& bench, lab::Candidate start);

struct Outcome {
  std::optional<lab::Candidate> winner;
  Examination examination;
};

// Examines the best again, at length and on new inputs, so that no figure is the luckiest of many.
// One that fails is remarked on, and the next takes its place, but no other tuning of that source.
Outcome conclude(KernelSubject& subject, lab::Bench& bench);

}  // namespace tokenyard::kernel
