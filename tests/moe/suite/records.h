// Experts that are only bytes, which say whose they are.
#pragma once

#include "ep/suite/suite.h"
#include "moe/dwdp/shares.h"

namespace tokenyard::moe::suite {

using ep::suite::Case;
using ep::suite::expect;
using ep::suite::expect_failure;
using ep::suite::Rank;

inline ep::World& world_of(Rank& rank) { return *rank.world->world; }
inline void barrier(Rank& rank) { world_of(rank).gather(0); }

class Records {
 public:
  // Expert e starts with rank e % ranks.
  Records(Rank& rank, int layers, int experts, size_t bytes);
  Records(const Records&) = delete;
  Records& operator=(const Records&) = delete;

  // Collective.
  void load();

  // Throws unless the bytes of each are right.
  void use(int layer, const std::vector<int64_t>& choices);
  void use_all(int layer);
  void use_every_layer();

  // Waits for the others.
  void close();

  SharesSetup setup;
  std::unique_ptr<Shares> shares;
  std::vector<std::pair<int, int>> loaded;  // Layers and experts.

 private:
  std::vector<std::byte> bytes_of(int layer, int expert) const;

  Rank& rank_;
  std::vector<std::byte> record_;
};

}  // namespace tokenyard::moe::suite
