#include "wire/api.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "io/json.h"

namespace tokenyard::wire {
namespace {

bool is_anthropic(Api api) { return api == Api::kMessages || api == Api::kCountTokens; }

// Anthropic's names. OpenAI's clients go by the status alone.
std::string_view error_type(int status) {
  switch (status) {
    case 401: return "authentication_error";
    case 403: return "permission_error";
    case 404: return "not_found_error";
    case 413: return "request_too_large";
    case 429: return "rate_limit_error";
    default: return status < 500 ? "invalid_request_error" : "api_error";
  }
}

std::string error_object(const ApiError& error) {
  return fmt::format(R"({{"message":{},"type":"{}","param":null,"code":"{}"}})",
                     json_string(error.message), error_type(error.status), error.code);
}

}  // namespace

std::optional<Api> api_at(std::string_view path) {
  if (path == "/v1/chat/completions") return Api::kChat;
  if (path == "/v1/completions") return Api::kCompletions;
  if (path == "/v1/embeddings") return Api::kEmbeddings;
  if (path == "/v1/responses" || path == "/v1/responses/compact") return Api::kResponses;
  if (path == "/v1/messages") return Api::kMessages;
  if (path == "/v1/messages/count_tokens" || path == "/v1/responses/input_tokens")
    return Api::kCountTokens;
  return std::nullopt;
}

std::string error_body(Api api, const ApiError& error) {
  return fmt::format(R"({{{}"error":{}}})", is_anthropic(api) ? R"("type":"error",)" : "",
                     error_object(error));
}

std::string error_event(Api api, const ApiError& error) {
  if (is_anthropic(api)) return fmt::format("event: error\ndata: {}\n\n", error_body(api, error));
  if (api != Api::kResponses) return fmt::format("data: {}\n\n", error_body(api, error));
  // The event that the API defines, and the key that makes OpenAI's client raise.
  return fmt::format(
      "event: error\ndata: {{\"type\":\"error\",\"code\":\"{}\",\"message\":{},\"param\":null,"
      "\"error\":{}}}\n\n",
      error.code, json_string(error.message), error_object(error));
}

}  // namespace tokenyard::wire
