#include "lab/completion.h"

#include <boost/algorithm/string/replace.hpp>
#include <fmt/core.h>

#include "base/text.h"
#include "io/json.h"
#include "lab/conversation.h"

namespace tokenyard::lab {
namespace {

Json json_or_null(std::string_view text) try {
  return parse_json(text, "the answer");
} catch (const Error&) {
  return {};
}

Json member(const Json& json, const char* pointer) {
  const Json::json_pointer path(pointer);
  return json.contains(path) ? json[path] : Json();
}

}  // namespace

std::vector<std::string> models_in(std::string_view body) {
  std::vector<std::string> models;
  for (const Json& model : member(json_or_null(body), "/data")) {
    if (const Json id = member(model, "/id"); id.is_string()) models.push_back(id);
  }
  return models;
}

std::string refusal_in(const Download& answer, const std::string& key) {
  const Json message = member(json_or_null(answer.body), "/error/message");
  std::string text = message.is_string() ? message.get<std::string>() : answer.body;
  boost::replace_all(text, key, "***");
  return fmt::format("status {}: {}", answer.status, printable(clipped(text, 400)));
}

Json object_in(std::string_view reply) {
  if (Json whole = json_or_null(reply); whole.is_object()) return whole;
  constexpr std::string_view kThought = "</think>";
  if (const size_t end = reply.rfind(kThought); end != std::string_view::npos)
    reply.remove_prefix(end + kThought.size());
  const size_t open = reply.find('{');
  const size_t close = reply.rfind('}');
  return open < close && close != std::string_view::npos
             ? json_or_null(reply.substr(open, close - open + 1))
             : Json();
}

std::string fault_of(const std::string& reply, const Json& schema) {
  const Json object = object_in(reply);
  if (!object.is_object()) return "the reply is not one JSON object";
  return misfit(object, schema, "reply").value_or("");
}

void read_completion(const std::string& body, const Json& schema, int64_t prompt_tokens,
                     Call& call) {
  const Json answer = json_or_null(body);
  const Json content = member(answer, "/choices/0/message/content");
  call.reply = content.is_string() ? content.get<std::string>() : "";
  const auto count = [&](const char* pointer, int64_t estimate) {
    const Json given = member(answer, pointer);
    return given.is_number() && given >= 1 && given < INT32_MAX ? given.get<int64_t>() : estimate;
  };
  call.prompt_tokens = count("/usage/prompt_tokens", prompt_tokens);
  call.completion_tokens = count("/usage/completion_tokens", estimate_tokens(call.reply));
  call.error = fault_of(call.reply, schema);
  if (!call.error.empty() && member(answer, "/choices/0/finish_reason") == "length")
    call.error = "the reply was too long, and was cut off";
}

}  // namespace tokenyard::lab
