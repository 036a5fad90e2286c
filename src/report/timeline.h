#pragma once

#include <span>
#include <string>
#include <vector>

#include "io/file.h"
#include "sim/simulate.h"

namespace tokenyard {

// Writes a run in the Trace Event format that Perfetto opens: for each replica its steps, its
// queue, its cache and the phases of its requests.
class Timeline {
 public:
  // About 200 MB, past which a browser struggles. Later events are left out.
  static constexpr int64_t kMaxEvents = 2'000'000;

  Timeline(const std::string& path, const Fleet& fleet, std::span<const RequestClass> classes);

  void add(const StepRecord& step);
  void add(const RequestRecord& request);
  void commit();

  bool full() const { return events_ >= kMaxEvents; }

 private:
  void write(char phase, int process, const std::string& fields);

  AtomicFile file_;
  std::vector<std::string> class_names_;  // As JSON strings.
  std::vector<EngineMetrics> shown_;      // What each replica's counters say now.
  int64_t events_ = 0;
};

}  // namespace tokenyard
