#include "gateway/demand.h"

#include <algorithm>

namespace tokenyard::gateway {
namespace {

constexpr double kRequestsRemembered = 2000;
constexpr double kMostCounted = 1e9;

wire::Work work_between(const wire::Work& before, const wire::Work& after) {
  return {after.input_tokens - before.input_tokens, after.output_tokens - before.output_tokens,
          after.requests - before.requests};
}

void add_work(wire::Work& sum, const wire::Work& work, double weight = 1) {
  sum.input_tokens += work.input_tokens * weight;
  sum.output_tokens += work.output_tokens * weight;
  sum.requests += work.requests * weight;
}

int bounded(double count) { return static_cast<int>(std::min(count, kMostCounted)); }

int held_in_all(const LoadSample& sample) {
  const double own = sample.own.held;
  return bounded(sample.peers ? own + sample.peers->held : own * sample.gateways);
}

}  // namespace

// A counter that falls without a restart may be one of several servers' behind one address. To
// count it from 0, as Prometheus does, would make a spike of its whole history.
void Odometer::on_report(const wire::EngineReport& report, bool restarted, Nanos now) {
  if (!report.served) return;
  const wire::Work step = work_between(last_.value_or(*report.served), *report.served);
  if (restarted) {
    add_work(total_, *report.served);
  } else if (std::min({step.input_tokens, step.output_tokens, step.requests}) >= 0) {
    add_work(total_, step);
  }
  last_ = report.served;
  counting_ = report.counting;
  read_ns_ = now;
}

double DemandMeter::mean_input() const {
  return std::max(lengths_.input_tokens / lengths_.requests, 1.0);
}

void DemandMeter::learn_lengths(const wire::Work& work) {
  add_work(lengths_, work);
  if (lengths_.requests > kRequestsRemembered)
    add_work(lengths_, wire::Work(lengths_), kRequestsRemembered / lengths_.requests - 1);
}

DemandMeter::Served DemandMeter::read_engines(const LoadSample& before, const LoadSample& sample) {
  std::map<uint64_t, const EngineSample*> earlier;
  for (const EngineSample& engine : before.engines) earlier[engine.id] = &engine;
  const EngineSample fresh;
  Served served;
  int with_queue = 0;
  int without_queue = 0;
  for (const EngineSample& engine : sample.engines) {
    const EngineSample& then = earlier.contains(engine.id) ? *earlier[engine.id] : fresh;
    const Nanos since_ns = then.odometer.started() ? then.odometer.read_ns() : before.now_ns;
    const double seconds = to_seconds(engine.odometer.read_ns() - since_ns);
    // One that stays down serves nobody, and must not keep the fleet from shrinking.
    if (!engine.odometer.started() || seconds <= 0) {
      served.unread += !engine.draining && (engine.up || then.up);
      continue;
    }
    ++served.read;
    wire::Work work = work_between(then.odometer.total(), engine.odometer.total());
    // One that has just come has had its share for only a part of the interval.
    const double span = then.odometer.started() ? seconds : to_seconds(sample.now_ns - since_ns);
    if (engine.odometer.total().requests > 0) learn_lengths(work);
    const int begun = engine.running - then.running;
    switch (engine.odometer.counting()) {
      case wire::Counting::kAsMade: work.requests += begun; break;
      case wire::Counting::kAtEnd: served.queued_per_s += begun / span; break;
      case wire::Counting::kTokensOnly:
        work.requests = (work.input_tokens + work.output_tokens) / (mean_input() + mean_output());
    }
    add_work(served.per_s, work, 1 / span);
    served.queued_per_s += (engine.waiting - then.waiting) / span;
    if (engine.draining || !engine.up) continue;  // A hung engine's gauges stand still.
    ++(engine.waiting > 0 ? with_queue : without_queue);
    served.in_flight = bounded(0.0 + served.in_flight + engine.running + engine.waiting);
    served.waiting = bounded(0.0 + served.waiting + engine.waiting);
  }
  // A queue at a few engines comes of bad balance, which more replicas would not cure.
  if (with_queue < without_queue) served.waiting = 0;
  return served;
}

std::optional<Demand> DemandMeter::read(const LoadSample& sample) {
  const std::optional<LoadSample> before = std::exchange(last_, sample);
  if (!before || sample.now_ns <= before->now_ns) return std::nullopt;
  const double seconds = to_seconds(sample.now_ns - before->now_ns);
  const TrafficSample& own = sample.own;
  const Served served = read_engines(*before, sample);
  learn_lengths(work_between(before->own.completed, own.completed));
  lost_per_s_ = (own.lost - before->own.lost) / seconds;

  const double offered = (own.offered - before->own.offered) * sample.gateways / seconds;
  Demand demand{
      .requests_per_s = offered,
      .input_tokens_per_s = (own.offered_tokens - before->own.offered_tokens) *
                            own.token_correction * sample.gateways / seconds,
      .output_tokens_per_s = offered * mean_output(),
      .in_flight = std::max(served.in_flight, bounded(1.0 * own.in_flight * sample.gateways)),
      .held = held_in_all(sample),
      .waiting = served.waiting};
  if (!sample.from_engines) return demand;

  // If none of those that should serve answers, the fault may be on our side.
  const auto listed = std::ranges::count(sample.engines, false, &EngineSample::draining);
  demand.unread = served.read == 0 ? static_cast<int>(listed) : served.unread;
  if (served.read == 0 && listed > 0 && offered == 0 && demand.held + demand.in_flight == 0)
    return std::nullopt;

  // What was offered was served, or joined a queue, or was lost.
  const double lost =
      sample.peers ? lost_per_s_ + sample.peers->lost_per_s : lost_per_s_ * sample.gateways;
  const double unserved =
      served.queued_per_s + (demand.held - held_in_all(*before)) / seconds + lost;
  // Our own traffic is a floor, where the engines' counts are not the whole.
  const double floor = demand.unread > 0 || served.read == 0 ? 1 : 0;
  const auto settle = [&](double& rate, double from_engines) {
    rate = std::max(rate * floor, from_engines);
  };
  settle(demand.requests_per_s, served.per_s.requests + unserved);
  settle(demand.input_tokens_per_s, served.per_s.input_tokens + unserved * mean_input());
  settle(demand.output_tokens_per_s, served.per_s.output_tokens + unserved * mean_output());
  return demand;
}

}  // namespace tokenyard::gateway
