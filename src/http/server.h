#pragma once

#include <list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "http/address.h"
#include "http/head.h"
#include "http/loop.h"
#include "http/tls.h"

namespace tokenyard::http {

// Work on a response that takes longer than one callback. Its Reply owns it.
class Responder {
 public:
  virtual ~Responder() = default;

  // The client left, or stopped reading for too long. The Reply must not be used again.
  virtual void on_gone(bool stalled) = 0;
  virtual void on_drained() {}  // After congested() was true.
};

// A request, and the way to answer it. It is valid until the response ends or on_gone() is called.
// `headers` are whole lines, as add_header() makes them, and none that frames the body.
class Reply {
 public:
  virtual ~Reply() = default;

  virtual const Head& head() const = 0;
  virtual const Address& peer() const = 0;
  virtual std::string& body() = 0;
  virtual void drop_body() = 0;  // Makes room for other requests' bodies.

  // It is destroyed soon after the response ends, but never within a call of its own.
  virtual void attach(std::unique_ptr<Responder> responder) = 0;

  virtual void start(int status, std::string_view headers, std::optional<uint64_t> length) = 0;
  virtual void write(std::string_view bytes) = 0;
  virtual void finish() = 0;
  virtual void abort() = 0;  // Hangs up, so that the client sees that the body is not whole.

  // Whether the client reads more slowly than it is written to.
  virtual bool congested() = 0;

  void send(int status, std::string_view content_type, std::string_view content,
            std::string headers = {});
};

class Handler {
 public:
  virtual ~Handler() = default;

  // Sees the head before the body is read. It may answer at once, and then handle() is not called.
  virtual void screen(Reply& /*reply*/) {}
  virtual void handle(Reply& reply) = 0;

  // Answers a request that the server will not take. Its head may be incomplete.
  virtual void refuse(Reply& reply, int status, std::string_view reason) = 0;
};

struct ServerLimits {
  size_t max_body_bytes = size_t{32} << 20;
  size_t max_buffered_bytes = size_t{1} << 30;  // Of all requests' bodies.
  int max_connections = 100'000;                // At the limit, one that has no request gives way.
  Nanos header_timeout_ns = 10 * kSecond;  // A body gets as long, and a second for each 16 KiB.
  Nanos write_timeout_ns = 30 * kSecond;   // With nothing read.
  Nanos keep_alive_ns = 75 * kSecond;
};

struct ServerOptions {
  std::string host = "127.0.0.1";
  int port = 0;  // 0 takes any free one.
  bool reuse_port = false;
  std::optional<TlsContext> tls;
  ServerLimits limits;
};

// Serves HTTP/1.1. The handler must outlive it.
class Server : Loop::Watcher {
 public:
  Server(Loop& loop, ServerOptions options, Handler& handler);  // Throws Error.
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server() override;

  const Address& address() const { return address_; }
  std::string url() const;
  size_t connections() const { return idle_.size() + busy_.size(); }
  size_t buffered_bytes() const { return buffered_bytes_; }

  // For new connections and requests.
  void update(const ServerLimits& limits, std::optional<TlsContext> tls);

  // Takes no more connections, and closes each once its response is sent.
  void drain();

 private:
  class Connection;
  using Connections = std::list<std::shared_ptr<Connection>>;

  void on_ready(uint32_t events) override;
  bool accept_one();
  bool make_room();

  Loop& loop_;
  ServerOptions options_;
  Handler& handler_;
  Address address_;
  Descriptor listener_;
  Timer resume_;
  Connections idle_;  // Those without a whole head, the longest so first.
  Connections busy_;
  size_t buffered_bytes_ = 0;
};

}  // namespace tokenyard::http
