#pragma once

#include <list>

#include "cluster/child.h"
#include "cluster/driver.h"
#include "http/loop.h"

namespace tokenyard::cluster {

struct LocalConfig {
  std::vector<std::string> command;  // With {port}, and perhaps {gpus}. The program is a path.
  std::vector<std::string> gpus;     // One entry for each replica, such as "0,1"; or none.

  bool operator==(const LocalConfig&) const = default;
};

// Keeps replicas as processes of this machine.
class LocalDriver : public Driver {
 public:
  LocalDriver(http::Loop& loop, LocalConfig config, int replicas, Hooks hooks);

  void follow(Orders orders) override;
  void stop(std::function<void()> done) override;

 private:
  struct Replica {
    std::optional<Child> process;
    std::string url;
    std::string gpus;
    Nanos start_ns = 0;  // When it started, or may.
    int crashes = 0;     // In a row.
    Nanos draining_ns = kNever;
    Nanos stopping_ns = kNever;

    bool counts() const { return draining_ns == kNever; }
  };

  void reconcile();
  void resize(int wanted);
  bool tend(Replica& replica);  // False once it is gone for good.
  void start(Replica& replica);
  void back_off(Replica& replica, std::string_view cause);
  int count() const;

  http::Loop& loop_;
  LocalConfig config_;
  Hooks hooks_;
  Orders orders_;
  std::list<Replica> replicas_;
  uint64_t failures_ = 0;
  std::function<void()> on_stopped_;
  http::Timer timer_;
};

}  // namespace tokenyard::cluster
