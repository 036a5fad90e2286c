#pragma once

#include <functional>
#include <string>

#include "gateway/config.h"

namespace tokenyard::gateway {

struct Listening {
  std::string url;
  std::string admin_url;  // Empty if the admin API is off.
  std::vector<std::string> backends;
  std::string policy;
};

// Serves until SIGTERM or SIGINT, and then drains. SIGHUP reads the configuration again, on another
// thread. Call it before any thread that does not block those signals is started. Throws Error.
void serve(std::function<Config()> read_config,
           const std::function<void(const Listening&)>& on_listening);

}  // namespace tokenyard::gateway
