#include <algorithm>

#include "ep/shm/windows.h"
#include "moe/cuda/back_end.h"

namespace tokenyard::moe {
namespace {

using ep::check_cuda;

struct ShareOffer {
  std::byte* share;
  const std::shared_ptr<ep::DeviceMemory>* memory;
  cudaIpcMemHandle_t handle;
};

class CudaTransport : public Transport {
 public:
  CudaTransport(ep::World& world, const TransportSetup& setup, std::vector<ep::Place> places)
      : rank_(world.rank()),
        places_(std::move(places)),
        flags_(world, places_, ep::kLine),
        peers_(world.size()) {
    world.together([&] {
      memory_ = std::make_shared<ep::DeviceMemory>();
      // CUDA exports whole blocks of this size.
      constexpr size_t kIpcBlock = size_t{2} << 20;
      peers_[rank_].share =
          memory_->allocate(ep::round_up(setup.share_bytes[rank_] + 1, kIpcBlock));
      peers_[rank_].memory = memory_;
    });
  }

  ~CudaTransport() override {
    CudaTransport::leave();
    state_of(rank_) = kFreed;
  }
  CudaTransport(const CudaTransport&) = delete;
  CudaTransport& operator=(const CudaTransport&) = delete;

  // What becomes of a dead process's memory is undefined, so kernels never depend on it.
  std::byte* share_of(int rank) const override {
    return peers_[rank].memory != nullptr ? peers_[rank].share : nullptr;
  }

  std::byte* allocate_buffers(size_t bytes) override { return memory_->allocate(bytes); }

  void write(std::byte* to, std::span<const std::byte> from) override {
    memory_->transfer(to, from.data(), from.size());
  }

  void publish(ep::World& world) override {
    ShareOffer mine{peers_[rank_].share, &memory_};
    const auto is_ours = [&](const ep::Place& place) {
      return place.is_process_of(places_[rank_]);
    };
    world.together([&] {
      if (std::ranges::all_of(places_, is_ours)) return;
      check_cuda(cudaIpcGetMemHandle(&mine.handle, mine.share), "cudaIpcGetMemHandle");
    });
    const std::vector<ShareOffer> offers = world.gather(mine);
    world.together([&] {
      for (int rank = 0; rank < world.size(); ++rank) {
        if (is_ours(places_[rank])) {
          peers_[rank] = {offers[rank].share, *offers[rank].memory};
          memory_->reach(*peers_[rank].memory);
          continue;
        }
        void* share = nullptr;
        check_cuda(
            cudaIpcOpenMemHandle(&share, offers[rank].handle, cudaIpcMemLazyEnablePeerAccess),
            "cudaIpcOpenMemHandle");
        peers_[rank].share = static_cast<std::byte*>(share);
      }
    });
  }

  bool is_as_fast(int rank) const override {
    return peers_[rank].memory->device() == memory_->device();
  }
  bool is_on_this_host(int /*rank*/) const override { return true; }
  const char* way_to(int rank) const override {
    return share_of(rank) != nullptr ? "cuda" : "cuda ipc";
  }

  void read(std::span<const Slice> slices) override {
    check_cuda(cudaSetDevice(memory_->device()), "cudaSetDevice");
    std::vector<bool> is_gone(peers_.size());
    for (int rank = 0; rank < std::ssize(peers_); ++rank) is_gone[rank] = is_lost(rank);
    for (const Slice& slice : slices) {
      if (is_gone[slice.owner]) continue;
      check_cuda(cudaMemcpyAsync(slice.to, peers_[slice.owner].share + slice.from, slice.bytes,
                                 cudaMemcpyDefault, memory_->stream()),
                 "cudaMemcpy");
    }
    check_cuda(cudaStreamSynchronize(memory_->stream()), "cudaMemcpy");
  }

  // Long enough that queueing a copy takes less time than the copy.
  size_t slice_bytes() const override { return size_t{4} << 20; }

  bool is_lost(int rank) const override {
    return share_of(rank) == nullptr && (flags_.has_ended(rank) || state_of(rank) == kFreed);
  }

  void leave() override {
    for (Peer& peer : peers_) {
      if (peer.memory == nullptr && peer.share != nullptr)
        cudaIpcCloseMemHandle(std::exchange(peer.share, nullptr));
    }
    state_of(rank_) = kLeft;
  }

  bool is_needed() const override {
    for (int rank = 0; rank < std::ssize(peers_); ++rank) {
      if (share_of(rank) == nullptr && state_of(rank) == kReading && !flags_.has_ended(rank))
        return true;
    }
    return false;
  }

 private:
  enum State : uint64_t { kReading, kLeft, kFreed };

  struct Peer {
    std::byte* share = nullptr;
    std::shared_ptr<ep::DeviceMemory> memory;  // If it is in this process.
  };

  std::atomic_ref<uint64_t> state_of(int rank) const {
    return std::atomic_ref(*ep::at_offset<uint64_t>(flags_.of(rank), 0));
  }

  int rank_;
  std::vector<ep::Place> places_;
  ep::SharedWindows flags_;
  std::shared_ptr<ep::DeviceMemory> memory_;
  std::vector<Peer> peers_;
};

}  // namespace

std::unique_ptr<Transport> cuda_transport(ep::World& world, const TransportSetup& setup) {
  std::vector<ep::Place> places = world.gather(ep::Place::here(setup.host));
  for (int rank = 0; rank < world.size(); ++rank) {
    if (places[rank].host == places[0].host) continue;
    throw ep::Failure(
        TY_EP_UNAVAILABLE, ep::words("rank ", rank, " is on another host than rank 0"),
        "on GPUs, give each host's ranks a world of their own, or use expert parallelism", rank);
  }
  return std::make_unique<CudaTransport>(world, setup, std::move(places));
}

}  // namespace tokenyard::moe
