#pragma once

#include <string>
#include <vector>

#include "launch/script.h"
#include "sim/fleet.h"

namespace tokenyard {

inline constexpr int kFrontPort = 8000;  // Of the router, or of a server that needs none.

// A server behind a router takes its port from its first GPU, so that neighbours do not clash.
inline constexpr int kFirstServerPort = 8100;
inline constexpr int kPortsPerGpu = 20;

// The servers of one pool. A server is a replica, but for TensorRT-LLM's DWDP, where it is a GPU.
struct Placement {
  Pool pool;
  std::string name;  // "serve", "prefill" or "decode".
  int servers = 1;
  int gpus = 1;       // Of a server,
  int nodes = 1;      // which takes as many from each of these.
  int first_gpu = 0;  // Of the first server, if the whole fleet shares a node.

  int first_gpu_of(int server) const { return first_gpu + server * gpus; }
};

// The servers of a fleet, prefill first.
struct Site {
  explicit Site(const Fleet& fleet);

  std::vector<Placement> pools;
  bool one_node = false;
  bool has_router = false;

  bool is_pooled() const { return pools.size() > 1; }

  // Declares BIND: only this machine can connect, unless the fleet needs several.
  void declare_bind(Script& script) const;

  // Declares POOL_KEY, and sets `key` to the line of YAML that gives it to TensorRT-LLM.
  static void declare_key(Script& script);

  // "127.0.0.1:8100 127.0.0.1:8140", for a fleet on one node.
  static std::string local_addresses(const Placement& placement);
};

}  // namespace tokenyard
