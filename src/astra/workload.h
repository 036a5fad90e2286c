#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "astra/stages.h"

namespace tokenyard::astra {

// One iteration of training, ready to be written in either format.
struct Workload {
  std::string name;
  int64_t parameters = 0;
  std::optional<int64_t> sequence_length;  // Of a language model.
  Training training;
  std::vector<Layer> layers;
  std::map<std::string, int> unknown_operators;
  Pipeline pipeline;
  std::vector<std::string> notes;
};

// `times` is the path of a table of measured times, which replace the cost model's. Throw Error.
Workload make_workload(const Model& model, int64_t sequence_length, const Training& training,
                       const std::optional<std::string>& times = {});
Workload make_workload(const Graph& graph, const Training& training,
                       const std::optional<std::string>& times = {});

}  // namespace tokenyard::astra
