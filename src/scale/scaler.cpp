#include "scale/scaler.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "policy/router.h"
#include "scale/hpa.h"
#include "scale/load_meter.h"
#include "scale/queue_watch.h"
#include "scale/window.h"

namespace tokenyard {
namespace {

constexpr int kIntervalsInGap = 3;
constexpr Nanos kHpaPeriod = 15 * kSecond;

// A replica that is stopped takes a billed start-up to get back, so the fleet shrinks only to this
// much more than it would grow to.
constexpr double kShrinkBand = 0.03;

constexpr double kLoadWorthWaking = 0.1;
constexpr double kMostBroken = 0.1;  // Or a full cluster would be asked for ever more.

struct Need {
  double replicas = 0;
  ScaleReason reason = ScaleReason::kSteady;
  bool pressed = false;  // Requests wait, so the replicas that were asked for must stay.

  void raise(double count, ScaleReason why) {
    if (count > replicas) *this = {count, why, pressed};
  }
};

int whole_replicas(double replicas) {
  return static_cast<int>(std::ceil(std::min<double>(replicas - 1e-9, INT32_MAX)));
}

bool is_sound(const Demand& demand) {
  return std::ranges::all_of(
      std::array{demand.requests_per_s, demand.input_tokens_per_s, demand.output_tokens_per_s},
      [](double rate) { return rate >= 0 && rate <= Forecaster::kLargestLoad; });
}

void limit(const ScalerConfig& config, int current, ScaleDecision& decision) {
  const auto hold_within = [&](int low, int high, ScaleReason reason) {
    const int count = std::clamp(decision.replicas, low, high);
    if (std::exchange(decision.replicas, count) != count) decision.reason = reason;
  };
  hold_within(config.min_replicas, config.max_replicas, ScaleReason::kBounds);
  hold_within(current - config.max_step, current + config.max_step, ScaleReason::kStepLimit);
}

}  // namespace

struct Scaler::State {
  explicit State(ScalerConfig given)
      : config(std::move(given)),
        meter(config),
        queue(config),
        recent_need(config.down_cooldown_ns) {}

  void note(const Reading& reading);
  Need need_of_load(const Reading& reading, const Demand& demand, ScaleDecision& decision) const;
  void settle(const Reading& reading, Need need, ScaleDecision& decision);

