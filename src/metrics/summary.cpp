#include "metrics/summary.h"

#include <numeric>

namespace tokenyard {
namespace {

template <typename Values>
Latency latency_of(Values& values) {
  return {to_millis(values.mean()), to_millis(values.quantile(0.5)),
          to_millis(values.quantile(0.9)), to_millis(values.quantile(0.99))};
}

}  // namespace

void Totals::add(const RequestRecord& record, const Objectives& objectives) {
  ++outcomes[static_cast<size_t>(record.outcome)];
  if (!record.completed()) return;
  good += record.meets(objectives);
  slow_ttft += record.ttft_ns() > objectives.ttft_ns;
  slow_tpot += record.tpot_ns() > objectives.tpot_ns;
  input_tokens += record.input_tokens;
  output_tokens += record.output_tokens;
  cached_tokens += record.cached_tokens;
  preemptions += record.preemptions;
  preempted_requests += record.preemptions > 0;
  held_s += to_seconds(record.held_ns());
  queued_s += to_seconds(record.queued_ns());
  prefill_s += to_seconds(record.prefilled_ns - record.scheduled_ns);
  handover_s += to_seconds(record.first_token_ns - record.prefilled_ns);
  decode_s += to_seconds(record.finish_ns - record.first_token_ns - record.preempted_ns);
  preempted_s += to_seconds(record.preempted_ns);
}

void Totals::add(const Totals& other) {
  for (size_t i = 0; i < outcomes.size(); ++i) outcomes[i] += other.outcomes[i];
  for (const auto count : {&Totals::good, &Totals::slow_ttft, &Totals::slow_tpot,
                           &Totals::input_tokens, &Totals::output_tokens, &Totals::cached_tokens,
                           &Totals::preemptions, &Totals::preempted_requests}) {
    this->*count += other.*count;
  }
  for (const auto time : {&Totals::held_s, &Totals::queued_s, &Totals::prefill_s,
                          &Totals::handover_s, &Totals::decode_s, &Totals::preempted_s}) {
    this->*time += other.*time;
  }
}

int64_t Totals::requests() const {
  return std::accumulate(outcomes.begin(), outcomes.end(), int64_t{0});
}

std::array<std::pair<std::string_view, Latency>, 4> Summary::latencies() const {
  return {{{"ttft", ttft}, {"tpot", tpot}, {"itl", itl}, {"e2el", e2el}}};
}

std::array<std::pair<std::string_view, double>, 6> Summary::mean_phases() const {
  const auto mean = [&](double seconds) { return ratio(seconds, totals.completed()); };
  return {{{"held", mean(totals.held_s)},
           {"queued", mean(totals.queued_s)},
           {"prefill", mean(totals.prefill_s)},
           {"handover", mean(totals.handover_s)},
           {"decode", mean(totals.decode_s)},
           {"preempted", mean(totals.preempted_s)}}};
}

Collector::Collector(std::span<const RequestClass> classes) {
  for (const RequestClass& request_class : classes) classes_.push_back({request_class.objectives});
}

void Collector::add(const RequestRecord& record) {
  if (++requests_ == kExactRequests + 1) {
    for (Samples& samples : classes_) {
      for (Distribution* values : {&samples.ttft, &samples.tpot, &samples.e2el}) values->compact();
    }
  }
  end_ns_ = std::max(end_ns_, record.finish_ns);
  Samples& samples = classes_[record.class_index];
  samples.totals.add(record, samples.objectives);
  if (!record.completed()) return;
  samples.ttft.add(record.ttft_ns());
  samples.e2el.add(record.e2el_ns());
  if (record.has_tpot()) samples.tpot.add(record.tpot_ns());
}

Summary Collector::summarize(Samples& samples) const {
  return {samples.totals,           to_seconds(end_ns_),     latency_of(samples.ttft),
          latency_of(samples.tpot), latency_of(samples.itl), latency_of(samples.e2el)};
}

std::vector<Summary> Collector::summarize_classes() {
  std::vector<Summary> summaries;
  summaries.reserve(classes_.size());
  for (Samples& samples : classes_) summaries.push_back(summarize(samples));
  return summaries;
}

Summary Collector::summarize_all() {
  if (classes_.size() == 1) return summarize(classes_[0]);
  Samples all;
  for (const Samples& samples : classes_) {
    all.totals.add(samples.totals);
    all.ttft.merge(samples.ttft);
    all.tpot.merge(samples.tpot);
    all.e2el.merge(samples.e2el);
    all.itl.merge(samples.itl);
  }
  return summarize(all);
}

}  // namespace tokenyard
