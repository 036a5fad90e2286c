#pragma once

#include <map>
#include <optional>
#include <vector>

#include "cluster/driver.h"
#include "scale/reading.h"
#include "wire/engine_report.h"

// From counters to the load that is offered. There is no clock and no I/O here.

namespace tokenyard::gateway {

// What an engine has served since it was first read, through any resets of its counters.
class Odometer {
 public:
  void on_report(const wire::EngineReport& report, bool restarted, Nanos now);

  bool started() const { return last_.has_value(); }
  const wire::Work& total() const { return total_; }
  wire::Counting counting() const { return counting_; }
  Nanos read_ns() const { return read_ns_; }

 private:
  std::optional<wire::Work> last_;
  wire::Work total_;
  wire::Counting counting_ = wire::Counting::kAsMade;
  Nanos read_ns_ = 0;
};

struct EngineSample {
  uint64_t id = 0;
  bool up = false;
  bool draining = false;
  Odometer odometer;
  int running = 0;
  int waiting = 0;
};

// The counts since the start, and the state now, of one gateway's own traffic.
struct TrafficSample {
  double offered = 0;
  double offered_tokens = 0;  // Of prompts, by our estimate.
  double lost = 0;
  wire::Work completed;
  double token_correction = 1;
  int in_flight = 0;
  int held = 0;
};

struct LoadSample {
  Nanos now_ns = 0;
  std::vector<EngineSample> engines;
  TrafficSample own;
  int gateways = 1;                       // Which are taken to have equal shares,
  std::optional<cluster::Backlog> peers;  // unless the others tell.
  bool from_engines = true;
};

class DemandMeter {
 public:
  // Since the last call. Nothing at the first, and whenever nothing could be read.
  std::optional<Demand> read(const LoadSample& sample);

  bool started() const { return last_.has_value(); }
  double lost_per_s() const { return lost_per_s_; }  // At this gateway.

 private:
  struct Served {
    wire::Work per_s;
    double queued_per_s = 0;  // The growth in requests whose tokens no counter has yet.
    int read = 0;
    int unread = 0;
    int in_flight = 0;
    int waiting = 0;
  };

  Served read_engines(const LoadSample& before, const LoadSample& sample);
  double mean_input() const;
  double mean_output() const { return lengths_.output_tokens / lengths_.requests; }
  void learn_lengths(const wire::Work& work);

  std::optional<LoadSample> last_;
  wire::Work lengths_{1024, 128, 1};  // Decaying sums, from a guess.
  double lost_per_s_ = 0;
};

}  // namespace tokenyard::gateway
