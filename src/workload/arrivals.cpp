#include "workload/arrivals.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "workload/workload.h"

namespace tokenyard {
namespace {

[[noreturn]] void fail_too_late() {
  throw Error("the arrivals run past a century",
              "raise --request-rate, or lower --time-scale or --num-prompts");
}

}  // namespace

Arrivals::Arrivals(const Workload& workload, Random random)
    : random_(random), time_scale_(workload.time_scale), load_(workload.load) {
  if (!workload.request_rate && !load_) return;
  mean_gap_ns_ = kSecond / workload.request_rate.value_or(1) * time_scale_;
  shape_ = workload.arrival_sigma.value_or(workload.burstiness);
  if (workload.arrival_sigma) {
    gaps_ = Gaps::kLogNormal;
  } else if (std::isinf(shape_)) {
    gaps_ = Gaps::kEqual;
  } else {
    gaps_ = shape_ == 1 ? Gaps::kExponential : Gaps::kGamma;
  }
}

Nanos Arrivals::next(Nanos recorded_ns) {
  if (gaps_ == Gaps::kRecorded) return scaled(recorded_ns);
  if (load_) {
    const std::optional<Nanos> time_ns = load_->time_of(expected_ += draw_gap());
    return time_ns ? now_ = std::max(now_, *time_ns) : kNever;
  }
  if (!std::exchange(started_, true)) return 0;
  const double gap_ns = draw_gap() * mean_gap_ns_ + fraction_ns_;
  const bool in_range = gap_ns <= static_cast<double>(kLongestTime - now_);  // False for NaN.
  if (!in_range) fail_too_late();
  const auto whole_ns = static_cast<Nanos>(gap_ns);
  fraction_ns_ = gap_ns - static_cast<double>(whole_ns);
  return now_ += whole_ns;
}

Nanos Arrivals::scaled(Nanos recorded_ns) const {
  const double time = static_cast<double>(recorded_ns) * time_scale_;
  if (recorded_ns == kNever || time > static_cast<double>(kLongestTime)) fail_too_late();
  return time_scale_ == 1 ? recorded_ns : std::llround(time);
}

// With a mean of 1.
double Arrivals::draw_gap() {
  switch (gaps_) {
    case Gaps::kExponential: return random_.exponential();
    case Gaps::kGamma: return random_.gamma(shape_);
    case Gaps::kLogNormal: return random_.log_normal(shape_);
    default: return 1;
  }
}

}  // namespace tokenyard
