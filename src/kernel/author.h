#pragma once

#include <string>

#include "kernel/subject.h"
#include "lab/bench.h"
#include "lab/chat.h"

namespace tokenyard::kernel {

struct Schedule {
  int rounds = 8;         // Of one optimisation each.
  int repairs = 3;        // Of one failure.
  int profile_after = 2;  // Rounds. Counters that come early lead to tuning a poor structure.
};

Schedule usual_schedule(const Task& task);

// A model evolves one kernel, as in CuTeGen (arXiv 2604.01489). It starts from the bench's best, or
// else repairs the latest, or else writes the simplest. Gives the reason that the work ended; a
// model that fails is one, and loses nothing that was found.
std::string evolve(KernelSubject& subject, lab::Bench& bench, const lab::Endpoint& endpoint,
                   const Schedule& schedule);

}  // namespace tokenyard::kernel
