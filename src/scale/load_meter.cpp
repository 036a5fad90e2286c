#include "scale/load_meter.h"

#include <algorithm>
#include <cmath>

namespace tokenyard {
namespace {

constexpr int kStepsInStartup = 5;
constexpr double kSurprise = 4;  // Standard deviations of a count of arrivals.
constexpr double kUsualSpans = 5;

// Steps divide an hour, so that seasons are whole numbers of them.
Nanos forecast_step(const ScalerConfig& config) {
  Nanos step_ns = config.interval_ns;
  for (const Nanos seconds : {1, 2, 5, 10, 15, 20, 30, 60, 120, 300, 600}) {
    const Nanos length_ns = seconds * kSecond;
    if (length_ns % config.interval_ns == 0 && length_ns * kStepsInStartup <= config.startup_ns)
      step_ns = length_ns;
  }
  return std::max(step_ns, ceil_div(config.startup_ns, Forecaster::kLongestHorizon - 1));
}

}  // namespace

LoadMeter::LoadMeter(const ScalerConfig& config)
    : capacity_(config.capacity),
      interval_ns_(config.interval_ns),
      memory_ns_(std::max(forecast_step(config), 4 * config.interval_ns)) {
  if (!config.forecasts()) return;
  // A replica that is started at the end of a step serves in the step after its start-up.
  const Nanos step_ns = forecast_step(config);
  const auto horizon = static_cast<int>(ceil_div(config.startup_ns, step_ns)) + 1;
  forecaster_.emplace(Forecaster::Options{step_ns, horizon, config.quantile, config.seed});
}

void LoadMeter::add(const Reading& reading, Nanos span_ns) {
  while (!samples_.empty() &&
         reading.now_ns - samples_.front().time_ns > memory_ns_ - interval_ns_ / 2) {
    samples_.pop_front();
  }
  if (reading.demand && span_ns > 0) {
    const Demand& demand = *reading.demand;
    const double seconds = to_seconds(span_ns);
    samples_.push_back({reading.now_ns, seconds, load_of(demand), demand.requests_per_s});
    step_work_ += load_of(demand) * seconds;
    step_seconds_ += seconds;
    usual_seconds_ = std::min(usual_seconds_ + seconds, kUsualSpans * to_seconds(memory_ns_));
    for (const auto rate :
         {&Demand::requests_per_s, &Demand::input_tokens_per_s, &Demand::output_tokens_per_s}) {
      usual_.*rate = std::lerp(usual_.*rate, demand.*rate, seconds / usual_seconds_);
    }
  }
  if (forecaster_) close_steps(reading);
}

void LoadMeter::close_steps(const Reading& reading) {
  const Nanos step_ns = forecaster_->options().step_ns;
  if (!step_end_ns_) {
    // Only across a restart is there no other clock than the wall's.
    if (closed_wall_ns_) forecaster_->skip((reading.wall_ns - *closed_wall_ns_) / step_ns);
    step_end_ns_ = reading.now_ns + step_ns;
    closed_wall_ns_ = reading.wall_ns;
  }
  const Nanos late_ns = reading.now_ns + interval_ns_ / 2 - *step_end_ns_;
  if (late_ns < 0) return;
  const bool enough = 2 * step_seconds_ >= to_seconds(step_ns);
  forecaster_->observe(enough ? std::optional(step_work_ / step_seconds_) : std::nullopt);
  forecaster_->skip(late_ns / step_ns);
  *step_end_ns_ += (late_ns / step_ns + 1) * step_ns;
  step_work_ = step_seconds_ = 0;
  closed_wall_ns_ = reading.wall_ns;
}

double LoadMeter::load() const {
  if (samples_.empty()) return 0;
  double seconds = 0;
  double work = 0;
  double requests = 0;
  for (const Sample& sample : samples_) {
    seconds += sample.seconds;
    work += sample.load * sample.seconds;
    requests += sample.requests_per_s * sample.seconds;
  }
  const Sample& last = samples_.back();
  const double expected = requests * last.seconds / seconds;
  const bool surge =
      last.requests_per_s * last.seconds > expected + kSurprise * std::sqrt(expected);
  return surge ? std::max(last.load, work / seconds) : work / seconds;
}

std::optional<Outlook> LoadMeter::outlook() const {
  if (!forecaster_) return std::nullopt;
  const std::optional<Forecast>& forecast = forecaster_->forecast();
  return forecast ? std::optional(forecast->blend) : std::nullopt;
}

std::string LoadMeter::save() const {
  return forecaster_ ? forecaster_->save(closed_wall_ns_.value_or(0)) : "";
}

void LoadMeter::restore(std::string_view saved, std::string_view source) {
  if (!forecaster_) return;
  closed_wall_ns_ = forecaster_->restore(saved, source);
  step_end_ns_.reset();
}

}  // namespace tokenyard
