#include "http/client.h"

#include <fmt/format.h>

#include <thread>

#include "base/error.h"
#include "http/client_connection.h"

namespace tokenyard::http {
namespace {

constexpr Nanos kNameLifeNs = 10 * kSecond;

}  // namespace

std::shared_ptr<Origin> Origin::make(Loop& loop, Url url, std::optional<TlsContext> tls) {
  return std::make_shared<Origin>(loop, std::move(url), std::move(tls));
}

Origin::Origin(Loop& loop, Url url, std::optional<TlsContext> tls)
    : loop_(loop), url_(std::move(url)), host_header_(url_.authority()), tls_(std::move(tls)) {
  if (url_.tls && !tls_) tls_ = TlsContext::for_client("");
  if (!is_numeric_host(url_.host)) return;
  addresses_ = resolve(url_.host, url_.port);
  stale_ns_ = kNever;
}

Origin::~Origin() { close_idle(); }

void Origin::close_idle() {
  while (!idle_.empty()) idle_.front()->close();
}

std::shared_ptr<Origin::Connection> Origin::take_idle() {
  if (idle_.empty()) return std::make_shared<Connection>(*this);
  std::shared_ptr<Connection> connection = std::move(idle_.back());
  idle_.pop_back();
  return connection;
}

// Old addresses serve while new ones are found, and when none can be.
void Origin::look_up(const std::shared_ptr<Connection>& waiting) {
  if (addresses_.empty()) {
    std::erase_if(awaiting_addresses_, [](const auto& other) { return other.expired(); });
    awaiting_addresses_.push_back(waiting);
  } else {
    waiting->connect(addresses_);
  }
  if (loop_.now() < stale_ns_ || std::exchange(looking_up_, true)) return;
  std::thread([self = weak_from_this(), mailbox = loop_.mailbox(), url = url_] {
    std::vector<Address> addresses;
    std::string failure;
    try {
      addresses = resolve(url.host, url.port);
    } catch (const Error& error) {
      failure = error.what();
    }
    mailbox->post([self, addresses, failure] {
      if (const auto origin = self.lock()) origin->on_looked_up(addresses, failure);
    });
  }).detach();
}

void Origin::on_looked_up(std::vector<Address> addresses, const std::string& failure) {
  looking_up_ = false;
  if (!addresses.empty()) {
    addresses_ = std::move(addresses);
    stale_ns_ = loop_.now() + kNameLifeNs;
  }
  for (const auto& waiting : std::exchange(awaiting_addresses_, {})) {
    if (const auto connection = waiting.lock()) connection->connect(addresses_, failure);
  }
}

void Call::start(std::shared_ptr<Origin> origin, const Outgoing& request) {
  cancel();
  origin_ = std::move(origin);
  head_ = fmt::format("{} {}{} HTTP/1.1\r\nhost: {}\r\n{}", request.method, origin_->url_.path,
                      request.target, origin_->host_header_, request.headers);
  if (!request.body.empty() || request.method == "POST" || request.method == "PUT")
    head_ += fmt::format("content-length: {}\r\n", request.body.size());
  head_ += "\r\n";
  body_ = request.body;
  send_on(origin_->take_idle());
}

void Call::send_on(std::shared_ptr<Origin::Connection> connection) {
  connection_ = std::move(connection);
  connection_->begin(*this);
}

void Call::cancel() {
  if (connection_) connection_->close();
}

void Call::pause() {
  if (connection_) connection_->channel().pause(false);
}

void Call::resume() {
  if (connection_) connection_->channel().resume();
}

}  // namespace tokenyard::http
