#pragma once

#include <string>
#include <string_view>

#include "http/server.h"
#include "wire/api.h"

// Which headers cross the gateway, and which it adds.

namespace tokenyard::gateway {

inline constexpr std::string_view kJsonType = "application/json";

// The key in "Authorization: Bearer", or in Anthropic's "x-api-key".
std::string_view credential(const http::Head& request);

// For the back end. Who a client says it is goes along only if `with_credentials`.
std::string request_headers(const http::Reply& reply, std::string_view request_id,
                            bool with_credentials);

// For the client. Retry-After is added to a 429 or 503 that lacks it.
std::string response_headers(const http::Head& response, std::string_view request_id);

// Answers with an error of the gateway's own.
void send_error(http::Reply& reply, wire::Api api, const wire::ApiError& error,
                std::string_view request_id);

}  // namespace tokenyard::gateway
