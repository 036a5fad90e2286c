#include "ep/tcp/socket.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <thread>

#include "ep/world.h"

namespace tokenyard::ep {
namespace {

constexpr int kSocketFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;

struct Greeting {
  uint64_t password;
  int64_t rank;
};

void turn_on(const Descriptor& socket, int level, int option) {
  const int on = 1;
  setsockopt(socket.get(), level, option, &on, sizeof(on));
}

bool becomes_ready(const Descriptor& socket, int16_t event, Nanos deadline) {
  pollfd wanted{socket.get(), event, 0};
  for (Nanos now = clock_now(); now < deadline; now = clock_now()) {
    const Nanos rest = std::min(deadline - now, 3600 * kSecond);
    const auto milliseconds = static_cast<int>(ceil_div(rest, kMillisecond));
    if (poll(&wanted, 1, milliseconds) > 0) return true;
  }
  return false;
}

template <class F>
bool transfer_all(const Descriptor& socket, int16_t event, size_t bytes, Nanos deadline, F&& some) {
  for (size_t done = 0; done < bytes;) {
    const ssize_t moved = some(done);
    if (moved == 0 || (moved < 0 && errno != EAGAIN && errno != EINTR)) return false;
    if (moved < 0 && !becomes_ready(socket, event, deadline)) return false;
    done += std::max<ssize_t>(moved, 0);
  }
  return true;
}

bool connects(const Descriptor& socket, const Address& address, Nanos deadline) {
  if (connect(socket.get(), address.get(), address.size) == 0) return true;
  if (errno != EINPROGRESS || !becomes_ready(socket, POLLOUT, deadline)) return false;
  int error = 0;
  socklen_t size = sizeof(error);
  getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size);
  // Calling a free port of one's own host can connect the socket to itself.
  const Address own = Address::of(socket);
  return error == 0 && std::memcmp(own.get(), address.get(), address.size) != 0;
}

}  // namespace

Address Address::resolve(const std::string& host, int port) {
  const addrinfo wanted{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &wanted, &found)) {
    throw Failure(TY_EP_UNAVAILABLE, words("cannot resolve '", host, "': ", gai_strerror(error)),
                  "give an address that every host can reach");
  }
  Address address{.size = found->ai_addrlen};
  std::memcpy(address.get(), found->ai_addr, address.size);
  freeaddrinfo(found);
  return address;
}

Address Address::local(const std::string& name) {
  sockaddr_un place{.sun_family = AF_UNIX};
  const size_t length = name.copy(place.sun_path + 1, sizeof(place.sun_path) - 1);
  Address address{.size = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length)};
  std::memcpy(address.get(), &place, address.size);
  return address;
}

Address Address::of(const Descriptor& socket) {
  Address address;
  getsockname(socket.get(), address.get(), &address.size);
  return address;
}

std::string Address::host() const {
  std::array<char, NI_MAXHOST> text{};
  const bool is_named =
      storage.ss_family != AF_UNIX &&
      getnameinfo(get(), size, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST) == 0;
  return is_named ? text.data() : "this host";
}

Descriptor listen_at(const Address& address, const char* hint) {
  Descriptor listener(socket(address.storage.ss_family, SOCK_STREAM | kSocketFlags, 0));
  turn_on(listener, SOL_SOCKET, SO_REUSEADDR);
  if (bind(listener.get(), address.get(), address.size) == 0 &&
      listen(listener.get(), TY_EP_MAX_RANKS) == 0) {
    return listener;
  }
  const int error = errno;
  const std::string action = "listen at " + address.host();
  errno = error;
  throw system_failure(action, hint);
}

Descriptor connect_to(const Address& address, Nanos deadline) {
  while (clock_now() < deadline) {
    Descriptor line(socket(address.storage.ss_family, SOCK_STREAM | kSocketFlags, 0));
    turn_on(line, IPPROTO_TCP, TCP_NODELAY);
    if (connects(line, address, deadline)) return line;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return {};
}

bool send_all(const Descriptor& socket, const void* data, size_t bytes, Nanos deadline) {
  return transfer_all(socket, POLLOUT, bytes, deadline, [&](size_t done) {
    return send(socket.get(), static_cast<const char*>(data) + done, bytes - done, MSG_NOSIGNAL);
  });
}

bool receive_all(const Descriptor& socket, void* data, size_t bytes, Nanos deadline) {
  return transfer_all(socket, POLLIN, bytes, deadline, [&](size_t done) {
    return recv(socket.get(), static_cast<char*>(data) + done, bytes - done, 0);
  });
}

Descriptor call(int callee, const Address& address, uint64_t password, int rank, Nanos deadline) {
  Descriptor line = connect_to(address, deadline);
  const Greeting greeting{password, rank};
  if (line && send_all(line, &greeting, sizeof(greeting), deadline)) return line;
  throw Failure(TY_EP_PEER_LOST, words("rank ", callee, " did not answer at ", address.host()),
                "see that it runs, and that no firewall is in the way; TOKENYARD_EP_ADDRESS "
                "chooses the address that a rank listens at",
                callee);
}

void take_calls(const Descriptor& listener, uint64_t password, std::vector<int> ranks,
                std::vector<Descriptor>& sockets, Nanos deadline) {
  while (!ranks.empty()) {
    if (!becomes_ready(listener, POLLIN, deadline)) {
      throw Failure(TY_EP_PEER_LOST, words("rank ", ranks.front(), " did not join in time"),
                    "see that it runs, and that no firewall is in the way", ranks.front());
    }
    Descriptor line(accept4(listener.get(), nullptr, nullptr, kSocketFlags));
    Greeting greeting{};
    const Nanos patience = std::min(deadline, clock_now() + 5 * kSecond);
    if (!line || !receive_all(line, &greeting, sizeof(greeting), patience)) continue;
    if (greeting.password != password || std::erase(ranks, greeting.rank) == 0) continue;
    turn_on(line, IPPROTO_TCP, TCP_NODELAY);
    sockets[greeting.rank] = std::move(line);
  }
}

}  // namespace tokenyard::ep
