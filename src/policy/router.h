#pragma once

#include <memory_resource>
#include <optional>
#include <span>
#include <vector>

#include "base/random.h"
#include "metrics/record.h"
#include "policy/groups.h"
#include "policy/panel.h"
#include "policy/prefix_index.h"
#include "policy/view.h"
#include "workload/request.h"
#include "workload/request_class.h"

namespace tokenyard {

struct RouterConfig {
  Policy policy = plain_policy();
  int max_held = 100'000;  // Less urgent requests do not count against a more urgent one.
  Nanos max_hold_ns = kHour;
  Nanos starvation_ns = kNever;  // See Panel::check_starvation().
  bool always_index = false;     // So that a later policy finds the prefixes known.
};

struct EngineMetrics {
  int waiting = 0;
  int running = 0;
  double kv_usage = 0;

  bool operator==(const EngineMetrics&) const = default;
};

// What a router is told of a request beside the Request itself.
struct Terms {
  uint32_t role = TY_ROLE_BOTH;
  uint32_t max_output_tokens = 0;
  std::span<const int> allowed;  // Sorted indices of the replicas that may serve it; empty for all.
  bool bypass = false;           // It takes no room in an engine, so the policy is not asked.
};

struct Dispatch {
  uint64_t id = 0;
  int replica = 0;
  int32_t priority = 0;
  int32_t prefill_tokens = 0;  // To hand back to on_first_token().
  bool by_canary = false;
  std::optional<bool> shadow_agreed;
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
  bool enqueue(uint64_t id, const Request& request, Nanos now, const Terms& terms = {});
  void cancel(uint64_t id);  // Of a held request.

  // Call each until it gives nothing. If route() throws PolicyFault, no request has moved.
  std::optional<uint64_t> expire(Nanos now);
  std::optional<Dispatch> route(Nanos now);

  // When to call those again if nothing happens before.
  Nanos next_wake_ns() const;
  bool holding() const { return view_.header().requests.count > 0; }

  void on_first_token(int replica, int32_t prefill_tokens);
  void on_leave(int replica, int32_t prompt_tokens);  // For another replica, or with no result.
  void on_finish(const RequestRecord& record);        // After on_first_token().
  void on_failure(int class_index);                   // After on_leave().
  void on_metrics(int replica, const EngineMetrics& metrics, Nanos now);
  void forget_metrics(int replica);  // When they can no longer be read.
  void forget_prefixes(int replica);
  bool wants_metrics() const { return !(panel_.main().info->flags & TY_IGNORES_METRICS); }

  void set_state(int replica, uint32_t state, Nanos now);
  void set_forecasts(std::span<const ty_forecast> forecasts) { view_.set_forecasts(forecasts); }

  // Changes to a router at work. A new replica may get the index of one that has stopped.
  int add_replica(const ty_replica& description, Nanos now);
  void describe(int replica, const ty_replica& description);  // Only what the replica is.
  void set_classes(std::span<const RequestClass> classes);    // No fewer than before.
  void set_limits(int max_held, Nanos max_hold_ns, Nanos starvation_ns);
  void set_lineup(const Lineup& lineup, Nanos now);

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
  void refresh_header(Nanos now);
  bool has_room(int class_index) const;
  bool hold(const ty_request& entry, std::span<const PrefixSegment> prefix);
  void release(size_t index);
  void refresh_barred();
  void watch_starvation(Nanos now);
  std::optional<Dispatch> send_bypassing();
  Dispatch send(const Panel::Answer& answer);
  void refresh_matches(int replica);
  void reshape(size_t classes, size_t replicas);
  std::span<const PrefixSegment> prefix_of(const ty_request& request) const;

  RouterConfig config_;
  Panel panel_;
  Random random_;
  View view_;
  Groups groups_;
  std::vector<uint64_t> bypassing_;  // Ids, of which some may have left.
  bool changed_ = false;             // Since the policy last chose to hold.
  Nanos retry_ns_ = kNever;
  Nanos starvation_check_ns_ = kNever;

  bool indexed_;
  std::pmr::unsynchronized_pool_resource index_memory_;
  std::vector<PrefixIndex> indexes_;                      // For each replica, if `indexed_`.
  std::vector<std::span<const PrefixSegment>> prefixes_;  // Of held requests, by row of matches.
};

}  // namespace tokenyard
