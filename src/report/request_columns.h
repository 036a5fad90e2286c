#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "metrics/record.h"

namespace tokenyard {

// The columns of RequestCsv, in memory and in order of id. Where the file has an empty cell, a time
// is NaN, a router or a replica -1, and a count 0.
struct RequestColumns {
  explicit RequestColumns(std::vector<RequestClass> request_classes);

  void add(const RequestRecord& record);

  std::vector<RequestClass> classes;

  std::vector<int32_t> class_index;
  std::vector<double> arrival_s;
  std::vector<int64_t> input_tokens;
  std::vector<int64_t> output_tokens;
  std::vector<uint8_t> outcome;  // A place in kOutcomes.
  std::vector<uint8_t> met_slo;
  std::vector<int32_t> router;
  std::vector<int32_t> replica;
  std::vector<int64_t> cached_tokens;
  std::vector<int32_t> preemptions;
  std::vector<double> held_ms;
  std::vector<double> queued_ms;
  std::vector<double> ttft_ms;
  std::vector<double> tpot_ms;
  std::vector<double> e2el_ms;
  std::vector<int32_t> prefill_replica;
};

}  // namespace tokenyard
