#pragma once

#include <string>
#include <string_view>

#include "base/units.h"
#include "http/url.h"

namespace tokenyard::cluster {

// Anything with a scale subresource.
struct Scalable {
  std::string api;  // "apps/v1"
  std::string resource;
  std::string name;

  bool operator==(const Scalable&) const = default;
};

// Reads "KIND/NAME" or "GROUP/VERSION/RESOURCE/NAME". Throws Error.
Scalable parse_scalable(std::string_view text);

// Throws Error unless it could name an object, and so is safe in a path.
std::string checked_name(std::string_view name);

struct KubeConfig {
  http::Url server;
  std::string token_file;  // Empty for none.
  std::string ca_file;     // Empty for the system's authorities.
  std::string space;       // The namespace.

  std::string service;
  std::string port;   // Its name, or its number on the pods; may be empty if there is only one.
  Scalable workload;  // Without a name if back ends are only discovered.
  std::string lease;  // Empty unless this gateway may act.
  Nanos lease_ns = 15 * kSecond;

  // The proportions of Kubernetes' own controllers, whose leases last 15 s.
  Nanos round_ns() const { return lease_ns * 2 / 15; }
  Nanos renew_limit_ns() const { return lease_ns * 2 / 3; }

  std::string path(std::string_view api, std::string_view resource) const;

  bool operator==(const KubeConfig&) const = default;
};

}  // namespace tokenyard::cluster
