#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "support/support.h"
#include "workload/workload.h"

namespace tokenyard {

// Reads `bytes` from a file named "log".
inline Trace trace_of(std::string_view bytes, std::string_view columns = {}) {
  const TempDir dir;
  return read_trace(dir.write("log", bytes), columns);
}

inline std::string refusal(std::string_view bytes, std::string_view columns = {}) {
  return error_of([&] { trace_of(bytes, columns); });
}

inline Workload replay_of(std::string_view bytes, int64_t num_requests) {
  return {.trace = std::make_shared<Trace>(trace_of(bytes)), .num_requests = num_requests};
}

// A stream read to its end, and kept so that the requests' prefixes stay valid.
struct Drained {
  explicit Drained(const Workload& workload) : stream(workload) {
    while (const auto request = stream.next()) requests.push_back(*request);
  }

  RequestStream stream;
  std::vector<Request> requests;
};

// One member of each request of a Trace or a Drained.
template <typename Source, typename Value>
std::vector<Value> each(const Source& source, Value Request::*member) {
  std::vector<Value> values;
  values.reserve(source.requests.size());
  for (const Request& request : source.requests) values.push_back(request.*member);
  return values;
}

}  // namespace tokenyard
