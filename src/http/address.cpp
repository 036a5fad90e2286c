#include "http/address.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <netdb.h>
#include <netinet/tcp.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <memory>

#include "base/error.h"
#include "base/text.h"

namespace tokenyard::http {
namespace {

// Beyond this the kernel takes no more for a slow reader, so that back-pressure starts early.
constexpr int kUnsentBytes = 128 << 10;
constexpr int kKeepAliveSeconds = 30;

void set_option(const Descriptor& socket, int level, int option, int value) {
  setsockopt(socket.get(), level, option, &value, sizeof value);
}

// Accepted sockets inherit these.
Descriptor open_socket(const Address& address) {
  Descriptor socket(
      ::socket(address.storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!socket) return socket;
  set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, kKeepAliveSeconds);
  return socket;
}

}  // namespace

std::string Address::host() const {
  std::array<char, NI_MAXHOST> text{};
  getnameinfo(get(), size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  return text.data();
}

int Address::port() const {
  return ntohs(storage.ss_family == AF_INET
                   ? reinterpret_cast<const sockaddr_in*>(get())->sin_port
                   : reinterpret_cast<const sockaddr_in6*>(get())->sin6_port);
}

bool Address::is_loopback() const { return host().starts_with("127.") || host() == "::1"; }

bool is_numeric_host(const std::string& host) {
  in6_addr ignored{};
  return inet_pton(AF_INET, host.c_str(), &ignored) == 1 ||
         inet_pton(AF_INET6, host.c_str(), &ignored) == 1;
}

std::vector<Address> resolve(const std::string& host, int port) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &first)) {
    throw Error(fmt::format("cannot find the host {}: {}", quote(host), gai_strerror(error)),
                "check its name");
  }
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> list(first, freeaddrinfo);
  std::vector<Address> addresses;
  for (const addrinfo* entry = first; entry; entry = entry->ai_next) {
    Address& address = addresses.emplace_back();
    std::memcpy(&address.storage, entry->ai_addr, address.size = entry->ai_addrlen);
  }
  return addresses;
}

Descriptor listen_at(Address& address, bool reuse_port) {
  Descriptor socket = open_socket(address);
  if (socket) {
    set_option(socket, SOL_SOCKET, SO_REUSEADDR, 1);
    set_option(socket, SOL_SOCKET, SO_REUSEPORT, reuse_port);
    set_option(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, kUnsentBytes);
    // The kernel lowers the backlog to net.core.somaxconn.
    if (bind(socket.get(), address.get(), address.size) == 0 && listen(socket.get(), 65535) == 0 &&
        getsockname(socket.get(), address.get(), &address.size) == 0) {
      return socket;
    }
  }
  const int error = errno;
  throw Error(fmt::format("cannot listen on port {} of {}: {}", address.port(), address.host(),
                          std::strerror(error)),
              error == EADDRINUSE ? "stop what uses that port, or choose another"
                                  : "check the host and the port");
}

Descriptor begin_connecting(const Address& address) {
  Descriptor socket = open_socket(address);
  if (!socket || connect(socket.get(), address.get(), address.size) == 0 || errno == EINPROGRESS)
    return socket;
  const int error = errno;
  socket = {};
  errno = error;
  return socket;
}

}  // namespace tokenyard::http
