// Distributed weight data parallelism (arXiv 2604.01621): each rank owns some experts of every
// layer, and gets the others' from their owners, who take no part in that.
#pragma once

#include <future>

#include "moe/dwdp/slots.h"
#include "moe/dwdp/transport.h"

namespace tokenyard::moe {

enum class Fetch {
  kAuto,      // In place where that is as fast; else one of the last two, by each layer's routing.
  kInPlace,   // Wherever kernels can read a share, fast or not.
  kPrefetch,  // Copy all of the next layer while this one computes.
  kRouted     // Copy what a layer's tokens chose, unless it is still there.
};

struct SharesSetup {
  int layers = 0;
  int experts = 0;
  size_t expert_bytes = 0;
  std::vector<std::vector<int>> placement;  // Each rank's experts, in every layer.

  // The rest may differ between ranks.
  Fetch fetch = Fetch::kAuto;
  size_t cache_bytes = 0;  // Besides the two buffers.
  bool reloads = true;     // An expert whose owners are all lost; or that is an error.
  Nanos timeout = ep::kDefaultTimeoutMs * kMillisecond;
  std::string host;

  // An expert's bytes from disk, valid until the next call. Only the caller's thread calls it.
  std::function<const std::byte*(int layer, int expert)> load;
};

struct SharesReport {
  struct Peer {
    std::string way;
    uint64_t fetched_bytes = 0;
    bool is_lost = false;
  };

  uint64_t share_bytes = 0, buffer_bytes = 0;
  Nanos fetching = 0;  // Beside the computation or not.
  Nanos stalled = 0;
  uint64_t hits = 0, misses = 0;  // Routed experts that were in a buffer already, or not.
  uint64_t reloads = 0;
  std::vector<Peer> peers;
};

// One from each owner in turn. Ranks start at different owners, so that none is a hot spot.
std::vector<Slice> take_in_turn(const std::vector<std::vector<Slice>>& by_owner, int rank);

using MakeTransport = std::unique_ptr<Transport> (*)(ep::World&, const TransportSetup&);

// One thread uses it at a time. Throws ep::Failure.
class Shares {
 public:
  // Loads this rank's share. Collective, as nothing after it is.
  Shares(ep::World& world, SharesSetup setup, MakeTransport make_transport = host_transport);

  // By expert: where each chosen one is until the next call. Kernels that read what the last call
  // gave must have ended. Numbers that are no expert's are skipped.
  std::span<const std::byte* const> acquire(int layer, std::span<const int64_t> choices);

  // Waits for a prefetch that is under way.
  const SharesReport& report();

  // After this, keep the object for as long as other ranks need it.
  void leave();
  bool is_needed() const { return transport_->is_needed(); }

 private:
  struct Holder {
    int rank, index;
  };
  struct Pull {
    int layer = 0;
    std::vector<int> experts;
    std::vector<Slice> slices;
    Nanos took = 0;
    std::exception_ptr failure;
  };

  void choose_sources();
  size_t offset_of(Holder holder, int layer) const;
  std::byte* slot_at(int slot) const { return buffers_ + slot * setup_.expert_bytes; }
  std::vector<Holder> sources_of(int expert) const;
  std::vector<int> hold_or_list(int layer, const std::vector<int>& experts);
  Pull plan(int layer, const std::vector<int>& experts);
  Pull carry_out(Pull pull);
  void settle(const Pull& pull);
  void finish_prefetch();
  void reload(int layer, int expert);

  SharesSetup setup_;
  int rank_;
  std::vector<std::vector<Holder>>
      holders_;               // By expert; the first is to be read in place, if any.
  std::vector<int> missing_;  // Those that must be copied.
  std::unique_ptr<Transport> transport_;
  std::byte* buffers_ = nullptr;
  Slots slots_{0, 0, 0};
  std::vector<const std::byte*> places_;
  SharesReport report_;
  bool has_left_ = false;
  std::future<Pull> prefetch_;  // Last, so that it ends first.
};

}  // namespace tokenyard::moe
