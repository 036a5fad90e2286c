#include "sim/replica.h"

#include <algorithm>
#include <utility>

namespace tokenyard {
namespace {

// Steps priced ahead are wasted when a request arrives, so runs follow the length of recent ones
// between these bounds. Results do not depend on them.
constexpr int64_t kShortestRun = 16;
constexpr int64_t kLongestRun = 512;

}  // namespace

Replica::Replica(Context& context, int index, Gait gait)
    : context_(context),
      index_(index),
      batches_(context.layout.dp),
      flights_(context.layout.pp),
      stage_free_ns_(context.layout.pp),
      last_lane_(context.layout.pp - 1),
      run_limit_(gait == Gait::kRuns ? kShortestRun : 0),
      inbox_(context.habits) {
  ranks_.reserve(context.layout.dp);
  for (int i = 0; i < context.layout.dp; ++i) ranks_.emplace_back(context);
}

void Replica::submit(Sequence& sequence, Nanos now, Nanos ready_ns) {
  const bool first = inbox_.empty();
  const bool busy = !flights_[0].ends_ns.empty();
  inbox_.push(sequence, ready_ns, busy ? decode_step_ns_ : 0);
  if (first) cut_run(inbox_.ready_ns());

  // A pipeline's run may have been cut to a time gone by. No request ended since, so catch up.
  while (next_wake_ns() < now) wake(next_wake_ns());
}

// Without a pipeline a request waits for the step under way. With one it can enter beside that
// step, which must then be an ordinary flight, so the run ends before it.
void Replica::cut_run(Nanos ready_ns) {
  std::vector<Nanos>& ends = flights_[last_lane_].ends_ns;
  if (ends.size() <= 1 || ends.back() < ready_ns) return;
  const int64_t under_way = std::ranges::lower_bound(ends, ready_ns) - ends.begin();
  ends.resize(context_.layout.pp == 1 ? under_way + 1 : std::max<int64_t>(under_way, 1));
  stage_free_ns_.front() = ends.size() == 1 ? first_step_clear_ns_ : ends.back();
}

Nanos Replica::next_wake_ns() const {
  Nanos wake = kNever;
  bool lane_free = false;
  for (const Flight& flight : flights_) {
    lane_free |= flight.ends_ns.empty();
    if (!flight.ends_ns.empty()) wake = std::min(wake, flight.ends_ns.back());
  }
  if (!lane_free) return wake;
  if (stage_free_ns_.front() > woke_ns_) return std::min(wake, stage_free_ns_.front());
  return std::min(wake, inbox_.ready_ns());
}

void Replica::end_steps(Nanos now) {
  woke_ns_ = now;
  for (int lane = 0; lane < context_.layout.pp; ++lane) {
    const std::vector<Nanos>& ends = flights_[lane].ends_ns;
    if (!ends.empty() && ends.back() == now) land(lane);
  }
}

void Replica::start_step(Nanos now) {
  if (stage_free_ns_.front() > now) return;
  const int lanes = context_.layout.pp;
  for (int i = 0, lane = last_lane_; i < lanes; ++i) {
    lane = lane + 1 == lanes ? 0 : lane + 1;
    if (flights_[lane].ends_ns.empty() && launch(lane, now)) return;
  }
}

bool Replica::abort(Sequence& sequence) {
  if (sequence.rank >= 0) return ranks_[sequence.rank].abort(sequence);
  inbox_.remove(sequence);
  return true;
}

// Ranks are chosen as vLLM's own balancer does.
void Replica::accept_arrivals(Nanos now) {
  const auto load = [](const Scheduler& rank) { return 4 * rank.waiting() + rank.running(); };
  const bool busy = std::ranges::any_of(ranks_, &Scheduler::running);
  if (busy) inbox_.defer_late(now);
  while (inbox_.ready_ns() <= now) {
    Sequence& sequence = inbox_.pop();
    sequence.rank = std::ranges::min_element(ranks_, {}, load) - ranks_.begin();
    ranks_[sequence.rank].enqueue(sequence);
  }
}

bool Replica::launch(int lane, Nanos now) {
  if (inbox_.ready_ns() <= now) accept_arrivals(now);
  Flight& flight = flights_[lane];
  flight.decodes = flight.prefill_tokens = 0;
  for (size_t rank = 0; rank < ranks_.size(); ++rank) {
    batches_[rank] = ranks_[rank].start_step(lane, now);
    flight.decodes += batches_[rank].decodes;
    flight.prefill_tokens += batches_[rank].prefill_tokens;
  }
  if (flight.decodes + flight.prefill_tokens == 0) return false;

  last_lane_ = lane;
  flight.start_ns = now;
  flight.cost = context_.cost.step(batches_);
  flight.ends_ns.push_back(context_.cost.pass_through(flight.cost, now, stage_free_ns_));
  if (flight.prefill_tokens > 0) return true;
  decode_step_ns_ = flight.cost.steady_ns;
  extend(lane);
  return true;
}

void Replica::extend(int lane) {
  Flight& flight = flights_[lane];
  std::vector<Nanos>& ends = flight.ends_ns;
  int64_t steps = run_limit_;
  if (!inbox_.empty()) {
    steps = std::min(steps, (inbox_.ready_ns() - flight.start_ns) / flight.cost.duration_ns);
  }
  for (const Scheduler& rank : ranks_) steps = std::min(steps, rank.steady_steps(lane));
  const auto flying = [](const Flight& other) { return !other.ends_ns.empty(); };
  if (steps == 0 || std::ranges::count_if(flights_, flying) > 1) return;

  ends.resize(1 + steps);

  context_.cost.later_steps(batches_, std::span(ends).subspan(1));
  for (int64_t i = 1; i <= steps; ++i) ends[i] += ends[i - 1] + flight.cost.hops_ns;
  first_step_clear_ns_ = std::exchange(stage_free_ns_.front(), ends.back());
  cut_run(inbox_.ready_ns());
}

void Replica::land(int lane) {
  Flight& flight = flights_[lane];
  const int64_t steps = std::ssize(flight.ends_ns);
  const Nanos now = flight.ends_ns.back();
  if (const auto& on_steps = context_.shared.hooks.on_steps) {
    on_steps({index_, lane, flight.start_ns, now, steps, flight.decodes, flight.prefill_tokens,
              metrics(now - 1)});
  }
  for (Scheduler& rank : ranks_) rank.finish_steps(lane, flight.start_ns, flight.ends_ns);

  EngineTotals& totals = context_.totals;
  totals.steps += steps;
  totals.decode_tokens += steps * flight.decodes;
  totals.prefill_tokens += flight.prefill_tokens;
  totals.gpu_time.add(flight.cost.parts, steps);
  if (steps > 1) {
    // Later steps differ from the first only by their longer contexts.
    const Nanos like_first = flight.cost.duration_ns + flight.cost.hops_ns;
    totals.gpu_time.attention +=
        to_seconds(now - flight.ends_ns.front() - (steps - 1) * like_first);
    run_limit_ = std::clamp(run_limit_ / 2 + steps, kShortestRun, kLongestRun);
  }
  flight.ends_ns.clear();
}

EngineMetrics Replica::metrics(Nanos now) const {
  const std::vector<Nanos>& ends = flights_[last_lane_].ends_ns;
  const int64_t steady_started = std::ranges::upper_bound(ends, now) - ends.begin();
  EngineMetrics metrics;
  int64_t used_pages = 0;
  for (const Scheduler& rank : ranks_) {
    metrics.waiting += rank.waiting();
    metrics.running += rank.running();
    used_pages += rank.used_pages(last_lane_, steady_started);
  }
  metrics.kv_usage = static_cast<double>(used_pages) / (context_.pool.pages * std::ssize(ranks_));
  return metrics;
}

}  // namespace tokenyard
