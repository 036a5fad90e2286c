#include "sim/provisioner.h"

#include <algorithm>
#include <utility>

namespace tokenyard {
namespace {

// Short answers end first, so a mean over few would sink whenever the load rises.
constexpr int64_t kOutputsAveraged = 4096;

}  // namespace

Provisioner::Provisioner(const Scaling& scaling, int ready, double output_tokens,
                         Replicas& replicas)
    : scaler_(scaling.scaler),
      config_(scaler_.config()),
      replicas_(replicas),
      random_(mix(config_.seed, hash_text("failures"))),
      failures_(scaling.failures.begin(), scaling.failures.end()),
      slots_(ready),
      record_(config_.interval_ns),
      mean_output_tokens_(output_tokens),
      completions_(kOutputsAveraged / 4) {
  std::ranges::stable_sort(failures_, {}, &ReplicaFailure::time_ns);
}

Nanos Provisioner::next_wake_ns() const {
  Nanos wake_ns = read_ns_ + config_.interval_ns;
  if (!failures_.empty()) wake_ns = std::min(wake_ns, failures_.front().time_ns);
  for (const Slot& slot : slots_) {
    if (slot.state == TY_STARTING) wake_ns = std::min(wake_ns, slot.ready_ns);
  }
  return wake_ns;
}

void Provisioner::wake(Nanos now) {
  for (const int slot : slots_in(TY_STARTING)) {
    if (slots_[slot].ready_ns <= now) set_state(slot, TY_READY, now);
  }
  for (; !failures_.empty() && failures_.front().time_ns <= now; failures_.pop_front())
    fail(failures_.front());
  if (now >= read_ns_ + config_.interval_ns) scale(now);
}

void Provisioner::on_arrival(const Request& request) {
  ++arrivals_;
  input_tokens_ += request.input_tokens;
}

void Provisioner::on_end(const RequestRecord& record, bool good) {
  ScalingBin& bin = record_.at(record.arrival_ns);
  ++bin.requests;
  bin.good += good;
  if (!record.completed()) return;
  mean_output_tokens_ +=
      (record.output_tokens - mean_output_tokens_) / std::min(++completions_, kOutputsAveraged);
}

void Provisioner::on_held(Nanos now) {
  if (count(TY_READY) + count(TY_STARTING) == 0) grow(now);
}

int Provisioner::count(uint32_t state) const {
  return static_cast<int>(std::ranges::count(slots_, state, &Slot::state));
}

std::vector<int> Provisioner::slots_in(uint32_t state) const {
  std::vector<int> found;
  for (int slot = 0; slot < std::ssize(slots_); ++slot) {
    if (slots_[slot].state == state) found.push_back(slot);
  }
  return found;
}

void Provisioner::set_state(int slot, uint32_t state, Nanos now) {
  bill(now);
  slots_[slot].state = state;
  record_.stops += state == TY_STOPPED;
  replicas_.set_state(slot, state);
}

void Provisioner::bill(Nanos now) {
  if (now == billed_ns_) return;
  const ScalingBin fleet{.seconds = 1,
                         .ready = 1.0 * count(TY_READY),
                         .starting = 1.0 * count(TY_STARTING),
                         .draining = 1.0 * count(TY_DRAINING)};
  record_.spread(std::exchange(billed_ns_, now), now, fleet);
  record_.fewest_replicas = std::min(record_.fewest_replicas, static_cast<int>(fleet.billed()));
  record_.most_replicas = std::max(record_.most_replicas, static_cast<int>(fleet.billed()));
}

Demand Provisioner::take_demand(Nanos now) {
  const double seconds = to_seconds(now - read_ns_);
  Demand demand{.requests_per_s = ratio(std::exchange(arrivals_, 0), seconds),
                .input_tokens_per_s = ratio(std::exchange(input_tokens_, 0), seconds),
                .held = replicas_.held()};
  demand.output_tokens_per_s = demand.requests_per_s * mean_output_tokens_;
  for (const int slot : slots_in(TY_READY)) {
    demand.in_flight += replicas_.in_flight(slot);
    demand.waiting += replicas_.waiting(slot);
  }
  const double load =
      config_.capacity.load_of(demand.input_tokens_per_s, demand.output_tokens_per_s);
  record_.spread(std::exchange(read_ns_, now), now, {.load = load});
  return demand;
}

void Provisioner::scale(Nanos now) {
  const int ready = count(TY_READY);
  const Reading reading{now, now, ready + count(TY_STARTING), ready, take_demand(now)};
  ScaleDecision decision = scaler_.decide(reading);
  if (config_.kind != ScalerKind::kStatic)
    scaler_.consult(replicas_.first_router(), reading, decision);
  if (decision.forecast && decision.upper) {
    const Nanos then_ns = now + config_.startup_ns;
    record_.spread(
        then_ns, then_ns + config_.interval_ns,
        {.forecast_seconds = 1, .forecast = *decision.forecast, .upper = *decision.upper});
  }
  for (int size = reading.target; size < decision.replicas; ++size) grow(now);
  for (int size = reading.target; size > decision.replicas; --size) shrink(now);
  if (replicas_.held() > 0) on_held(now);
}

// One that is draining can be taken back at once.
void Provisioner::grow(Nanos now) {
  const auto busy = [&](int slot) { return replicas_.in_flight(slot); };
  if (const std::vector<int> draining = slots_in(TY_DRAINING); !draining.empty())
    return set_state(std::ranges::max(draining, {}, busy), TY_READY, now);

  bill(now);
  const auto free = std::ranges::find(slots_, uint32_t{TY_STOPPED}, &Slot::state);
  const auto slot = static_cast<int>(free - slots_.begin());
  if (free == slots_.end()) slots_.emplace_back();
  slots_[slot] = {TY_STARTING, now + config_.startup_ns};
  ++record_.starts;
  replicas_.create(slot);
}

// As Kubernetes does, it gives up the newest that is not ready before any that is.
void Provisioner::shrink(Nanos now) {
  const auto ready_ns = [&](int slot) { return slots_[slot].ready_ns; };
  if (const std::vector<int> starting = slots_in(TY_STARTING); !starting.empty())
    return set_state(std::ranges::max(starting, {}, ready_ns), TY_STOPPED, now);

  const auto busy = [&](int slot) { return std::pair(replicas_.in_flight(slot), -slot); };
  const int slot = std::ranges::min(slots_in(TY_READY), {}, busy);
  set_state(slot, TY_DRAINING, now);
  stop_if_drained(slot, now);
}

void Provisioner::stop_if_drained(int slot, Nanos now) {
  if (replicas_.in_flight(slot) == 0) set_state(slot, TY_STOPPED, now);
}

void Provisioner::fail(const ReplicaFailure& failure) {
  for (int i = 0; i < failure.replicas; ++i) {
    const std::vector<int> ready = slots_in(TY_READY);
    if (ready.empty()) return;
    const int slot = ready[random_.between(0, std::ssize(ready) - 1)];
    slots_[slot].ready_ns = failure.time_ns + config_.startup_ns;
    set_state(slot, TY_STARTING, failure.time_ns);
    replicas_.crash(slot);
    ++record_.failures;
  }
}

ScalingRecord Provisioner::finish(Nanos now) {
  bill(now);
  take_demand(now);
  record_.end_at(now);
  record_.fewest_replicas = std::min(record_.fewest_replicas, record_.most_replicas);
  return std::move(record_);
}

}  // namespace tokenyard
