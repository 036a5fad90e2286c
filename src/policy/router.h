#pragma once

#include <memory_resource>
#include <optional>
#include <span>
#include <vector>

#include "base/random.h"
#include "metrics/record.h"
#include "policy/policy.h"
#include "policy/prefix_index.h"
#include "policy/view.h"
#include "workload/request.h"
#include "workload/request_class.h"

namespace tokenyard {

struct RouterConfig {
  Policy policy = default_policy();
  int max_held = 100'000;
  Nanos max_hold_ns = kHour;
};

struct EngineMetrics {
  int waiting = 0;
  int running = 0;
  double kv_usage = 0;

  bool operator==(const EngineMetrics&) const = default;
};

struct Dispatch {
  uint64_t id = 0;
  int replica = 0;
  int32_t priority = 0;
  int32_t prefill_tokens = 0;  // To hand back to on_first_token().
};

// Holds requests, keeps a policy's view of the fleet current, and checks what the policy answers.
// It has no clock and does no I/O: its owner reports events and asks what to do. Not thread-safe.
class Router {
 public:
  struct Identity {
    int index = 0;
    int count = 1;
    uint64_t seed = 0;
  };

  // `replicas` say what each replica is; the router fills in their counts and metrics.
  Router(RouterConfig config, Identity identity, std::span<const ty_replica> replicas,
         std::span<const RequestClass> classes);

  // False if the holding queue is full. The request's prefix must outlive its stay there.
  bool enqueue(uint64_t id, const Request& request, Nanos now, uint32_t role = TY_ROLE_BOTH);

  // Call each until it gives nothing. route() throws Error if the policy's answer is invalid.
  std::optional<uint64_t> expire(Nanos now);
  std::optional<Dispatch> route(Nanos now);

  // When to call those again if nothing happens before.
  Nanos next_wake_ns() const;
  bool holding() const { return view_.header().requests.count > 0; }

  void on_first_token(int replica, int32_t prefill_tokens);
  void on_leave(int replica, int32_t prompt_tokens);  // For another replica, after its prefill.
  void on_finish(const RequestRecord& record);        // After on_first_token().
  void on_metrics(int replica, const EngineMetrics& metrics, Nanos now);
  bool wants_metrics() const { return !(config_.policy.info->flags & TY_IGNORES_METRICS); }

  void set_state(int replica, uint32_t state, Nanos now);
  void set_forecasts(std::span<const ty_forecast> forecasts) { view_.set_forecasts(forecasts); }

  struct ScaleQuestion {
    uint32_t recommended = 0;
    uint32_t min_replicas = 0;
    uint32_t max_replicas = 0;
    Nanos startup_ns = 0;
  };

  // The policy's answer within the bounds; the recommendation if it has no scale function.
  ty_scale_decision scale(const ScaleQuestion& question, Nanos now);

  const ty_view& view() const { return view_.header(); }

 private:
  const ty_view* fresh_view(Nanos now);
  void check(const ty_route_decision& decision);
  Dispatch send(const ty_route_decision& decision);
  void refresh_matches(int replica);

  RouterConfig config_;
  Policy::Route route_;
  Random random_;
  View view_;
  std::vector<uint64_t> state_;
  bool changed_ = false;  // Since the policy last chose to hold.
  Nanos retry_ns_ = kNever;

  std::pmr::unsynchronized_pool_resource index_memory_;
  std::vector<PrefixIndex> indexes_;                      // Empty if the policy ignores prefixes.
  std::vector<std::span<const PrefixSegment>> prefixes_;  // Of held requests, by row of matches.
};

}  // namespace tokenyard
