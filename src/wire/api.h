#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tokenyard::wire {

// The calls that carry a prompt: OpenAI's, and then Anthropic's.
enum class Api { kChat, kCompletions, kEmbeddings, kResponses, kMessages, kCountTokens };

std::optional<Api> api_at(std::string_view path);

struct ApiError {
  int status = 500;
  std::string_view code;  // For programs, such as "queue_full".
  std::string message;
};

// In the shapes that each API's clients raise as errors.
std::string error_body(Api api, const ApiError& error);
std::string error_event(Api api, const ApiError& error);

}  // namespace tokenyard::wire
