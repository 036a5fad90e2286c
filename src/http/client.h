#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "http/address.h"
#include "http/head.h"
#include "http/loop.h"
#include "http/tls.h"
#include "http/url.h"

namespace tokenyard::http {

struct Failure {
  enum class Kind {
    kUnreachable,  // The server never saw the request.
    kBroken,       // The connection ended early, or the answer was not HTTP.
    kLocal,        // This machine has run out of sockets.
  };

  Kind kind;
  std::string reason;
};

// Hears of one response, from the loop. It may cancel or destroy the Call in any of these.
class Listener {
 public:
  virtual ~Listener() = default;
  virtual void on_head(const Head& head) = 0;
  virtual void on_body(std::string_view bytes) = 0;
  virtual void on_end() = 0;
  virtual void on_failure(const Failure& failure) = 0;
};

struct Outgoing {
  std::string_view method = "GET";
  std::string_view target;   // After the URL's own path.
  std::string_view headers;  // Whole lines, with no Host and no Content-Length.
  std::string_view body;     // Must last until on_head(), in case it has to be sent again.
};

class Call;

// A server, and the connections to it that are kept for further calls.
class Origin : public std::enable_shared_from_this<Origin> {
 public:
  // With no context, an https URL is checked against the system's authorities.
  static std::shared_ptr<Origin> make(Loop& loop, Url url, std::optional<TlsContext> tls = {});
  Origin(Loop& loop, Url url, std::optional<TlsContext> tls);
  ~Origin();

  const Url& url() const { return url_; }
  void set_connect_timeout(Nanos timeout_ns) { connect_timeout_ns_ = timeout_ns; }
  void set_tls(const TlsContext& tls) { tls_ = tls; }
  void close_idle();

 private:
  friend class Call;
  class Connection;

  std::shared_ptr<Connection> take_idle();
  void look_up(const std::shared_ptr<Connection>& waiting);
  void on_looked_up(std::vector<Address> addresses, const std::string& failure);

  Loop& loop_;
  Url url_;
  std::string host_header_;
  std::optional<TlsContext> tls_;
  Nanos connect_timeout_ns_ = 5 * kSecond;
  std::vector<Address> addresses_;  // The last that answered comes first.
  Nanos stale_ns_ = 0;              // When they are to be looked up again.
  bool looking_up_ = false;
  std::vector<std::weak_ptr<Connection>> awaiting_addresses_;
  std::list<std::shared_ptr<Connection>> idle_;  // The most recent last.
};

// One request at a time. Destroying it cancels it, which the server sees as a closed connection.
class Call {
 public:
  Call(Loop& loop, Listener& listener) : loop_(loop), listener_(listener) {}
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call() { cancel(); }

  void start(std::shared_ptr<Origin> origin, const Outgoing& request);
  void cancel();
  bool active() const { return connection_ != nullptr; }

  // For back-pressure. What was already read still arrives.
  void pause();
  void resume();

 private:
  friend class Origin::Connection;
  void send_on(std::shared_ptr<Origin::Connection> connection);

  Loop& loop_;
  Listener& listener_;
  std::shared_ptr<Origin> origin_;
  std::shared_ptr<Origin::Connection> connection_;
  std::string head_;
  std::string_view body_;
};

}  // namespace tokenyard::http
