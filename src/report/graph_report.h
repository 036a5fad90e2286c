#pragma once

#include <cstdint>
#include <string>

#include "model/graph.h"

namespace tokenyard {

struct GraphInspection {
  Graph graph;
  int64_t batch = 1;  // FLOPs are scaled to this; shapes stay at the graph's own.
  bool list_tensors = false;

  double scale() const { return static_cast<double>(batch) / static_cast<double>(graph.batch); }
};

std::string to_text(const GraphInspection& inspection);
std::string to_json(const GraphInspection& inspection);

}  // namespace tokenyard
