#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/random.h"
#include "workload/arrivals.h"
#include "workload/class_picker.h"
#include "workload/lengths.h"
#include "workload/load_curve.h"
#include "workload/request.h"
#include "workload/request_class.h"
#include "workload/shared_prefixes.h"
#include "workload/trace.h"
#include "workload/trace_replay.h"

namespace tokenyard {

// A recipe for requests: cheap to copy and vary, and the same requests for the same seed.
struct Workload {
  // Lengths come from the trace if there is one. It repeats when more requests are asked for.
  std::shared_ptr<const Trace> trace;
  Lengths input_lengths{1024};
  Lengths output_lengths{128};
  int64_t num_requests = 1000;

  // Arrivals are generated if there is a rate; else they are the trace's; else all are at 0.
  // A load gives the rate at each time, and requests stop where it ends.
  std::optional<double> request_rate;
  std::shared_ptr<const LoadCurve> load;
  double burstiness = 1;                // The gamma shape of the gaps, as in vLLM; 1 is Poisson.
  std::optional<double> arrival_sigma;  // Log-normal gaps instead.
  double time_scale = 1;                // Multiplies every arrival time.
  int64_t max_concurrency = 0;          // Clients hold requests back beyond this. 0: no limit.

  // Each prompt starts with one of `prefix_groups` shared texts, for this share of its tokens.
  double prefix_hit_rate = 0;
  int prefix_groups = 1;

  std::vector<RequestClass> classes = std::vector<RequestClass>(1);
  uint64_t seed = 0;

  // Mean arrivals a second, after time_scale; nothing if all requests arrive at once.
  std::optional<double> mean_rate() const;

  int64_t expected_requests() const;

  bool shares_prefixes() const {
    return prefix_hit_rate > 0 || (trace && !trace->segments.empty());
  }
  // Throws Error if a setting is out of range or contradicts another.
  void check() const;

  // Settings that have no effect, and what is done to the trace, for the user to see.
  std::vector<std::string> notes() const;
};

// The requests of a workload in order of arrival, made one at a time in constant memory.
class RequestStream {
 public:
  // Throws Error if the workload contradicts itself.
  explicit RequestStream(const Workload& workload);

  // Nothing after the last. Throws Error if arrivals run past kLongestTime.
  std::optional<Request> next();

 private:
  Request draw_request();
  Request replay_request();

  Workload workload_;
  int64_t remaining_;
  Arrivals arrivals_;
  ClassPicker classes_;
  Random input_random_;
  Random output_random_;
  std::optional<TraceReplay> replay_;
  std::optional<SharedPrefixes> prefixes_;
};

struct MeanLengths {
  double input = 0;
  double output = 0;
};

// Of a large sample, which is the same for every seed.
MeanLengths mean_lengths(Workload workload);

// Throws Error unless there are from 1 to kMaxClasses, with different names.
void check_classes(const std::vector<RequestClass>& classes);

}  // namespace tokenyard
