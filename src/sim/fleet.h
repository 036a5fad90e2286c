#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cost/deployment.h"
#include "cost/memory.h"
#include "policy/router.h"
#include "sim/scaling.h"

namespace tokenyard {

// Equal replicas.
struct Pool {
  Deployment deployment;
  int replicas = 1;

  int gpus() const { return replicas * deployment.layout.gpus(); }
  int engines() const { return replicas * deployment.layout.dwdp; }  // What a router picks from.
};

// Replicas behind routers that each see only their own share of the traffic.
struct Fleet {
  static constexpr int kMaxGpus = 1'000'000;
  static constexpr int kMaxRoutes = 1'000'000;  // Routers times engines.

  // With the role of one pool and no other pool, that other takes no time: a planner sizes pools
  // so.
  Deployment deployment;
  int replicas = 1;
  int routers = 1;
  RouterConfig router;
  Nanos scrape_interval_ns = kSecond;
  std::optional<Pool> prefill;  // Of the same model, GPU and engine.

  std::optional<Scaling> scaling;  // With it, `replicas` is the count at the start.

  // Makes the replicas above the decode pool, and gives both pools their roles.
  void set_prefill(Pool pool);

  std::vector<Pool> pools() const;  // In the order in which engines are numbered: prefill last.
  std::vector<Deployment*> deployments();  // Likewise.
  int gpus() const { return replicas * deployment.layout.gpus() + (prefill ? prefill->gpus() : 0); }
  bool autoscales() const { return scaling && scaling->scaler.kind != ScalerKind::kStatic; }
  bool pooled() const { return deployment.role != Role::kBoth; }
  int engines() const {
    return replicas * deployment.layout.dwdp + (prefill ? prefill->engines() : 0);
  }
  double cost_per_hour() const { return gpus() * deployment.gpu.price_per_hour; }

  Fleet at_largest() const;  // With as many replicas as it may ever have.

  // "4 × TP 8", or "prefill 1 × DWDP 4; decode 2 × TP 8".
  std::string describe() const;
};

// Throws Error unless the fleet can start and is within the limits above.
void check_fleet(const Fleet& fleet);

// The router that a plain load balancer, which picks at random, gives a request to.
inline int router_of(int64_t request_id, int routers, uint64_t seed) {
  return routers == 1 ? 0 : static_cast<int>(mix(~seed, request_id) % routers);
}

// What a router is told of the engines.
std::vector<ty_replica> describe_replicas(const Fleet& fleet);

// The options of a gateway's --backend that tell its policy the same.
std::string backend_options(const Fleet& fleet);

// Why an engine would refuse a request at the door; kCompleted if it would not.
Outcome screen(const Request& request, const EngineConfig& engine, const KvPool& pool,
               Role role = Role::kBoth);

}  // namespace tokenyard
