#pragma once

#include <string>
#include <vector>

#include "launch/launch.h"
#include "launch/placement.h"
#include "launch/script.h"
#include "launch/weights.h"

namespace tokenyard {

enum class Drafter { kNone, kNgram, kMtp, kEagle3 };

// What the three engines' scripts for one server have in common.
struct Server {
  Server(const Site& its_site, const Placement& its_placement, const Weights& its_weights);

  const Site& site;
  const Placement& placement;
  const Weights& weights;
  const Deployment& deployment;
  const Layout& layout;
  const EngineConfig& engine;
  MemoryPlan memory;

  // With MODEL, BIND and PORT; FIRST_GPU if the server can share its node; DRAFT_MODEL for EAGLE-3.
  Script start_script() const;

  // Declares NODE_RANK, HEAD_ADDR and HEAD_PORT.
  void declare_nodes(Script& script) const;

  bool shares_node() const;
  Drafter drafter() const;

  // The planned one, or one that suits the role. kAuto leaves the choice to the engine.
  Exchange exchange() const;

  // Nothing for models whose recurrent states make the engine choose.
  std::optional<int> block_size() const;

  // Engines keep an unquantized cache in the model's own 16-bit type, which may be fp16.
  bool computes_in_bf16() const;
};

std::vector<LaunchFile> vllm_files(const Server& server);
std::vector<LaunchFile> sglang_files(const Server& server);
std::vector<LaunchFile> trtllm_files(const Server& server);

}  // namespace tokenyard
