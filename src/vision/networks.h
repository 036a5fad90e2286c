#pragma once

#include "model/graph.h"
#include "vision/case.h"

namespace tokenyard::vision {

// The forward pass of the job's step, unfused, as runtime/probe/python runs it. CycleGAN trains on
// four passes of its generators and six of its critics, and infers with one generator.
Graph graph_of(const Job& job);

}  // namespace tokenyard::vision
