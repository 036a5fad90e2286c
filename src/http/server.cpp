#include "http/server.h"

#include <poll.h>

#include <algorithm>
#include <cerrno>

#include "http/server_connection.h"
#include "http/url.h"

namespace tokenyard::http {
namespace {

constexpr int kAcceptsPerTurn = 64;
constexpr Nanos kAcceptPauseNs = 20 * kMillisecond;
constexpr Nanos kTimeToSpeakNs = kSecond;  // Before a connection may have to give way.

// "localhost" often has both kinds, and more clients try IPv4.
Address pick_address(const std::string& host, int port) {
  const std::vector<Address> all = resolve(host, port);
  const auto old =
      std::ranges::find_if(all, [](auto& a) { return a.storage.ss_family == AF_INET; });
  return old == all.end() ? all.front() : *old;
}

bool has_caller(const Descriptor& listener) {
  pollfd entry{listener.get(), POLLIN};
  return poll(&entry, 1, 0) > 0;
}

}  // namespace

void Reply::send(int status, std::string_view content_type, std::string_view content,
                 std::string headers) {
  add_header(headers, "content-type", content_type);
  start(status, headers, content.size());
  write(content);
  finish();
}

Server::Server(Loop& loop, ServerOptions options, Handler& handler)
    : loop_(loop),
      options_(std::move(options)),
      handler_(handler),
      address_(pick_address(options_.host, options_.port)),
      listener_(listen_at(address_, options_.reuse_port)),
      resume_(loop, [this] { loop_.rewatch(listener_.get(), EPOLLIN, *this); }) {
  loop_.watch(listener_.get(), EPOLLIN, *this);
}

Server::~Server() {
  loop_.forget(listener_.get(), *this);
  for (Connections* list : {&idle_, &busy_}) {
    while (!list->empty()) list->front()->close();
  }
}

std::string Server::url() const {
  return Url{options_.tls.has_value(), address_.host(), address_.port()}.text();
}

void Server::update(const ServerLimits& limits, std::optional<TlsContext> tls) {
  options_.limits = limits;
  options_.tls = std::move(tls);
}

void Server::drain() {
  if (!listener_) return;
  while (accept_one()) {  // Closing would reset those that the kernel has accepted.
  }
  loop_.forget(listener_.get(), *this);
  listener_ = {};
  resume_.cancel();
  for (const auto& connection : idle_) connection->hurry();
}

void Server::on_ready(uint32_t /*events*/) {
  for (int i = 0; i < kAcceptsPerTurn; ++i) {
    const bool full = std::cmp_greater_equal(connections(), options_.limits.max_connections);
    if (!full && accept_one()) continue;
    if (!full && errno != EMFILE && errno != ENFILE && errno != ENOMEM && errno != ENOBUFS) return;
    if (!has_caller(listener_)) return;
    if (make_room()) continue;
    loop_.rewatch(listener_.get(), 0, *this);
    return resume_.set_after(kAcceptPauseNs);
  }
}

bool Server::accept_one() {
  Address peer;
  Descriptor socket(accept4(listener_.get(), peer.get(), &peer.size, SOCK_NONBLOCK | SOCK_CLOEXEC));
  if (!socket) return false;
  idle_.push_back(std::make_shared<Connection>(*this, peer));
  idle_.back()->begin(std::move(socket), std::prev(idle_.end()));
  return true;
}

bool Server::make_room() {
  if (idle_.empty() || loop_.now() - idle_.front()->idle_since_ns() < kTimeToSpeakNs) return false;
  idle_.front()->close();
  return true;
}

}  // namespace tokenyard::http
