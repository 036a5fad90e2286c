#include "http/channel.h"

#include <sys/socket.h>
#include <sys/uio.h>

#include <array>
#include <cerrno>
#include <cstring>

namespace tokenyard::http {
namespace {

using enum Transfer::Status;

constexpr size_t kKeptBufferBytes = 4096;

// Keeps the room that a stream's events need, and gives back what a burst took.
void drop_front(std::string& buffer, size_t bytes) {
  buffer.erase(0, bytes);
  if (buffer.capacity() > kKeptBufferBytes && buffer.size() < kKeptBufferBytes / 2)
    buffer.shrink_to_fit();
}

Transfer plain_outcome(ssize_t result, Transfer::Status blocked) {
  if (result > 0) return {kMoved, static_cast<size_t>(result)};
  if (result == 0) return {kEnded};
  return {errno == EAGAIN || errno == EINTR ? blocked : kFailed};
}

int pending_error(int fd) {
  int error = 0;
  socklen_t size = sizeof error;
  getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &size);
  return error;
}

}  // namespace

void Channel::accept(Descriptor socket, const TlsContext* tls) {
  socket_ = std::move(socket);
  if (tls) tls_ = std::make_unique<TlsSession>(*tls, socket_.get(), "");
  state_ = tls ? State::kShakingHands : State::kOpen;
  loop_.watch(socket_.get(), interest_ = EPOLLIN, *this);
}

void Channel::connect(Descriptor socket, const TlsContext* tls, const std::string& host) {
  socket_ = std::move(socket);
  if (tls) tls_ = std::make_unique<TlsSession>(*tls, socket_.get(), host);
  state_ = State::kConnecting;
  loop_.watch(socket_.get(), interest_ = EPOLLOUT, *this);
}

void Channel::on_ready(uint32_t events) {
  if (state_ != State::kOpen) return open();
  if (events & EPOLLOUT) flush();
  if (state_ != State::kOpen || !(events & ~uint32_t{EPOLLOUT})) return;
  // A reset is read even when paused, or what came before it would be lost.
  if (reading_ == EPOLLRDHUP) {
    if (events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR)) fail("");
  } else if (reading_ == EPOLLIN || (events & (EPOLLHUP | EPOLLERR))) {
    receive();
  }
}

void Channel::open() {
  if (state_ == State::kConnecting) {
    if (const int error = pending_error(socket_.get())) return fail(std::strerror(error));
    state_ = State::kShakingHands;
  }
  const Transfer::Status status = tls_ ? tls_->handshake().status : kMoved;
  if (status == kEnded) return fail("TLS: the connection closed during the handshake");
  if (status == kFailed) return fail(failure_text());
  if (status != kMoved) {
    interest_ = status == kWantsRead ? EPOLLIN : EPOLLOUT;
    return loop_.rewatch(socket_.get(), interest_, *this);
  }
  state_ = State::kOpen;
  owner_.on_open();
  if (state_ == State::kOpen) flush();
}

void Channel::receive() {
  const std::span<char> buffer = loop_.scratch();
  const Transfer transfer =
      tls_ ? tls_->read(buffer)
           : plain_outcome(recv(socket_.get(), buffer.data(), buffer.size(), 0), kWantsRead);
  if (transfer.status == kMoved) return deliver({buffer.data(), transfer.bytes});
  if (transfer.status == kEnded) return fail("");
  if (transfer.status == kFailed) fail(failure_text());
}

void Channel::deliver(std::string_view bytes) {
  redeliver_ = false;
  if (unread_.empty()) {
    const size_t used = owner_.on_data(bytes);
    unread_ = bytes.substr(used);
  } else {
    unread_ += bytes;
    drop_front(unread_, owner_.on_data(unread_));
  }
}

void Channel::write(std::string_view bytes) {
  if (unsent() == 0) last_sent_ns_ = loop_.now();
  out_ += bytes;
  if (!blocked_) schedule();
}

void Channel::write_large(std::string_view bytes) {
  if (state_ == State::kOpen && !tls_ && !blocked_) {
    std::array<iovec, 2> parts{
        {{out_.data() + sent_, unsent()}, {const_cast<char*>(bytes.data()), bytes.size()}}};
    const msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
    // A failure shows again when the rest is flushed.
    const size_t taken = std::max<ssize_t>(sendmsg(socket_.get(), &message, MSG_NOSIGNAL), 0);
    const size_t queued = std::min(taken, unsent());
    sent_ += queued;
    bytes.remove_prefix(taken - queued);
  }
  write(bytes);
}

Transfer Channel::send(std::string_view bytes) {
  if (tls_) return tls_->write(bytes);
  return plain_outcome(::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL),
                       kWantsWrite);
}

void Channel::flush() {
  blocked_ = false;
  while (unsent() > 0 && !blocked_) {
    const Transfer transfer = send(std::string_view(out_).substr(sent_));
    if (transfer.status == kFailed || transfer.status == kEnded) {
      // The peer may have answered before it hung up.
      const std::string failure = failure_text();
      if (reading_ == EPOLLIN) receive();
      if (state_ == State::kOpen) fail(failure);
      return;
    }
    sent_ += transfer.bytes;
    if (transfer.bytes > 0) last_sent_ns_ = loop_.now();
    blocked_ = transfer.status != kMoved || (!tls_ && unsent() > 0);
  }
  if (sent_ >= unsent()) drop_front(out_, std::exchange(sent_, 0));
  update_interest();
  if (!blocked_) owner_.on_drained();
}

void Channel::schedule() {
  if (state_ == State::kOpen && !std::exchange(scheduled_, true)) loop_.call_at_turn_end(*this);
}

void Channel::on_turn_end() {
  scheduled_ = false;
  if (redeliver_ && reading_ == EPOLLIN && !unread_.empty()) deliver({});
  if (state_ == State::kOpen && !blocked_ && !out_.empty()) flush();
}

void Channel::pause(bool notice_close) {
  reading_ = notice_close ? uint32_t{EPOLLRDHUP} : 0;
  update_interest();
}

void Channel::resume() {
  reading_ = EPOLLIN;
  update_interest();
  redeliver_ = !unread_.empty();
  if (redeliver_) schedule();
}

void Channel::update_interest() {
  const uint32_t wanted = reading_ | (blocked_ ? uint32_t{EPOLLOUT} : 0);
  if (state_ == State::kOpen && std::exchange(interest_, wanted) != wanted)
    loop_.rewatch(socket_.get(), wanted, *this);
}

void Channel::end_writing() {
  if (tls_) tls_->say_goodbye();
  shutdown(socket_.get(), SHUT_WR);
}

void Channel::close() {
  if (std::exchange(state_, State::kClosed) == State::kClosed) return;
  loop_.forget(socket_.get(), *this);
  scheduled_ = blocked_ = false;
  tls_.reset();
  socket_ = {};
}

void Channel::fail(std::string_view failure) {
  close();
  owner_.on_closed(failure);
}

std::string Channel::failure_text() const {
  return tls_ && !tls_->failure().empty() ? tls_->failure() : std::strerror(errno);
}

}  // namespace tokenyard::http
