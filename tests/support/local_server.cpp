#include "support/local_server.h"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdlib>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace tokenyard {

LocalServer::LocalServer(std::function<Reply(const Request&)> handler)
    : handler_(std::move(handler)), listener_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  setenv("no_proxy", "127.0.0.1", 1);
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  TY_CHECK(bind(listener_, generic, size) == 0 && listen(listener_, 8) == 0);
  TY_CHECK(getsockname(listener_, generic, &size) == 0);
  url_ = fmt::format("http://127.0.0.1:{}", ntohs(address.sin_port));
  thread_ = std::thread([this] {
    for (int connection = 0; (connection = accept(listener_, nullptr, nullptr)) >= 0;) {
      serve(connection);
      close(connection);
    }
  });
}

LocalServer::~LocalServer() {
  shutdown(listener_, SHUT_RDWR);
  thread_.join();
  close(listener_);
}

std::vector<LocalServer::Request> LocalServer::requests() const {
  const std::lock_guard lock(mutex_);
  return requests_;
}

void LocalServer::serve(int connection) {
  std::string head;
  char byte = 0;
  while (!head.ends_with("\r\n\r\n")) {
    if (read(connection, &byte, 1) != 1) return;
    head += byte;
  }
  Request request{.path = std::string(split(head, ' ').at(1))};
  for (const std::string_view line : split(head, '\n')) {
    if (line.starts_with("Authorization:")) request.authorization = trim(line.substr(14));
  }
  {
    const std::lock_guard lock(mutex_);
    requests_.push_back(request);
  }
  const Reply reply = handler_(request);
  if (reply.status == 0) {
    while (read(connection, &byte, 1) == 1) continue;  // Until the client gives up.
    return;
  }
  const std::string bytes =
      fmt::format("HTTP/1.1 {} Reply\r\nConnection: close\r\nContent-Length: {}\r\n{}\r\n{}",
                  reply.status, reply.body.size(),
                  reply.location.empty() ? "" : "Location: " + reply.location + "\r\n", reply.body);
  send(connection, bytes.data(), bytes.size(), MSG_NOSIGNAL);
}

}  // namespace tokenyard
