// With one sequence at a time an engine is a textbook queue.

#include <gtest/gtest.h>

#include "support/fleets.h"

namespace tokenyard {
namespace {

struct Moments {
  double service_s = 0;
  double service_squared = 0;
  double wait_s = 0;
};

Fleet serial_fleet(int replicas, const std::string& policy) {
  Fleet fleet = small_fleet(replicas);
  fleet.deployment.engine.max_num_seqs = 1;
  fleet.deployment.coefficients.request_overhead_us = 0;
  fleet.deployment.coefficients.tokenize_us = 0;
  fleet.router.policy = parse_policy(policy);
  return fleet;
}

Moments measure(const Fleet& fleet, const Workload& workload) {
  Moments mean;
  for (const RequestRecord& r : record(fleet, workload).records) {
    const double service_s = to_seconds(r.finish_ns - r.scheduled_ns);
    mean.service_s += service_s / workload.num_requests;
    mean.service_squared += service_s * service_s / workload.num_requests;
    mean.wait_s += to_seconds(r.scheduled_ns - r.arrival_ns) / workload.num_requests;
  }
  return mean;
}

// A load of `erlangs` busy servers.
Workload at_load(double erlangs, const std::string& output) {
  const double service_s =
      measure(serial_fleet(1, "random"), generated(5000, 1, "100", output)).service_s;
  return generated(60'000, erlangs / service_s, "100", output);
}

double pollaczek_khinchine(double rate, const Moments& m) {
  return rate * m.service_squared / (2 * (1 - rate * m.service_s));
}

TEST(Queueing, OneServerObeysPollaczekKhinchine) {
  for (const char* output : {"4", "0.9*2+0.1*40"}) {
    const Workload workload = at_load(0.6, output);
    const Moments m = measure(serial_fleet(1, "random"), workload);
    EXPECT_NEAR(m.wait_s / pollaczek_khinchine(*workload.request_rate, m), 1, 0.05) << output;
  }
}

TEST(Queueing, RandomRoutingSplitsIntoIndependentQueues) {
  const Workload workload = at_load(3 * 0.6, "1..9");
  const Moments m = measure(serial_fleet(3, "random"), workload);
  EXPECT_NEAR(m.wait_s / pollaczek_khinchine(*workload.request_rate / 3, m), 1, 0.05);
}

TEST(Queueing, HoldingAtTheRouterObeysErlangC) {
  const Workload workload = at_load(2 * 0.6, "exponential(40)");
  const Moments m = measure(serial_fleet(2, "least-loaded:max_in_flight=1"), workload);
  const double rho = *workload.request_rate * m.service_s / 2;
  EXPECT_NEAR(m.wait_s / (m.service_s * rho * rho / (1 - rho * rho)), 1, 0.08);
}

TEST(Queueing, PrioritiesObeyCobham) {
  Fleet fleet = serial_fleet(1, "random");
  fleet.deployment.engine.priority_scheduling = true;
  Workload workload = at_load(0.7, "4");
  workload.classes = {{.name = "urgent"}, {.name = "patient", .priority = 1}};
  const SimResult result = simulate(fleet, workload);
  const auto wait_s = [&](int c) {
    return result.classes[c].totals.queued_s / result.classes[c].totals.completed();
  };
  const double residual_s = 0.7 * (0.7 / *workload.request_rate) / 2;
  EXPECT_NEAR(wait_s(0) / (residual_s / (1 - 0.35)), 1, 0.05);
  EXPECT_NEAR(wait_s(1) / (residual_s / (1 - 0.35) / (1 - 0.7)), 1, 0.08);
}

TEST(Queueing, AClosedLoopObeysLittle) {
  Workload workload = generated(5000, 1, "100..900", "10..50");
  workload.request_rate.reset();
  workload.max_concurrency = 24;
  const Summary summary = simulate(small_fleet(2), workload).summary;
  EXPECT_NEAR(summary.per_second(summary.totals.completed()) * summary.e2el.mean_ms / 1000, 24,
              0.2);
}

}  // namespace
}  // namespace tokenyard
