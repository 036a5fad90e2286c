#include "launch/placement.h"

#include "base/units.h"

namespace tokenyard {
namespace {

Placement place(const Pool& pool) {
  const Deployment& deployment = pool.deployment;
  const int split = deployment.engine.kind == EngineKind::kTrtllm ? deployment.layout.dwdp : 1;
  Placement placement{pool, "serve", pool.replicas * split, deployment.layout.gpus() / split};
  if (deployment.role == Role::kPrefill) placement.name = "prefill";
  if (deployment.role == Role::kDecode) placement.name = "decode";
  placement.nodes = ceil_div(placement.gpus, deployment.gpu.gpus_per_node);
  while (placement.gpus % placement.nodes != 0) ++placement.nodes;
  return placement;
}

}  // namespace

Site::Site(const Fleet& fleet)
    : one_node(fleet.gpus() <= fleet.deployment.gpu.gpus_per_node),
      has_router(fleet.prefill || fleet.replicas > 1) {
  if (fleet.prefill) pools.push_back(place(*fleet.prefill));
  pools.push_back(place({fleet.deployment, fleet.replicas}));
  if (fleet.prefill && one_node) pools.back().first_gpu = fleet.prefill->gpus();
}

void Site::declare_bind(Script& script) const {
  script.variable("BIND", one_node ? "127.0.0.1" : "0.0.0.0",
                  "The address to listen on. Whoever reaches it is served, without a key.");
}

void Site::declare_key(Script& script) {
  script.variable("POOL_KEY", "",
                  "A secret, the same for both pools and the router, that signs requests between "
                  "them. Newer releases may refuse unsigned ones.");
  script.line(
      R"([[ $POOL_KEY =~ ^[[:alnum:]+/=_-]*$ ]] || { echo "POOL_KEY: use hex or base64" >&2; exit 1; }
key=${POOL_KEY:+"internal_request_auth_key: '$POOL_KEY'"})");
}

std::string Site::local_addresses(const Placement& placement) {
  std::vector<std::string> addresses(placement.servers);
  for (int i = 0; i < placement.servers; ++i) {
    addresses[i] =
        fmt::format("127.0.0.1:{}", kFirstServerPort + kPortsPerGpu * placement.first_gpu_of(i));
  }
  return join(addresses, " ");
}

}  // namespace tokenyard
