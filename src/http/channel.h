#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "http/loop.h"
#include "http/tls.h"

namespace tokenyard::http {

// A TCP connection, with or without TLS. What is written during one callback of the loop goes out
// in one system call at its end. The owner is called only from the loop, never from within a call
// of its own, and must not destroy the channel there: it retires it.
class Channel : Loop::Watcher {
 public:
  class Owner {
   public:
    virtual ~Owner() = default;

    // Returns how many bytes it used. The rest come again with the next, or after resume().
    virtual size_t on_data(std::string_view bytes) = 0;
    virtual void on_open() {}
    virtual void on_drained() {}

    // The last call. `failure` is empty if the peer closed in good order.
    virtual void on_closed(std::string_view failure) = 0;
  };

  Channel(Loop& loop, Owner& owner) : loop_(loop), owner_(owner) {}
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel() override { close(); }

  void accept(Descriptor socket, const TlsContext* tls);

  // `socket` has begun to connect. Writes wait until it has; if it cannot, they are kept for
  // another call of this.
  void connect(Descriptor socket, const TlsContext* tls, const std::string& host);

  void write(std::string_view bytes);
  void write_large(std::string_view bytes);  // Copies only what the socket does not take at once.
  size_t unsent() const { return out_.size() - sent_; }
  Nanos last_sent_ns() const { return last_sent_ns_; }

  // While paused, a reset by the peer is still noticed, and a close if `notice_close`.
  void pause(bool notice_close);
  void resume();

  void end_writing();  // Once all is sent.
  void close();

 private:
  enum class State { kClosed, kConnecting, kShakingHands, kOpen };

  void on_ready(uint32_t events) override;
  void on_turn_end() override;
  void open();
  void receive();
  void deliver(std::string_view bytes);
  void flush();
  Transfer send(std::string_view bytes);
  void schedule();
  void update_interest();
  void fail(std::string_view failure);
  std::string failure_text() const;

  Loop& loop_;
  Owner& owner_;
  Descriptor socket_;
  std::unique_ptr<TlsSession> tls_;
  State state_ = State::kClosed;
  uint32_t interest_ = 0;
  uint32_t reading_ = EPOLLIN;  // The events that are wanted on that side.
  bool blocked_ = false;        // Until the socket takes more.
  bool scheduled_ = false;
  bool redeliver_ = false;
  std::string unread_;
  std::string out_;
  size_t sent_ = 0;
  Nanos last_sent_ns_ = 0;
};

}  // namespace tokenyard::http
