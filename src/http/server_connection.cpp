#include "http/server_connection.h"

#include <fmt/format.h>

#include <array>
#include <charconv>

namespace tokenyard::http {
namespace {

constexpr size_t kCongestedBytes = 64 << 10;
constexpr size_t kSlowestBodyBytesPerSecond = 16 << 10;
constexpr size_t kSmallBodyBytes = 64 << 10;
constexpr size_t kSpareBodyBytes = 64;  // SIMD parsers read past the end.
constexpr Nanos kLingerNs = 2 * kSecond;
constexpr Nanos kLastCallNs = 250 * kMillisecond;

}  // namespace

Server::Connection::Connection(Server& server, const Address& peer)
    : server_(server),
      peer_(peer),
      channel_(server.loop_, *this),
      parser_(Parser::Side::kRequests),
      timer_(server.loop_, [this] { on_timer(); }),
      list_(&server.idle_),
      since_ns_(server.loop_.now()) {}

void Server::Connection::begin(Descriptor socket, Connections::iterator place) {
  place_ = place;
  const std::optional<TlsContext>& tls = server_.options_.tls;
  channel_.accept(std::move(socket), tls ? &*tls : nullptr);
  watch_deadline();
}

size_t Server::Connection::on_data(std::string_view bytes) {
  if (phase_ == Phase::kLingering) return bytes.size();
  if (phase_ >= Phase::kResponding) {
    channel_.pause(phase_ == Phase::kResponding);  // A pipelined request waits for its turn.
    return 0;
  }
  if (phase_ == Phase::kBetween && bytes.find_first_not_of("\r\n") == std::string_view::npos)
    return bytes.size();
  got_bytes_ = true;
  if (phase_ == Phase::kBetween) enter(Phase::kHead);
  std::string_view rest = bytes;
  while (phase_ == Phase::kHead || phase_ == Phase::kBody) {
    const Parser::Step step = parser_.next(rest);
    if (step == Parser::Step::kNeedMore) break;
    if (step == Parser::Step::kHead) {
      on_head();
    } else if (step == Parser::Step::kBody) {
      on_body(parser_.body());
    } else if (step == Parser::Step::kInvalid) {
      refuse(parser_.fault_status(), "the request is not valid HTTP: " + parser_.fault());
    } else {
      enter(Phase::kResponding);
      server_.handler_.handle(*this);
    }
  }
  return bytes.size() - rest.size();
}

void Server::Connection::on_head() {
  enter(Phase::kBody);
  const uint64_t length = head().content_length.value_or(0);
  // Without a body, an early answer would close a connection that could be kept.
  if (length == 0 && head().count("transfer-encoding") == 0) {
    std::string_view nothing;
    parser_.next(nothing);
    enter(Phase::kResponding);
    server_.handler_.screen(*this);
    if (phase_ == Phase::kResponding) server_.handler_.handle(*this);
    return;
  }
  server_.handler_.screen(*this);
  if (phase_ != Phase::kBody) return;
  if (length > server_.options_.limits.max_body_bytes) return refuse_too_large();
  body_.reserve(length + kSpareBodyBytes);
  if (!head().http_1_0 && same_name(head().find("expect"), "100-continue"))
    channel_.write("HTTP/1.1 100 Continue\r\n\r\n");
}

void Server::Connection::on_body(std::string_view bytes) {
  const ServerLimits& limits = server_.options_.limits;
  const size_t size = body_.size() + bytes.size();
  if (size > limits.max_body_bytes) return refuse_too_large();
  // Small requests pass, so that a few huge ones do not shut everyone out.
  if (server_.buffered_bytes_ + bytes.size() > limits.max_buffered_bytes && size > kSmallBodyBytes)
    return refuse(429, "the server has no room for another large request just now");
  body_ += bytes;
  counted_bytes_ += bytes.size();
  server_.buffered_bytes_ += bytes.size();
}

void Server::Connection::refuse_too_large() {
  refuse(413, fmt::format("the request's body is larger than the limit of {} bytes",
                          server_.options_.limits.max_body_bytes));
}

void Server::Connection::refuse(int status, std::string_view reason) {
  server_.handler_.refuse(*this, status, reason);
}

void Server::Connection::drop_body() {
  server_.buffered_bytes_ -= std::exchange(counted_bytes_, 0);
  std::string().swap(body_);
}

void Server::Connection::attach(std::unique_ptr<Responder> responder) {
  if (phase_ == Phase::kResponding) {
    responder_ = std::move(responder);
  } else {
    server_.loop_.retire(std::move(responder));
  }
}

void Server::Connection::start(int status, std::string_view headers,
                               std::optional<uint64_t> length) {
  const bool no_content = status == 204 || status == 304;
  bodiless_ = no_content || head().method == "HEAD";
  chunked_ = !length && !head().http_1_0 && !bodiless_;
  last_ =
      phase_ != Phase::kResponding || !head().keep_alive || head().http_1_0 || !server_.listener_;
  if (phase_ != Phase::kResponding) enter(Phase::kResponding);

  fmt::memory_buffer text;
  fmt::format_to(fmt::appender(text), "HTTP/1.1 {} {}\r\n{}", status, reason_phrase(status),
                 headers);
  if (length && !no_content) fmt::format_to(fmt::appender(text), "content-length: {}\r\n", *length);
  if (chunked_) text.append(std::string_view("transfer-encoding: chunked\r\n"));
  text.append(std::string_view(last_ ? "connection: close\r\n\r\n" : "\r\n"));
  channel_.write({text.data(), text.size()});
}

void Server::Connection::write(std::string_view bytes) {
  if (bytes.empty() || bodiless_) return;
  if (!chunked_) return channel_.write(bytes);
  std::array<char, 20> size;
  char* end = std::to_chars(size.begin(), size.end() - 2, bytes.size(), 16).ptr;
  *end++ = '\r';
  *end++ = '\n';
  channel_.write({size.data(), end});
  channel_.write(bytes);
  channel_.write("\r\n");
}

void Server::Connection::finish() {
  if (chunked_) channel_.write("0\r\n\r\n");
  if (responder_) server_.loop_.retire(std::move(responder_));
  drop_body();
  enter(Phase::kFlushing);
  if (channel_.unsent() == 0) on_drained();
}

void Server::Connection::abort() {
  chunked_ = false;
  last_ = true;
  finish();
}

bool Server::Connection::congested() {
  if (channel_.unsent() < kCongestedBytes) return false;
  wants_drained_ = true;
  watch_deadline();
  return true;
}

void Server::Connection::on_drained() {
  if (std::exchange(wants_drained_, false) && responder_) return responder_->on_drained();
  if (phase_ != Phase::kFlushing) return;
  if (last_) channel_.end_writing();
  got_bytes_ = false;
  enter(last_ ? Phase::kLingering : Phase::kBetween);
  channel_.resume();
}

void Server::Connection::on_closed(std::string_view /*failure*/) { close(); }

void Server::Connection::close(bool stalled) {
  if (std::exchange(phase_, Phase::kClosed) == Phase::kClosed) return;
  channel_.close();
  timer_.cancel();
  if (responder_) responder_->on_gone(stalled);
  drop_body();
  server_.loop_.retire(std::move(*place_));
  list_->erase(place_);
}

void Server::Connection::hurry() { watch_deadline(); }

void Server::Connection::enter(Phase phase) {
  phase_ = phase;
  since_ns_ = server_.loop_.now();
  const bool idle = phase < Phase::kBody || phase == Phase::kLingering;
  Connections& list = idle ? server_.idle_ : server_.busy_;
  list.splice(list.end(), *std::exchange(list_, &list), place_);
  watch_deadline();
}

Nanos Server::Connection::deadline_ns() const {
  const ServerLimits& limits = server_.options_.limits;
  if (phase_ <= Phase::kHead && !got_bytes_ && !server_.listener_) return since_ns_ + kLastCallNs;
  switch (phase_) {
    case Phase::kBetween: return since_ns_ + limits.keep_alive_ns;
    case Phase::kHead: return since_ns_ + limits.header_timeout_ns;
    case Phase::kBody:
      return since_ns_ + limits.header_timeout_ns +
             static_cast<Nanos>(body_.size() / kSlowestBodyBytesPerSecond) * kSecond;
    case Phase::kLingering: return since_ns_ + kLingerNs;
    default:
      const bool behind = channel_.unsent() > 0;
      return (behind ? channel_.last_sent_ns() : server_.loop_.now()) + limits.write_timeout_ns;
  }
}

// The timer is only ever moved earlier. It finds a later deadline when it fires.
void Server::Connection::watch_deadline() {
  if (const Nanos deadline = deadline_ns(); deadline < timer_.when()) timer_.set(deadline);
}

void Server::Connection::on_timer() {
  if (deadline_ns() > server_.loop_.now()) return watch_deadline();
  if (phase_ == Phase::kBody) return refuse(408, "the request's body came too slowly");
  if (phase_ == Phase::kHead && got_bytes_)
    return refuse(408, "the request's headers came too slowly");
  close(true);
}

}  // namespace tokenyard::http
