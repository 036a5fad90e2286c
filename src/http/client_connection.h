#pragma once

#include "http/channel.h"
#include "http/client.h"
#include "http/parser.h"

namespace tokenyard::http {

// A connection to a server, owned by the Call that uses it, or by its Origin between calls.
class Origin::Connection : public std::enable_shared_from_this<Connection>, Channel::Owner {
 public:
  explicit Connection(Origin& origin);

  void begin(Call& call);
  void connect(std::vector<Address> addresses, const std::string& failure = {});
  void close();
  Channel& channel() { return channel_; }

 private:
  void try_next_address();
  void on_open() override;
  size_t on_data(std::string_view bytes) override;
  void on_closed(std::string_view failure) override;
  void on_timer();
  void complete(bool reusable);
  void fail(const Failure& failure);

  Origin& origin_;  // Not to be used after close().
  Loop& loop_;
  Channel channel_;
  Parser parser_;
  Timer timer_;
  Call* call_ = nullptr;
  std::optional<std::list<std::shared_ptr<Connection>>::iterator> idle_place_;
  std::vector<Address> untried_;  // The one being tried comes first.
  Failure connect_failure_{Failure::Kind::kUnreachable};
  Nanos sent_ns_ = 0;
  bool opened_ = false;
  bool reused_ = false;
  bool answered_ = false;
};

}  // namespace tokenyard::http
