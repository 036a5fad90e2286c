#include "ep/tcp/network.h"

#include <poll.h>

#include <algorithm>
#include <array>
#include <deque>

#include "ep/tcp/mesh.h"
#include "ep/tcp/socket.h"

namespace tokenyard::ep {
namespace {

// One socket, and the puts that are part of the way through it.
class Line {
 public:
  Line() = default;
  Line(Descriptor socket, std::span<std::byte> window)
      : socket_(std::move(socket)), window_(window) {}

  bool is_open() const { return static_cast<bool>(socket_); }
  pollfd interest() const {
    return {socket_.get(), static_cast<int16_t>(queue_.empty() ? POLLIN : POLLIN | POLLOUT), 0};
  }
  bool is_sending(int channel) const {
    return std::ranges::any_of(queue_, [&](const Put& put) { return put.channel == channel; });
  }

  void put(const Put& put) {
    if (!is_open()) return;
    queue_.push_back(put);
    if (queue_.size() == 1) send_some();
  }

  void send_some() {
    while (!queue_.empty()) {
      const Put& put = queue_.front();
      Envelope envelope = Envelope::of(put);
      std::array<iovec, 2> parts = remaining(envelope, window_.data() + put.from, sent_);
      const msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
      const ssize_t moved = sendmsg(socket_.get(), &message, MSG_NOSIGNAL);
      if (moved < 0) {
        // The socket stays open for what the peer sent before it went.
        if (errno != EAGAIN && errno != EINTR) queue_.clear();
        return;
      }
      sent_ += moved;
      if (sent_ < sizeof(Envelope) + put.bytes) return;
      sent_ = 0;
      queue_.pop_front();
    }
  }

  void receive_some() {
    while (is_open()) {
      const bool in_envelope = received_ < sizeof(Envelope);
      const iovec part = remaining(arriving_, window_.data() + (in_envelope ? 0 : arriving_.to),
                                   received_)[in_envelope ? 0 : 1];
      const ssize_t moved = recv(socket_.get(), part.iov_base, part.iov_len, 0);
      if (moved < 0 && (errno == EAGAIN || errno == EINTR)) return;
      if (moved <= 0) return hang_up();
      received_ += moved;
      if (received_ < sizeof(Envelope)) continue;
      if (!arriving_.fits(window_)) return hang_up();
      if (received_ < sizeof(Envelope) + arriving_.bytes) continue;
      arriving_.set_flag(window_);
      received_ = 0;
    }
  }

 private:
  static std::array<iovec, 2> remaining(Envelope& envelope, std::byte* payload, size_t done) {
    const size_t of_envelope = std::min(done, sizeof(Envelope)), of_payload = done - of_envelope;
    return {iovec{reinterpret_cast<char*>(&envelope) + of_envelope, sizeof(Envelope) - of_envelope},
            iovec{payload + of_payload, envelope.bytes - of_payload}};
  }

  void hang_up() {
    socket_ = {};
    queue_.clear();
  }

  Descriptor socket_;
  std::span<std::byte> window_;
  std::deque<Put> queue_;
  Envelope arriving_{};
  size_t sent_ = 0, received_ = 0;
};

class TcpNetwork : public Network {
 public:
  TcpNetwork(std::vector<Descriptor> sockets, std::span<std::byte> window)
      : lines_(sockets.size()), interests_(sockets.size()) {
    for (size_t peer = 0; peer < sockets.size(); ++peer) {
      lines_[peer] = Line(std::move(sockets[peer]), window);
    }
  }

  void put(int peer, const Put& put) override { lines_[peer].put(put); }

  void poll() override {
    rest(0);
    for (size_t peer = 0; peer < lines_.size(); ++peer) {
      if (interests_[peer].revents == 0) continue;
      lines_[peer].send_some();
      lines_[peer].receive_some();
    }
  }

  void rest(Nanos longest) override {
    std::ranges::transform(lines_, interests_.begin(), &Line::interest);
    const timespec time{longest / kSecond, longest % kSecond};
    ppoll(interests_.data(), interests_.size(), &time, nullptr);
  }

  bool is_sending(int peer, int channel) const override { return lines_[peer].is_sending(channel); }
  bool is_lost(int peer) const override { return !lines_[peer].is_open(); }
  bool close(bool /*is_orderly*/) override { return true; }

 private:
  std::vector<Line> lines_;
  std::vector<pollfd> interests_;
};

}  // namespace

std::unique_ptr<Network> connect_by_tcp(World& world, const std::vector<Place>& places,
                                        std::span<std::byte> window, const std::vector<int>& remote,
                                        Nanos timeout) {
  return std::make_unique<TcpNetwork>(connect_mesh(world, places, remote, timeout), window);
}

}  // namespace tokenyard::ep
