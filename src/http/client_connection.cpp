#include "http/client_connection.h"

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace tokenyard::http {
namespace {

// Under the five seconds after which uvicorn and llama.cpp close an idle connection.
constexpr Nanos kIdleNs = 4 * kSecond;

// A kept connection that ends this soon after a request was closed before the request came.
constexpr Nanos kCrossedInFlightNs = 500 * kMillisecond;

// Without a free local port, too. With IPv6 the same error may mean that it is turned off.
bool is_local_shortage(int error, const Address& address) {
  return (error == EADDRNOTAVAIL && address.storage.ss_family == AF_INET) || error == EMFILE ||
         error == ENFILE || error == ENOBUFS || error == ENOMEM;
}

}  // namespace

Origin::Connection::Connection(Origin& origin)
    : origin_(origin),
      loop_(origin.loop_),
      channel_(loop_, *this),
      parser_(Parser::Side::kResponses),
      timer_(loop_, [this] { on_timer(); }) {}

void Origin::Connection::begin(Call& call) {
  call_ = &call;
  reused_ = opened_;
  answered_ = false;
  sent_ns_ = loop_.now();
  idle_place_.reset();
  channel_.write(call.head_);
  channel_.write_large(call.body_);
  if (opened_) return timer_.cancel();
  connect_failure_.reason = "looking up its name took too long";
  timer_.set_after(origin_.connect_timeout_ns_);
  origin_.look_up(shared_from_this());
}

void Origin::Connection::connect(std::vector<Address> addresses, const std::string& failure) {
  if (!call_) return;
  untried_ = std::move(addresses);
  connect_failure_.reason = failure;
  try_next_address();
}

void Origin::Connection::try_next_address() {
  for (; !untried_.empty(); untried_.erase(untried_.begin())) {
    if (Descriptor socket = begin_connecting(untried_.front())) {
      const Url& url = origin_.url_;
      channel_.connect(std::move(socket), url.tls ? &*origin_.tls_ : nullptr, url.host);
      return timer_.set_after(origin_.connect_timeout_ns_);
    }
    connect_failure_ = {is_local_shortage(errno, untried_.front()) ? Failure::Kind::kLocal
                                                                   : Failure::Kind::kUnreachable,
                        std::strerror(errno)};
  }
  timer_.set_after(0);  // The listener is not called from within Call::start().
}

void Origin::Connection::on_open() {
  opened_ = true;
  timer_.cancel();
  std::vector<Address>& all = origin_.addresses_;
  if (all.size() > untried_.size())
    std::rotate(all.begin(), all.end() - std::ssize(untried_), all.end());
  untried_ = {};
}

size_t Origin::Connection::on_data(std::string_view bytes) {
  if (!call_) {
    close();
    return bytes.size();
  }
  answered_ = true;
  std::string_view rest = bytes;
  for (Parser::Step step; call_ && (step = parser_.next(rest)) != Parser::Step::kNeedMore;) {
    if (step == Parser::Step::kInvalid) {
      fail({Failure::Kind::kBroken, "its answer is not valid HTTP: " + parser_.fault()});
    } else if (step == Parser::Step::kBody) {
      call_->listener_.on_body(parser_.body());
    } else if (parser_.head().status < 200) {
      continue;  // An interim response.
    } else if (step == Parser::Step::kHead) {
      call_->listener_.on_head(parser_.head());
    } else {
      complete(parser_.head().keep_alive && rest.empty() && channel_.unsent() == 0);
      break;
    }
  }
  return bytes.size() - rest.size();
}

void Origin::Connection::complete(bool reusable) {
  Call& call = *call_;
  if (reusable) {
    call_ = nullptr;
    idle_place_ = origin_.idle_.insert(origin_.idle_.end(), std::move(call.connection_));
    channel_.resume();
    timer_.set_after(kIdleNs);
  } else {
    close();
  }
  call.listener_.on_end();
}

void Origin::Connection::on_closed(std::string_view failure) {
  if (!call_) return close();
  if (!opened_) {
    connect_failure_ = {Failure::Kind::kUnreachable, std::string(failure)};
    untried_.erase(untried_.begin());
    return try_next_address();
  }
  if (failure.empty() && parser_.ends_at_close()) return complete(false);
  if (reused_ && !answered_ && loop_.now() - sent_ns_ < kCrossedInFlightNs) {
    Call& call = *call_;
    close();
    return call.send_on(std::make_shared<Connection>(*call.origin_));
  }
  fail({Failure::Kind::kBroken,
        failure.empty() ? "it closed the connection" : std::string(failure)});
}

void Origin::Connection::on_timer() {
  if (!call_) return close();
  if (untried_.empty()) return fail(connect_failure_);
  channel_.close();
  on_closed("connecting took too long");
}

void Origin::Connection::fail(const Failure& failure) {
  Listener& listener = call_->listener_;
  close();
  listener.on_failure(failure);
}

void Origin::Connection::close() {
  channel_.close();
  timer_.cancel();
  if (call_) loop_.retire(std::move(std::exchange(call_, nullptr)->connection_));
  if (const auto place = std::exchange(idle_place_, std::nullopt)) {
    loop_.retire(std::move(**place));
    origin_.idle_.erase(*place);
  }
}

}  // namespace tokenyard::http
