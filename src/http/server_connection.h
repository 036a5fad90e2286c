#pragma once

#include "http/channel.h"
#include "http/parser.h"
#include "http/server.h"

namespace tokenyard::http {

// One client's connection: a request, its response, and then the next.
class Server::Connection : public Reply, Channel::Owner {
 public:
  Connection(Server& server, const Address& peer);
  void begin(Descriptor socket, Connections::iterator place);
  void close(bool stalled = false);

  // Lets a request that may be on its way arrive, but waits no longer.
  void hurry();
  Nanos idle_since_ns() const { return since_ns_; }

  const Head& head() const override { return parser_.head(); }
  const Address& peer() const override { return peer_; }
  std::string& body() override { return body_; }
  void drop_body() override;
  void attach(std::unique_ptr<Responder> responder) override;
  void start(int status, std::string_view headers, std::optional<uint64_t> length) override;
  void write(std::string_view bytes) override;
  void finish() override;
  void abort() override;
  bool congested() override;

 private:
  enum class Phase {
    kBetween,  // Requests.
    kHead,
    kBody,
    kResponding,
    kFlushing,   // The end of a response.
    kLingering,  // Closing at once could reset the connection before the client has read all.
    kClosed,
  };

  size_t on_data(std::string_view bytes) override;
  void on_drained() override;
  void on_closed(std::string_view failure) override;
  void on_head();
  void on_body(std::string_view bytes);
  void refuse(int status, std::string_view reason);
  void refuse_too_large();
  void enter(Phase phase);
  Nanos deadline_ns() const;
  void watch_deadline();
  void on_timer();

  Server& server_;
  Address peer_;
  Channel channel_;
  Parser parser_;
  Timer timer_;
  Connections* list_;
  Connections::iterator place_;
  Phase phase_ = Phase::kHead;
  Nanos since_ns_;
  std::string body_;
  size_t counted_bytes_ = 0;  // Of the server's buffered bytes.
  std::unique_ptr<Responder> responder_;
  bool got_bytes_ = false;
  bool chunked_ = false;
  bool bodiless_ = false;
  bool last_ = false;  // The connection closes after this response.
  bool wants_drained_ = false;
};

}  // namespace tokenyard::http
