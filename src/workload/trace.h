#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "workload/request.h"

namespace tokenyard {

inline constexpr size_t kMaxTraceRequests = 50'000'000;
inline constexpr size_t kMaxTraceSegments = 200'000'000;

// A request log in memory. Requests point into `segments`, so a trace moves but does not copy.
struct Trace {
  Trace() = default;
  Trace(Trace&&) = default;
  Trace& operator=(Trace&&) = default;

  std::vector<Request> requests;  // In order of arrival, the first at 0.
  std::vector<PrefixSegment> segments;
  std::vector<std::string> class_names;  // What class_index refers to; empty without that column.
  bool has_times = false;
  std::vector<std::string> notes;  // What the reader skipped or inferred, for the user to see.
};

// Reads a file, or standard input for "-". `columns` is the value of --columns. Throws Error.
Trace read_trace(const std::string& path, std::string_view columns = {});

// The requests at these places, which rise. It keeps the whole alive, for their prefixes.
std::shared_ptr<const Trace> part_of(const std::shared_ptr<const Trace>& whole,
                                     const std::vector<size_t>& places);

}  // namespace tokenyard