  ScalerConfig config;
  LoadMeter meter;
  QueueWatch queue;
  RecentPeak recent_need;
  std::optional<Reading> last;
  Nanos blind_ns = 0;  // The last time at which demand was not known in full.
  Nanos busy_ns = 0;
  Nanos whole_ns = 0;  // When all replicas were last ready, or more were asked for.
  int broken = 0;      // Replicas that stayed unready long after that.
  std::optional<Nanos> grew_ns;
};

void Scaler::State::note(const Reading& reading) {
  const Nanos now = reading.now_ns;
  const Nanos span_ns = last ? std::max<Nanos>(now - last->now_ns, 0) : config.interval_ns;
  const bool gap = span_ns > kIntervalsInGap * config.interval_ns;
  const std::optional<Demand>& demand = reading.demand;
  const bool whole = demand && demand->unread == 0;
  meter.add(reading, whole ? (gap ? config.interval_ns : span_ns) : 0);
  queue.add(reading);

  if (!last || gap || !whole) blind_ns = now;
  if (blind_ns == now || demand->requests_per_s > 0 || demand->in_flight + demand->held > 0)
    busy_ns = now;
  if (last && reading.target > last->target) grew_ns = last->now_ns;
  if (!last || reading.ready >= reading.target || reading.target > last->target) whole_ns = now;
  // They stay counted while their replacements start, or those would be given up again.
  const int unready = std::max(reading.target - reading.ready, 0);
  const bool overdue = now - whole_ns > 2 * config.startup_ns + config.interval_ns;
  broken = overdue ? unready : std::min(broken, unready);
  last = reading;
}

Need Scaler::State::need_of_load(const Reading& reading, const Demand& demand,
                                 ScaleDecision& decision) const {
  const Nanos now = reading.now_ns;
  const double load =
      demand.unread > 0 ? std::max(meter.load(), meter.load_of(demand)) : meter.load();
  Need need;
  if (config.kind == ScalerKind::kOracle) {
    decision.forecast = decision.upper =
        config.peak_load(now, now + config.startup_ns + config.interval_ns);
    need.raise(config.replicas_for(*decision.upper), ScaleReason::kForecast);
    return need;
  }
  if (const std::optional<Outlook> outlook = meter.outlook()) {
    decision.forecast = outlook->median;
    decision.upper = outlook->upper;
    need.raise(config.replicas_for(outlook->upper), ScaleReason::kForecast);
  }
  need.raise(config.replicas_for(load), ScaleReason::kLoad);

  const double work_s = ratio(meter.load_of(meter.usual()), meter.usual().requests_per_s);
  const std::optional<double> to_clear = queue.replicas_for(load, work_s);
  if (config.kind != ScalerKind::kLstm && to_clear) {
    need.raise(*to_clear, ScaleReason::kQueue);
    need.pressed = true;
  }
  need.replicas += std::min<double>(broken, std::ceil(kMostBroken * need.replicas));
  return need;
}

void Scaler::State::settle(const Reading& reading, Need need, ScaleDecision& decision) {
  const Nanos now = reading.now_ns;
  const int current = reading.target;
  const bool exact = config.kind == ScalerKind::kHpa || config.kind == ScalerKind::kOracle;
  const double kept = need.replicas * (exact || need.replicas <= 1 ? 1 : 1 + kShrinkBand);
  const int fewest = whole_replicas(recent_need.add(now, kept));
  const int wanted = whole_replicas(need.replicas);
  decision.needed = need.replicas;

  if (wanted > current) {
    const bool urgent = need.reason == ScaleReason::kQueue || need.reason == ScaleReason::kWake;
    const bool cooling = !urgent && grew_ns && now - *grew_ns < config.up_cooldown_ns;
    decision.reason = cooling ? ScaleReason::kCoolDown : need.reason;
    if (!cooling) decision.replicas = wanted;
  } else if (whole_replicas(kept) >= current) {
    decision.reason = ScaleReason::kSteady;
  } else if (need.pressed) {
    decision.reason = ScaleReason::kQueue;
  } else if (now == blind_ns && reading.demand->unread > 0) {
    decision.reason = ScaleReason::kNoData;
  } else if (fewest >= current || now - blind_ns < std::max<Nanos>(config.down_cooldown_ns, 1)) {
    decision.reason = ScaleReason::kCoolDown;
  } else {
    decision.replicas = fewest;
    decision.reason = need.reason;
  }
}

Scaler::Scaler(ScalerConfig config) : state_(std::make_unique<State>(std::move(config))) {
  const ScalerConfig& given = state_->config;
  TY_CHECK(given.min_replicas <= given.max_replicas && given.interval_ns > 0);
  TY_CHECK(!given.needs_capacity() || given.capacity.known());
  TY_CHECK(given.kind != ScalerKind::kHpa || given.hpa_target > 0);
  TY_CHECK(given.kind != ScalerKind::kOracle || given.peak_load);
}

Scaler::~Scaler() = default;

ScaleDecision Scaler::decide(const Reading& given) {
  State& state = *state_;
  const ScalerConfig& config = state.config;
  Reading reading = given;
  if (reading.demand && !is_sound(*reading.demand)) reading.demand.reset();
  state.note(reading);

  ScaleDecision decision{.replicas = reading.target, .needed = 1.0 * reading.target};
  if (!reading.demand) {
    decision.reason = ScaleReason::kNoData;
    limit(config, reading.target, decision);
    return decision;
  }
  const Demand& demand = *reading.demand;
  if (config.capacity.known()) decision.load = state.meter.load_of(demand);
  if (config.kind == ScalerKind::kStatic) return decision;

  Need need{.reason = ScaleReason::kLoad};
  if (config.kind == ScalerKind::kHpa) {
    need = {1.0 * hpa_proposal(reading, demand, config.hpa_target), ScaleReason::kInFlight};
  } else if (const Need by_load = state.need_of_load(reading, demand, decision);
             by_load.replicas > 0) {
    need = by_load;
  }

  const bool asked = demand.requests_per_s > 0 || demand.in_flight + demand.held > 0;
  const bool quiet = reading.target == 0 || reading.now_ns - state.busy_ns >= config.idle_ns;
  if (!asked && quiet && decision.forecast.value_or(0) < kLoadWorthWaking) {
    need = {0, ScaleReason::kIdle};
  } else {
    need.raise(1, need.reason);
    if (asked && reading.target == 0) need.reason = ScaleReason::kWake;
  }
  state.settle(reading, need, decision);

  const bool grew_lately = state.grew_ns && reading.now_ns - *state.grew_ns < kHpaPeriod;
  const int most = grew_lately ? reading.target : hpa_growth_limit(reading.target);
  if (config.kind == ScalerKind::kHpa && decision.replicas > most) {
    decision.replicas = most;
    decision.reason = ScaleReason::kStepLimit;
  }
  limit(config, reading.target, decision);
  return decision;
}

void Scaler::consult(Router& router, const Reading& reading, ScaleDecision& decision) const {
  const ScalerConfig& config = state_->config;
  const Demand& usual = state_->meter.usual();
  if (decision.forecast && decision.upper) {
    const double growth = ratio(*decision.forecast, state_->meter.load_of(usual));
    const double needed = std::min<double>(config.replicas_for(*decision.upper), INT32_MAX);
    const ty_forecast forecast{
        .size = sizeof(ty_forecast),
        .replicas = static_cast<uint32_t>(whole_replicas(needed)),
        .time_ns = reading.now_ns + config.startup_ns,
        .requests_per_s = growth * usual.requests_per_s,
        .input_tokens_per_s = growth * usual.input_tokens_per_s,
        .output_tokens_per_s = growth * usual.output_tokens_per_s,
        .upper_ratio = std::max(ratio(*decision.upper, *decision.forecast), 1.0)};
    router.set_forecasts({&forecast, 1});
  } else {
    router.set_forecasts({});
  }
  const auto count = [&](int replicas) {
    return static_cast<uint32_t>(std::clamp(replicas, config.min_replicas, config.max_replicas));
  };
  const uint32_t recommended = count(decision.replicas);
  const uint32_t chosen =
      router.scale({recommended, count(0), count(INT32_MAX), config.startup_ns}, reading.now_ns)
          .replicas;
  if (chosen == recommended) return;
  decision.replicas = static_cast<int>(chosen);
  decision.reason = ScaleReason::kPolicy;
  limit(config, reading.target, decision);
}

std::string Scaler::save() const { return state_->meter.save(); }

void Scaler::restore(std::string_view saved, std::string_view source) {
  state_->meter.restore(saved, source);
}

const ScalerConfig& Scaler::config() const { return state_->config; }

}  // namespace tokenyard
