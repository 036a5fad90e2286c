#pragma once

#include <vector>

#include "cost/deployment.h"
#include "cost/memory.h"
#include "policy/router.h"

namespace tokenyard {

// Equal replicas behind routers that each see only their own share of the traffic.
struct Fleet {
  static constexpr int kMaxGpus = 1'000'000;
  static constexpr int kMaxRoutes = 1'000'000;  // Routers times replicas.

  Deployment deployment;
  int replicas = 1;
  int routers = 1;
  RouterConfig router;
  Nanos scrape_interval_ns = kSecond;

  int gpus() const { return replicas * deployment.layout.gpus(); }
  double cost_per_hour() const { return gpus() * deployment.gpu.price_per_hour; }
};

// Throws Error unless the fleet can start and is within the limits above.
void check_fleet(const Fleet& fleet);

// The router that a plain load balancer, which picks at random, gives a request to.
inline int router_of(int64_t request_id, int routers, uint64_t seed) {
  return routers == 1 ? 0 : static_cast<int>(mix(~seed, request_id) % routers);
}

// What a router is told of the replicas.
std::vector<ty_replica> describe_replicas(const Fleet& fleet);

// Why an engine would refuse a request at the door; kCompleted if it would not.
Outcome screen(const Request& request, const EngineConfig& engine, const KvPool& pool);

}  // namespace tokenyard
