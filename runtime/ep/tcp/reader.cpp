#include "ep/tcp/reader.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

#include <algorithm>
#include <thread>

#include "ep/tcp/mesh.h"
#include "ep/tcp/socket.h"

namespace tokenyard::ep {
namespace {

struct ReadRequest {
  uint64_t from, bytes;
};

// A reader may be silent for any time, so only the system can tell that its host is gone.
void keep_alive(const Descriptor& socket, Nanos timeout) {
  constexpr int kProbes = 3;
  const auto seconds = static_cast<int>(std::clamp<Nanos>(timeout / kSecond / kProbes, 1, 3600));
  const auto set = [&](int level, int option, int value) {
    setsockopt(socket.get(), level, option, &value, sizeof(value));
  };
  set(SOL_SOCKET, SO_KEEPALIVE, 1);
  set(IPPROTO_TCP, TCP_KEEPIDLE, seconds);
  set(IPPROTO_TCP, TCP_KEEPINTVL, seconds);
  set(IPPROTO_TCP, TCP_KEEPCNT, kProbes);
}

class TcpReader : public Reader {
 public:
  TcpReader(std::vector<Descriptor> owners, std::vector<Descriptor> readers,
            std::span<const std::byte> window, Nanos timeout)
      : owners_(std::move(owners)),
        readers_(std::move(readers)),
        window_(window),
        timeout_(timeout) {
    for (const Descriptor& reader : readers_) {
      if (!reader) continue;
      keep_alive(reader, timeout);
      ++served_;
      servers_.emplace_back([this, &reader] { serve(reader); });
    }
  }

  ~TcpReader() override {
    for (const Descriptor& reader : readers_) shutdown(reader.get(), SHUT_RDWR);
  }

  const char* name() const override { return "tcp"; }

  void read(std::span<const Slice> round) override {
    for (const Slice& slice : round) {
      const ReadRequest request{slice.from, slice.bytes};
      Descriptor& line = owners_[slice.owner];
      if (line && !send_all(line, &request, sizeof(request), clock_now() + timeout_)) line = {};
    }
    for (const Slice& slice : round) {
      Descriptor& line = owners_[slice.owner];
      if (line && !receive_all(line, slice.to, slice.bytes, clock_now() + timeout_)) line = {};
      // Its system would keep the other line open for as long as it is stopped.
      if (!line) shutdown(readers_[slice.owner].get(), SHUT_RDWR);
    }
  }

  bool is_lost(int owner) const override { return !owners_[owner]; }

  void leave() override {
    for (Descriptor& line : owners_) {
      shutdown(line.get(), SHUT_RDWR);  // A forked child may have it open too.
      line = {};
    }
  }

  bool is_needed() const override { return served_ > 0; }
  bool lets_go_of_window() const override { return true; }

 private:
  void serve(const Descriptor& reader) {
    ReadRequest request{};
    while (receive_all(reader, &request, sizeof(request), INT64_MAX)) {
      if (request.from > window_.size() || request.bytes > window_.size() - request.from) break;
      if (!send_all(reader, window_.data() + request.from, request.bytes, INT64_MAX)) break;
    }
    shutdown(reader.get(), SHUT_RDWR);
    --served_;
  }

  std::vector<Descriptor> owners_, readers_;
  std::span<const std::byte> window_;
  Nanos timeout_;
  std::atomic<int> served_ = 0;
  std::vector<std::jthread> servers_;
};

}  // namespace

std::unique_ptr<Reader> expose_by_tcp(World& world, const std::vector<Place>& places,
                                      std::span<const std::byte> window,
                                      const std::vector<int>& remote, Nanos timeout) {
  std::vector<Descriptor> owners = connect_mesh(world, places, remote, timeout);
  std::vector<Descriptor> readers = connect_mesh(world, places, remote, timeout);
  for (int peer = 0; peer < world.rank(); ++peer) std::swap(owners[peer], readers[peer]);
  return std::make_unique<TcpReader>(std::move(owners), std::move(readers), window, timeout);
}

}  // namespace tokenyard::ep
