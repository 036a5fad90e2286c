#pragma once

#include <string>

#include "gateway/exchange.h"

// What a gateway says of itself.

namespace tokenyard::gateway {

std::string metrics_text(const Services& services, const http::Server& server);  // For Prometheus.
std::string status_json(const Services& services);
std::string scale_json(const Autoscaler& autoscaler);

// Every model and adapter that a back end lists, once: their entries by id.
std::map<std::string_view, std::string_view> listed_models(const Dispatcher& dispatcher);

}  // namespace tokenyard::gateway
