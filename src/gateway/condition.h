#pragma once

#include <string_view>

#include "gateway/config.h"

namespace tokenyard::gateway {

// Whether a back end may be given another request: its health checks, its circuit breaker and its
// slow start. It has no clock and does no I/O.
class Condition {
 public:
  enum class State {
    kUnknown,  // Not checked yet.
    kDown,     // By its health check, or because it refuses connections.
    kBroken,   // The breaker is open: requests failed.
    kStalled,  // The breaker is open: tokens stopped.
    kOnTrial,  // One request at a time may show that it works again.
    kWarming,
    kReady,
  };

  explicit Condition(const HealthRules& rules) : rules_(rules) {}
  void set_rules(const HealthRules& rules) { rules_ = rules; }

  State state(Nanos now) const;
  bool usable(Nanos now) const {
    return state(now) >= State::kOnTrial;
  }  // Now, or once it has room.
  bool has_room(Nanos now, size_t in_flight) const;
  Nanos next_change_ns(Nanos now) const;  // If nothing happens.

  // A passing check never closes the breaker: an engine can hang behind a server that answers.
  void on_check(bool passed, Nanos now);
  void on_unreachable() {
    up_ = false;
    checked_ = true;
  }
  void on_restart(Nanos now) { warming_since_ns_ = now; }
  void skip_warming() { warming_since_ns_ = kNever; }

  // Returns whether the request is a trial, which is to be handed to the calls below.
  bool on_dispatch(Nanos now);
  void on_output(bool trial, Nanos now);  // The first token, or a whole answer.
  void on_success();
  void on_failure(bool trial, Nanos now);
  void on_no_verdict(bool trial);  // Refused, or cancelled.
  void on_stall(Nanos now);
  bool stalled() const { return stalled_; }

  // One that refuses at once always looks the least loaded, so it is passed over for a moment.
  int count_refusal() { return ++refusals_; }  // In a row.
  void rest(Nanos now);
  bool resting(Nanos now) const { return now < rest_end_ns_; }

 private:
  void open(Nanos now, bool stalled);

  HealthRules rules_;
  bool checked_ = false;
  bool up_ = false;
  int failed_checks_ = 0;

  int failures_ = 0;
  int openings_ = 0;  // Since the last success.
  bool open_ = false;
  bool stalled_ = false;
  Nanos trial_ns_ = 0;      // When the first may begin.
  Nanos trial_end_ns_ = 0;  // Until when the one that is out keeps others away.

  int refusals_ = 0;
  Nanos rest_ns_ = 0;
  Nanos rest_end_ns_ = 0;
  Nanos warming_since_ns_ = kNever;
};

std::string_view name_of(Condition::State state);

}  // namespace tokenyard::gateway
