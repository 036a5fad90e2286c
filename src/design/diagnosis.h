#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "design/measurement.h"

namespace tokenyard::design {

// Requests of one class, or of a range of prompt lengths.
struct Group {
  std::string name;
  Summary summary;
};

// Where the time went in some runs, taken together.
struct Diagnosis {
  Diagnosis() = default;
  Diagnosis(const Run& whole, std::span<const Measurement> runs);  // Measured in detail.

  double waiting_share() const;  // Of the latency, at the router and in engines' queues.
  double preempted_share() const {
    return ratio(all.totals.preempted_requests, all.totals.completed());
  }

  Summary all;
  std::vector<Group> classes;
  std::vector<Group> lengths;
  std::vector<RequestRecord> slowest;

  // Of an engine while it is busy.
  double running = 0;
  double kv_usage = 0;
  double full_share = 0;

  double imbalance = 0;  // The most tokens that one engine served, over the mean.
  double replicas = 0;   // That were paid for, on average.
  double in_system = 0;  // Requests, for each of those.
  double starts = 0;     // In a run.
  bool shares_prefixes = false;
};

std::vector<std::string> query_names();  // The first sums up the others.

// In a few sentences. Throws Error for an unknown name.
std::string answer_query(const Diagnosis& diagnosis, std::string_view name);

}  // namespace tokenyard::design
