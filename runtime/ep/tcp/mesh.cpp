#include "ep/tcp/mesh.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>

#include <algorithm>
#include <cstdlib>
#include <random>

#include "ep/tcp/socket.h"

namespace tokenyard::ep {
namespace {

bool is_loopback(const std::string& host) { return host.starts_with("127.") || host == "::1"; }

// Connecting a datagram socket sends nothing, but finds the interface that would.
std::string address_towards(const std::string& host) {
  const Address there = Address::resolve(host, 1);
  const Descriptor probe(socket(there.storage.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  return connect(probe.get(), there.get(), there.size) == 0 ? Address::of(probe).host() : "::1";
}

std::string first_outward_address() {
  ifaddrs* list = nullptr;
  std::string found;
  getifaddrs(&list);
  for (const ifaddrs* face = list; face != nullptr && found.empty(); face = face->ifa_next) {
    const bool is_outward = (face->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK)) == IFF_RUNNING;
    if (!is_outward || face->ifa_addr == nullptr || face->ifa_addr->sa_family != AF_INET) continue;
    Address address{.size = sizeof(sockaddr_in)};
    std::memcpy(address.get(), face->ifa_addr, address.size);
    found = address.host();
  }
  freeifaddrs(list);
  if (!found.empty()) return found;
  throw Failure(TY_EP_UNAVAILABLE, "this host has no address for the others to reach",
                "set TOKENYARD_EP_ADDRESS");
}

std::string own_address(const std::vector<Place>& places) {
  if (const char* chosen = std::getenv("TOKENYARD_EP_ADDRESS")) return chosen;
  const auto is_here = [&](const Place& place) { return place.network == places[0].network; };
  if (std::ranges::all_of(places, is_here)) return "127.0.0.1";
  const char* master = std::getenv("MASTER_ADDR");
  std::string routed = master == nullptr ? "::1" : address_towards(master);
  return is_loopback(routed) ? first_outward_address() : routed;
}

struct Card {
  Address address;
  uint64_t password;
};

}  // namespace

std::vector<Descriptor> connect_mesh(World& world, const std::vector<Place>& places,
                                     const std::vector<int>& remote, Nanos timeout) {
  Descriptor listener;
  world.together([&] {
    listener = listen_at(Address::resolve(own_address(places), 0),
                         "set TOKENYARD_EP_ADDRESS to one of this host's addresses");
  });
  std::random_device entropy;
  const uint64_t password = uint64_t{entropy()} << 32 | entropy();
  const std::vector<Card> cards = world.gather(Card{Address::of(listener), password});
  std::vector<Descriptor> sockets(world.size());
  world.together([&] {
    const Nanos deadline = clock_now() + timeout;
    std::vector<int> callers;
    for (const int peer : remote) {
      if (peer > world.rank()) {
        callers.push_back(peer);
      } else {
        sockets[peer] =
            call(peer, cards[peer].address, cards[peer].password, world.rank(), deadline);
      }
    }
    take_calls(listener, password, callers, sockets, deadline);
  });
  return sockets;
}

}  // namespace tokenyard::ep
