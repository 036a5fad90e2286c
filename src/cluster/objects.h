#pragma once

#include <nlohmann/json_fwd.hpp>

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The parts of Kubernetes' objects that a driver needs. A field of the wrong type counts as absent.

namespace tokenyard::cluster {

inline constexpr const char* kDrainingKey = "tokenyard/draining";
inline constexpr const char* kEarlierCostKey = "tokenyard/earlier-deletion-cost";
inline constexpr const char* kCostKey = "controller.kubernetes.io/pod-deletion-cost";

using Keys = std::initializer_list<const char*>;

nlohmann::json parse_object(std::string_view text);  // Null if it is none.
const nlohmann::json& field_at(const nlohmann::json& object, Keys keys);
const nlohmann::json& list_at(const nlohmann::json& object, Keys keys);
std::string text_at(const nlohmann::json& object, Keys keys);
std::optional<int> count_at(const nlohmann::json& object, Keys keys);  // From 0 to a million.

struct Endpoint {
  std::string url;
  std::string pod;  // Empty if it is none's.
  bool ready = false;
  bool terminating = false;
  bool serving = false;
};

// Of an EndpointSlice. `port` is a name, a number, or empty for the only one or that named http.
// Throws Error if the slice has endpoints, but no such port.
std::vector<Endpoint> read_endpoints(const nlohmann::json& slice, std::string_view port);

struct Pod {
  std::string name;
  std::string uid;
  std::string owner;           // Its controller's uid.
  std::optional<int> ordinal;  // In a StatefulSet, as the leaders of a LeaderWorkerSet are.
  bool active = false;         // Neither terminating nor ended.
  int progress = 0;            // Scheduled, running, ready: a ReplicaSet removes the least first.
  int64_t cost = 0;
  bool draining = false;
  std::string own_cost;  // What the annotation said before any drain.

  bool ready() const { return progress % 2 == 1; }
};

Pod read_pod(const nlohmann::json& pod);

}  // namespace tokenyard::cluster
