// Ranks of one machine without NCCL: threads share their pointers, and processes use CUDA IPC.
#include <algorithm>

#include "ep/nccl/transport.h"

namespace tokenyard::ep {
namespace {

struct WindowOffer {
  std::byte* window;
  const std::shared_ptr<DeviceMemory>* memory;
  cudaIpcMemHandle_t handle;
};

class PointerTransport : public Transport {
 public:
  PointerTransport(std::vector<Station> stations, std::shared_ptr<DeviceMemory> memory)
      : stations_(std::move(stations)), memory_(std::move(memory)) {}

  ~PointerTransport() override {
    for (void* window : imported_) cudaIpcCloseMemHandle(window);
  }

  std::vector<int> hosts() const override {
    std::vector<Place> places;
    places.reserve(stations_.size());
    for (const Station& station : stations_) places.push_back(station.place);
    return number_hosts(places);
  }

  std::vector<std::byte*> open_windows(World& world, const Shape& shape) override {
    const auto is_ours = [&](const Station& station) {
      return station.place.is_process_of(stations_[world.rank()].place);
    };
    WindowOffer mine{.memory = &memory_};
    world.together([&] {
      mine.window = memory_->zeros(shape.window_bytes);
      if (std::ranges::all_of(stations_, is_ours)) return;
      check_cuda(cudaIpcGetMemHandle(&mine.handle, mine.window), "cudaIpcGetMemHandle");
    });
    const std::vector<WindowOffer> offers = world.gather(mine);
    std::vector<std::byte*> windows(world.size());
    world.together([&] {
      for (int rank = 0; rank < world.size(); ++rank) {
        windows[rank] = is_ours(stations_[rank]) ? share(offers[rank]) : open(offers[rank]);
      }
    });
    return windows;
  }

  Kernels kernels() const override { return pointer_kernels(); }

 private:
  std::byte* share(const WindowOffer& offer) {
    memory_->reach(*shared_.emplace_back(*offer.memory));
    return offer.window;
  }

  std::byte* open(const WindowOffer& offer) {
    void* window = nullptr;
    check_cuda(cudaIpcOpenMemHandle(&window, offer.handle, cudaIpcMemLazyEnablePeerAccess),
               "cudaIpcOpenMemHandle");
    return static_cast<std::byte*>(imported_.emplace_back(window));
  }

  std::vector<Station> stations_;
  std::shared_ptr<DeviceMemory> memory_;
  std::vector<std::shared_ptr<DeviceMemory>> shared_;
  std::vector<void*> imported_;
};

}  // namespace

std::unique_ptr<Transport> connect_by_pointers(World& world, std::vector<Station> stations,
                                               std::shared_ptr<DeviceMemory> memory) {
  for (int rank = 0; rank < world.size(); ++rank) {
    if (stations[rank].place.machine == stations[0].place.machine) continue;
    throw Failure(TY_EP_UNAVAILABLE, words("rank ", rank, " is on another machine than rank 0"),
                  "that needs NCCL 2.28.7 or later in the build, and a GPU for each rank", rank);
  }
  return std::make_unique<PointerTransport>(std::move(stations), std::move(memory));
}

}  // namespace tokenyard::ep
