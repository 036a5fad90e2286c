#pragma once

#include <nlohmann/json.hpp>

#include <string>

namespace tokenyard {

// What a gateway answers to GET /admin/status.
struct GatewayStatus {
  std::string url;
  nlohmann::ordered_json json;
};

std::string to_text(const GatewayStatus& status);
std::string to_json(const GatewayStatus& status);

}  // namespace tokenyard
