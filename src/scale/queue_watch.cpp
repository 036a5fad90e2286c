#include "scale/queue_watch.h"

#include <algorithm>

namespace tokenyard {
namespace {

constexpr double kCatchUp = 1.0 / 3;  // Start-up times in which a queue is to be cleared.
constexpr int kPatientIntervals = 4;

}  // namespace

void QueueWatch::add(const Reading& reading) {
  const int queued = reading.demand ? reading.demand->held + reading.demand->waiting : 0;
  if (moments_.empty() || queued <= reading.ready) calm_ns_ = reading.now_ns;
  moments_.push_back({reading.now_ns, reading.target, reading.ready, queued});
  while (moments_.size() > 2 && reading.now_ns - moments_.front().time_ns >= config_.startup_ns)
    moments_.pop_front();
}

// What was asked for in the last start-up time is what serves in the next.
double QueueWatch::coming_replicas() const {
  double sum = 0;
  for (const Moment& moment : moments_) sum += std::min(moment.target, moments_.back().target);
  return sum / static_cast<double>(moments_.size());
}

bool QueueWatch::is_stuck() const {
  const Moment& now = moments_.back();
  return now.time_ns - calm_ns_ >= kPatientIntervals * config_.interval_ns &&
         now.queued >= moments_.rbegin()[1].queued;
}

std::optional<double> QueueWatch::replicas_for(double load, double work_s) const {
  const Moment& now = moments_.back();
  if (now.queued <= now.ready) return std::nullopt;

  // A queue that stays shows the fleet to be full, even where a replica's capacity is overstated.
  const double full = is_stuck() ? std::min(now.ready, moments_.rbegin()[1].ready) : 0;
  const double left_s = now.queued * work_s +
                        (std::max(load, full) - coming_replicas()) * to_seconds(config_.startup_ns);
  const Nanos span_ns = std::max(config_.startup_ns, kPatientIntervals * config_.interval_ns);
  return std::max(config_.replicas_for(load), full) +
         std::max(left_s, 0.0) / (kCatchUp * to_seconds(span_ns));
}

}  // namespace tokenyard
