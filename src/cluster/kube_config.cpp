#include "cluster/kube_config.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"

namespace tokenyard::cluster {

std::string checked_name(std::string_view name) {
  constexpr size_t kLongestName = 253;
  const auto plain = [](char c) { return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9'); };
  if (!name.empty() && name.size() <= kLongestName && plain(name.front()) && plain(name.back()) &&
      std::ranges::all_of(name, [&](char c) { return plain(c) || c == '-' || c == '.'; })) {
    return std::string(name);
  }
  throw Error(quote(name) + " is not a name in Kubernetes",
              "use lower-case letters and digits, with - or . between them");
}

Scalable parse_scalable(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, '/');
  if (parts.size() == 4) {
    return {checked_name(parts[0]) + "/" + checked_name(parts[1]), checked_name(parts[2]),
            checked_name(parts[3])};
  }
  // The last of each is its short name.
  const Scalable known[] = {{"apps/v1", "deployments", "deploy"},
                            {"apps/v1", "statefulsets", "sts"},
                            {"leaderworkerset.x-k8s.io/v1", "leaderworkersets", "lws"}};
  const std::string kind = parts.size() == 2 ? lower(parts[0].substr(0, parts[0].find('.'))) : "";
  for (const Scalable& entry : known) {
    if (kind == entry.name || kind == entry.resource || kind + "s" == entry.resource)
      return {entry.api, entry.resource, checked_name(parts[1])};
  }
  throw Error(quote(text) + " is not a workload",
              "write deployment/NAME, statefulset/NAME, leaderworkerset/NAME or "
              "GROUP/VERSION/RESOURCE/NAME");
}

std::string KubeConfig::path(std::string_view api, std::string_view resource) const {
  return fmt::format("/{}/{}/namespaces/{}/{}", api == "v1" ? "api" : "apis", api, space, resource);
}

}  // namespace tokenyard::cluster
