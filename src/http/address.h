#pragma once

#include <sys/socket.h>

#include <string>
#include <vector>

#include "http/descriptor.h"

namespace tokenyard::http {

struct Address {
  sockaddr_storage storage{};
  socklen_t size = sizeof storage;

  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }
  std::string host() const;
  int port() const;
  bool is_loopback() const;
};

// At least one. It may block for seconds, unless the host is an address already. Throws Error.
std::vector<Address> resolve(const std::string& host, int port);
bool is_numeric_host(const std::string& host);

// A socket that listens at `address`, where port 0 becomes the one it got. Throws Error.
Descriptor listen_at(Address& address, bool reuse_port);

// A socket that has begun to connect; none, with errno set, if it could not.
Descriptor begin_connecting(const Address& address);

}  // namespace tokenyard::http
