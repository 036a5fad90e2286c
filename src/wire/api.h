#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tokenyard::wire {

// The calls that carry a prompt: OpenAI's, and then Anthropic's.
enum class Api { kChat, kCompletions, kEmbeddings, kResponses, kMessages, kCountTokens };

std::optional<Api> api_at(std::string_view path);

constexpr bool generates(Api api) { return api != Api::kEmbeddings && api != Api::kCountTokens; }

struct ApiError {
  int status = 500;
  std::string_view code;  // For programs, such as "queue_full".
  std::string message;
};

// In the shapes that each API's clients raise as errors.
std::string error_body(Api api, const ApiError& error);
std::string error_event(Api api, const ApiError& error);

// `text` as a JSON string. Bytes that are not UTF-8 become U+FFFD.
std::string json_string(std::string_view text);

}  // namespace tokenyard::wire
