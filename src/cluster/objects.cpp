#include "cluster/objects.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "http/url.h"
#include "io/json.h"

namespace tokenyard::cluster {
namespace {

using nlohmann::json;

constexpr int kLargestCount = 1'000'000;

bool flag_at(const json& object, Keys keys, bool otherwise) {
  const json& value = field_at(object, keys);
  return value.is_boolean() ? value.get<bool>() : otherwise;
}

const json& find_port(const json& slice, std::string_view wanted) {
  const json& ports = list_at(slice, {"ports"});
  if (wanted.empty() && ports.size() == 1) return ports.front();
  std::vector<std::string> names;
  for (const json& port : ports) {
    const std::string number = std::to_string(count_at(port, {"port"}).value_or(0));
    const std::string name = text_at(port, {"name"});
    if (name == (wanted.empty() ? "http" : wanted) || number == wanted) return port;
    names.push_back(name.empty() ? number : printable(name));
  }
  throw Error(fmt::format("the service has no port {}", quote(wanted.empty() ? "http" : wanted)),
              "give --kube-service NAME:PORT, with one of: " + join(names, ", "));
}

}  // namespace

json parse_object(std::string_view text) {
  try {
    json value = parse_json(text, "the answer");
    return value.is_object() ? std::move(value) : json();
  } catch (const Error&) {
    return nullptr;
  }
}

const json& field_at(const json& object, Keys keys) {
  static const json absent;
  const json* value = &object;
  for (const char* key : keys) {
    const auto found = value->find(key);
    if (found == value->end()) return absent;
    value = &*found;
  }
  return *value;
}

const json& list_at(const json& object, Keys keys) {
  static const json empty = json::array();
  const json& value = field_at(object, keys);
  return value.is_array() ? value : empty;
}

std::string text_at(const json& object, Keys keys) {
  const json& value = field_at(object, keys);
  return value.is_string() ? value.get<std::string>() : "";
}

std::optional<int> count_at(const json& object, Keys keys) {
  const json& value = field_at(object, keys);
  if (!value.is_number_unsigned() || value.get<uint64_t>() > kLargestCount) return std::nullopt;
  return value.get<int>();
}

std::vector<Endpoint> read_endpoints(const json& slice, std::string_view port) {
  std::vector<Endpoint> endpoints;
  for (const json& entry : list_at(slice, {"endpoints"})) {
    // Addresses after the first have no defined meaning.
    const json& addresses = list_at(entry, {"addresses"});
    const std::string host = addresses.empty() ? "" : text_at(addresses.front(), {});
    const json& chosen = find_port(slice, port);
    const http::Url url{text_at(chosen, {"appProtocol"}) == "https", host,
                        count_at(chosen, {"port"}).value_or(0)};
    const bool ready = flag_at(entry, {"conditions", "ready"}, true);
    const bool of_pod = text_at(entry, {"targetRef", "kind"}) == "Pod";
    endpoints.push_back({http::parse_api_url(url.text()).text(),
                         of_pod ? text_at(entry, {"targetRef", "name"}) : "", ready,
                         flag_at(entry, {"conditions", "terminating"}, false),
                         flag_at(entry, {"conditions", "serving"}, ready)});
  }
  return endpoints;
}

Pod read_pod(const json& pod) {
  const json& metadata = field_at(pod, {"metadata"});
  Pod read{text_at(metadata, {"name"}), text_at(metadata, {"uid"})};
  for (const json& owner : list_at(metadata, {"ownerReferences"})) {
    if (!flag_at(owner, {"controller"}, false)) continue;
    read.owner = text_at(owner, {"uid"});
    const auto number = parse_integer(read.name.substr(read.name.rfind('-') + 1));
    if (text_at(owner, {"kind"}) == "StatefulSet" && number && *number <= kLargestCount)
      read.ordinal = static_cast<int>(*number);
  }

  const std::string phase = text_at(pod, {"status", "phase"});
  read.active =
      text_at(metadata, {"deletionTimestamp"}).empty() && phase != "Succeeded" && phase != "Failed";
  const bool scheduled = !text_at(pod, {"spec", "nodeName"}).empty();
  const bool ready = std::ranges::any_of(list_at(pod, {"status", "conditions"}), [](auto& entry) {
    return text_at(entry, {"type"}) == "Ready" && text_at(entry, {"status"}) == "True";
  });
  read.progress = 8 * scheduled + 4 * (phase == "Running") + 2 * (phase == "Unknown") + ready;

  const json& notes = field_at(metadata, {"annotations"});
  read.cost = std::clamp<int64_t>(parse_integer(text_at(notes, {kCostKey})).value_or(0), INT32_MIN,
                                  INT32_MAX);
  read.draining = notes.contains(kDrainingKey);
  read.own_cost = text_at(notes, {read.draining ? kEarlierCostKey : kCostKey});
  return read;
}

}  // namespace tokenyard::cluster
