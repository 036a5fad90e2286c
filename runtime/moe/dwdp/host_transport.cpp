#include <sys/mman.h>

#include <algorithm>
#include <filesystem>

#include "ep/shm/windows.h"
#include "ep/tcp/reader.h"
#include "moe/cpu/bandwidth.h"
#include "moe/dwdp/transport.h"

namespace tokenyard::moe {
namespace {

constexpr size_t kPage = 4096;

bool has_one_memory_node() {
  std::error_code ignored;
  return !std::filesystem::exists("/sys/devices/system/node/node1", ignored);
}

struct Unmap {
  void operator()(std::byte* data) const { munmap(data, bytes); }
  size_t bytes;
};

class HostTransport : public Transport {
 public:
  HostTransport(ep::World& world, const TransportSetup& setup)
      : setup_(setup),
        rank_(world.rank()),
        places_(world.gather(ep::Place::here(setup.host))),
        // Pages that are never written cost nothing.
        windows_(std::make_unique<ep::SharedWindows>(world, places_, window_bytes())) {}

  ~HostTransport() override {
    if (reader_ != nullptr && !reader_->lets_go_of_window()) std::ignore = windows_.release();
  }
  HostTransport(const HostTransport&) = delete;
  HostTransport& operator=(const HostTransport&) = delete;

  std::byte* share_of(int rank) const override { return windows_->of(rank); }

  std::byte* allocate_buffers(size_t bytes) override {
    void* data = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED) {
      throw ep::system_failure(ep::words("map ", bytes, " bytes of buffers"),
                               "use a smaller cache");
    }
    madvise(data, bytes, MADV_HUGEPAGE);
    buffers_ = {static_cast<std::byte*>(data), Unmap{bytes}};
    return buffers_.get();
  }

  void write(std::byte* to, std::span<const std::byte> from) override {
    std::memcpy(to, from.data(), from.size());
  }

  void publish(ep::World& world) override {
    std::vector<int> remote;
    for (int rank = 0; rank < world.size(); ++rank) {
      if (!is_on_this_host(rank)) remote.push_back(rank);
    }
    if (remote.empty()) return;
    const std::span window(share_of(rank_), std::max(setup_.share_bytes[rank_], kPage));
    reader_ = world.expose(window, setup_.timeout);
    if (reader_ == nullptr) reader_ = expose_by_tcp(world, places_, window, remote, setup_.timeout);
  }

  bool is_as_fast(int rank) const override {
    constexpr double kFastEnough = 0.8;
    return has_one_memory_node() || speed_of(rank) >= kFastEnough * speed_of(rank_);
  }

  bool is_on_this_host(int rank) const override { return share_of(rank) != nullptr; }

  const char* way_to(int rank) const override {
    return is_on_this_host(rank) ? "shared memory" : reader_->name();
  }

  void read(std::span<const Slice> slices) override {
    std::vector<Slice> round;
    for (const Slice& slice : slices) {
      if (is_on_this_host(slice.owner)) {
        std::memcpy(slice.to, share_of(slice.owner) + slice.from, slice.bytes);
        continue;
      }
      if (std::ranges::count(round, slice.owner, &Slice::owner) > 0) {
        reader_->read(round);
        round.clear();
      }
      round.push_back(slice);
    }
    if (!round.empty()) reader_->read(round);
  }

  size_t slice_bytes() const override { return size_t{1} << 20; }

  // Shared memory outlives its owner.
  bool is_lost(int rank) const override { return !is_on_this_host(rank) && reader_->is_lost(rank); }

  void leave() override {
    buffers_.reset();
    if (reader_ != nullptr) reader_->leave();
  }

  bool is_needed() const override { return reader_ != nullptr && reader_->is_needed(); }

 private:
  size_t window_bytes() const { return std::max(std::ranges::max(setup_.share_bytes), kPage); }

  // Over more than a cache holds. The first pass also maps the pages.
  double speed_of(int rank) const {
    const std::span sample(share_of(rank), std::min(setup_.share_bytes[rank], size_t{512} << 20));
    return std::max({read_speed(sample, 1), read_speed(sample, 1), read_speed(sample, 1)});
  }

  TransportSetup setup_;
  int rank_;
  std::vector<ep::Place> places_;
  std::unique_ptr<ep::SharedWindows> windows_;
  std::unique_ptr<std::byte, Unmap> buffers_;
  std::unique_ptr<ep::Reader> reader_;
};

}  // namespace

std::unique_ptr<Transport> host_transport(ep::World& world, const TransportSetup& setup) {
  return std::make_unique<HostTransport>(world, setup);
}

}  // namespace tokenyard::moe
