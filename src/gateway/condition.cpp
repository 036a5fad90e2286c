#include "gateway/condition.h"

#include <algorithm>
#include <array>
#include <utility>

namespace tokenyard::gateway {
namespace {

constexpr int kFailedChecks = 2;
constexpr int kCooldownDoublings = 4;
constexpr Nanos kLongestTrialNs = 10 * kSecond;  // An answer that is not streamed can take minutes.
constexpr Nanos kShortestRestNs = 20 * kMillisecond;
constexpr Nanos kLongestRestNs = kSecond;

// A back end that has just come up takes this many requests, and twice as many at each step.
constexpr size_t kFirstAllowance = 4;
constexpr int kWarmingSteps = 8;

}  // namespace

Condition::State Condition::state(Nanos now) const {
  if (!checked_) return State::kUnknown;
  if (!up_) return State::kDown;
  if (open_ && now >= trial_ns_) return State::kOnTrial;
  if (open_) return stalled_ ? State::kStalled : State::kBroken;
  const bool warming =
      warming_since_ns_ != kNever && now - warming_since_ns_ < rules_.slow_start_ns;
  return warming ? State::kWarming : State::kReady;
}

bool Condition::has_room(Nanos now, size_t in_flight) const {
  if (resting(now)) return false;
  switch (state(now)) {
    case State::kOnTrial: return now >= trial_end_ns_;
    case State::kWarming:
      return in_flight < kFirstAllowance
                             << ((now - warming_since_ns_) * kWarmingSteps / rules_.slow_start_ns);
    default: return usable(now);
  }
}

Nanos Condition::next_change_ns(Nanos now) const {
  if (resting(now)) return rest_end_ns_;
  if (open_ && now < trial_ns_) return trial_ns_;
  if (open_ && now < trial_end_ns_) return trial_end_ns_;
  if (state(now) != State::kWarming) return kNever;
  const Nanos step_ns = ceil_div(rules_.slow_start_ns, kWarmingSteps);
  return now + step_ns - (now - warming_since_ns_) % step_ns;
}

void Condition::on_check(bool passed, Nanos now) {
  checked_ = true;
  failed_checks_ = passed ? 0 : failed_checks_ + 1;
  if (failed_checks_ >= kFailedChecks) up_ = false;
  if (!passed || std::exchange(up_, true)) return;
  // What failed before it went down says nothing of the process that is there now.
  on_restart(now);
  trial_ns_ = now;
  failures_ = 0;
}

bool Condition::on_dispatch(Nanos now) {
  if (state(now) != State::kOnTrial) return false;
  trial_end_ns_ = now + kLongestTrialNs;
  return true;
}

void Condition::on_output(bool trial, Nanos now) {
  if (trial) trial_end_ns_ = 0;
  refusals_ = 0;
  rest_ns_ = 0;
  if (!open_ || !(trial || stalled_)) return;
  open_ = stalled_ = false;
  warming_since_ns_ = now;
}

void Condition::on_success() {
  if (!open_) failures_ = openings_ = 0;
}

void Condition::on_failure(bool trial, Nanos now) {
  if (trial) trial_end_ns_ = 0;
  if (open_ ? trial : ++failures_ >= rules_.breaker_failures) open(now, false);
}

void Condition::on_no_verdict(bool trial) {
  if (trial) trial_end_ns_ = 0;
}

void Condition::on_stall(Nanos now) {
  if (!open_ || now >= trial_ns_) open(now, true);
}

void Condition::rest(Nanos now) {
  if (resting(now)) return;
  rest_ns_ = std::clamp(2 * rest_ns_, kShortestRestNs, kLongestRestNs);
  rest_end_ns_ = now + rest_ns_;
}

void Condition::open(Nanos now, bool stalled) {
  open_ = true;
  stalled_ = stalled;
  trial_end_ns_ = 0;
  trial_ns_ = now + (rules_.breaker_cooldown_ns << std::min(openings_++, kCooldownDoublings));
}

std::string_view name_of(Condition::State state) {
  constexpr std::array<std::string_view, 7> kNames = {"unknown",  "down",    "broken", "stalled",
                                                      "on_trial", "warming", "ready"};
  return kNames[static_cast<size_t>(state)];
}

}  // namespace tokenyard::gateway
