#pragma once

#include <string>

#include "lab/bench.h"
#include "lab/chat.h"

namespace tokenyard::lab {

// A Researcher at `bench`, with its Analyst and its Supervisor, as in Glia (arXiv 2510.27176). The
// bench must hold a candidate to start from. Gives the reason that the work ended; a model that
// fails is one, and loses nothing that was found.
std::string research(Bench& bench, const Endpoint& endpoint, int most_steps);

}  // namespace tokenyard::lab
