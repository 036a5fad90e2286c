#pragma once

#include "cluster/kube_api.h"

namespace tokenyard::cluster {

// A Lease that picks the gateway that acts. Its annotations carry what all of them must share: the
// freeze switch, and the requests that each holds. No time that another wrote is believed; a lease
// has run out when it has stood unchanged for its duration, on our own monotonic clock.
class Lease {
 public:
  Lease(KubeApi& api, std::function<void()> on_change);

  // Ends well before another may take over, whether or not the server can be asked.
  bool held() const { return api_.loop.now() < held_until_ns_; }
  bool frozen() const { return frozen_; }
  Backlog peers() const;

  void share(const Backlog& backlog);
  void freeze(bool frozen, const Driver::Done& done);
  void release(const std::function<void()>& done);

 private:
  // A text, and since when we have seen it.
  struct Seen {
    std::string text;
    Nanos since_ns = 0;
  };

  void read();
  void observe(const nlohmann::json& lease);
  void write(const nlohmann::json& lease);
  nlohmann::json note_changes(bool leading);
  bool is_stale(const Seen& seen, Nanos limit_ns) const;
  void finish_round(bool conflict);

  KubeApi& api_;
  std::function<void()> on_change_;
  std::string path_;
  std::string identity_;
  std::string note_key_;
  Nanos held_until_ns_ = 0;
  Seen record_;
  std::map<std::string, Seen> notes_;  // By key; ours too.
  Backlog backlog_;
  uint64_t rounds_ = 0;
  bool frozen_ = false;
  bool retried_ = false;
  KubeCall call_;
  KubeCall freeze_call_;
  http::Timer timer_;
};

}  // namespace tokenyard::cluster
