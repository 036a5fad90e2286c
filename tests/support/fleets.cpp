#include "support/fleets.h"

#include <fmt/core.h>

#include <ostream>

#include "cost/profile.h"
#include "model/load.h"

namespace tokenyard {

Deployment deployment_of(const std::string& model, const std::string& gpu, Layout layout,
                         EngineKind engine) {
  Deployment deployment{std::make_shared<const Model>(load_model(model)), load_gpu(gpu), layout};
  deployment.engine = default_engine(engine, *deployment.model, deployment.gpu);
  Coefficients& c = deployment.coefficients;
  c.scheduled_ahead = c.poll_steps = c.rank_poll_steps = c.delivery_steps = c.stream_tokens = 0;
  return deployment;
}

Deployment shipped(Deployment deployment) {
  apply_profile(shipped_profile(), deployment);
  return deployment;
}

Fleet small_fleet(int replicas) { return {deployment_of("llama-3.1-8b", "h100"), replicas}; }

Workload generated(int64_t count, double rate, const std::string& input,
                   const std::string& output) {
  return {.input_lengths = Lengths::parse(input),
          .output_lengths = Lengths::parse(output),
          .num_requests = count,
          .request_rate = rate};
}

Workload listed(std::vector<Request> requests) {
  const int64_t count = std::ssize(requests);
  const auto trace = std::make_shared<Trace>();
  trace->requests = std::move(requests);
  trace->has_times = true;
  return {.trace = trace, .num_requests = count};
}

Recorded record(const Fleet& fleet, const Workload& workload) {
  Recorded run{.records = std::vector<RequestRecord>(workload.num_requests)};
  run.result =
      simulate(fleet, workload, {[&](const RequestRecord& r) { run.records.at(r.id) = r; }});
  return run;
}

void PrintTo(const RequestRecord& r, std::ostream* out) {
  *out << fmt::format(
      "#{} {} on {}/{}: {}+{} tokens, {} cached, {} preemptions ({} ns), at {} {} {} {} {}", r.id,
      kOutcomes[static_cast<size_t>(r.outcome)].name, r.router, r.replica, r.input_tokens,
      r.output_tokens, r.cached_tokens, r.preemptions, r.preempted_ns, r.arrival_ns,
      r.dispatched_ns, r.scheduled_ns, r.first_token_ns, r.finish_ns);
}

}  // namespace tokenyard
