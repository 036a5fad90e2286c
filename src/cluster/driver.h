#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/units.h"

// What a gateway and the keeper of its replicas tell each other. They are on different threads, so
// each sends the whole of what it knows, as a value.

namespace tokenyard::cluster {

struct Member {
  std::string url;
  bool draining = false;

  bool operator==(const Member&) const = default;
};

// The demand at a gateway that no engine has seen.
struct Backlog {
  int held = 0;
  double lost_per_s = 0;  // Requests that were turned away, or gave up.

  bool operator==(const Backlog&) const = default;
};

struct FleetState {
  std::vector<Member> members;
  std::optional<int> target;  // Replicas asked for, less those that drain. Nothing until known.
  int draining = 0;
  bool current = false;          // Otherwise the above is the last that was heard.
  bool leading = false;          // This gateway is the one that acts.
  bool frozen = false;           // For all gateways.
  std::optional<Backlog> peers;  // Of the other gateways, where they can tell.

  // Rises when earlier decisions lose their ground, as when someone else resizes the fleet.
  uint64_t epoch = 0;

  uint64_t failures = 0;  // Calls that failed, and processes that ended by themselves.

  bool operator==(const FleetState&) const = default;
};

struct Usage {
  int in_flight = 0;
  bool usable = false;
  Nanos idle_ns = 0;  // When it was last seen with no request, if it still has none.
};

struct Orders {
  std::optional<int> replicas;
  uint64_t epoch = 0;   // Of the state that `replicas` was decided on.
  bool frozen = false;  // Drains are undone, and nothing else changes.
  Nanos drain_limit_ns = 600 * kSecond;
  std::map<std::string, Usage> usage;  // By URL.
  Backlog backlog;

  // Whether a replica that has had no new request since `quiet_ns` may stop.
  bool is_drained(const std::string& url, Nanos quiet_ns, Nanos now) const {
    const auto found = usage.find(url);
    return now >= quiet_ns && (found == usage.end() || found->second.idle_ns >= quiet_ns);
  }
  Usage usage_of(const std::string& url) const {
    const auto found = usage.find(url);
    return found == usage.end() ? Usage() : found->second;
  }
};

using Log = std::function<void(const std::string&)>;

// Lives on one loop, and calls its hooks from there.
class Driver {
 public:
  using Done = std::function<void(const std::optional<Error>&)>;

  struct Hooks {
    std::function<void(const FleetState&)> on_state;  // Also when it has not changed.
    Log log;
  };

  virtual ~Driver() = default;
  virtual void follow(Orders orders) = 0;
  virtual void stop(std::function<void()> done) = 0;  // Within a bounded time.

  // For a driver that several gateways share.
  virtual void freeze(bool /*frozen*/, const Done& done) { done(std::nullopt); }
};

}  // namespace tokenyard::cluster
