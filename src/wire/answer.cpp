#include "wire/answer.h"

#include <simdjson.h>

#include <algorithm>

#include "base/text.h"
#include "workload/request.h"

namespace tokenyard::wire {
namespace {

using Element = simdjson::dom::element;
using Object = simdjson::dom::object;

constexpr size_t kBodyEndBytes = 8 << 10;
constexpr size_t kLongestId = 256;
constexpr size_t kLongestMessage = 500;

std::string_view text_of(simdjson::simdjson_result<Element> value) {
  std::string_view text;
  return value.get(text) ? std::string_view() : text;
}

std::optional<int32_t> token_count(Element value) {
  int64_t count = 0;
  if (value.get(count) || count < 0 || count > kMaxRequestTokens) return std::nullopt;
  return count;
}

void read_usage(simdjson::simdjson_result<Element> value, Answer& answer) {
  Object usage;
  if (value.get(usage)) return;
  std::optional<int32_t> prompt;
  for (const auto [key, field] : usage) {
    const std::optional<int32_t> count = token_count(field);
    if (!count) continue;
    // Anthropic counts cached tokens apart.
    if (key == "prompt_tokens" || key == "input_tokens" || key == "cache_read_input_tokens" ||
        key == "cache_creation_input_tokens") {
      prompt = std::min(prompt.value_or(0) + *count, kMaxRequestTokens);
    }
    if (key == "completion_tokens" || key == "output_tokens") answer.output_tokens = count;
  }
  if (prompt > 0) answer.prompt_tokens = prompt;
}

void read_error(Element error, Answer& answer) {
  int64_t code = 0;
  const bool has_status = !error["code"].get(code) && code >= 400 && code < 600;
  const std::string_view type = text_of(error["type"]);
  answer.error_status = has_status                        ? static_cast<int>(code)
                        : type == "invalid_request_error" ? 400
                        : type == "overloaded_error"      ? 503
                                                          : 500;
  const std::string_view message =
      error.is_string() ? text_of(Element(error)) : text_of(error["message"]);
  answer.error_message = message.substr(0, kLongestMessage);
}

// The first delta of a chat only names the role.
bool carries_output(Element delta) {
  Object fields;
  if (delta.get(fields)) return false;
  for (const auto [key, value] : fields) {
    simdjson::dom::array list;
    if (key == "role") continue;
    if (value.is_object() || !text_of(Element(value)).empty() ||
        (!value.get(list) && list.size() > 0))
      return true;
  }
  return false;
}

void read_choices(Element value, Answer& answer) {
  simdjson::dom::array choices;
  if (value.get(choices)) return;
  for (const Element choice : choices) {
    Object fields;
    if (choice.get(fields)) continue;
    for (const auto [key, field] : fields) {
      if (key == "finish_reason") answer.finished |= field.is_string();
      if (key == "delta" ? carries_output(field)
                         : key == "text" && !text_of(Element(field)).empty())
        ++answer.token_events;
    }
  }
}

// Anthropic's events, and those of the Responses API.
void read_typed(std::string_view type, Element event, Answer& answer) {
  if (type == "content_block_delta" || type.ends_with(".delta")) {
    ++answer.token_events;
  } else if (type == "message_start") {
    read_usage(event["message"]["usage"], answer);
    answer.output_tokens.reset();
  } else if (type == "error") {
    if (!answer.error_status) read_error(event, answer);
  } else if (type == "message_stop") {
    answer.finished = answer.ended = true;
  } else if (Element response; !event["response"].get(response)) {
    answer.response_id = text_of(response["id"]).substr(0, kLongestId);
    read_usage(response["usage"], answer);
    if (type == "response.failed") {
      Element error;
      read_error(response["error"].get(error) ? response : error, answer);
    }
    answer.finished = answer.ended =
        type == "response.completed" || type == "response.incomplete" || type == "response.failed";
  }
}

// What follows `"key":`, at the key's last place in the text.
std::string_view after_last_key(std::string_view text, std::string_view quoted_key) {
  const size_t at = text.rfind(quoted_key);
  if (at == std::string_view::npos) return {};
  const std::string_view rest = trim(text.substr(at + quoted_key.size()));
  return rest.starts_with(':') ? trim(rest.substr(1)) : std::string_view();
}

// Usage holds no string that could have a brace.
std::string_view leading_object(std::string_view text) {
  int depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    depth += (text[i] == '{') - (text[i] == '}');
    if (depth <= 0) return text.substr(0, i + 1);
  }
  return {};
}

std::string_view find_response_id(std::string_view text) {
  constexpr std::string_view kKey = "\"id\"";
  for (size_t at = 0; (at = text.find(kKey, at)) != std::string_view::npos; ++at) {
    const size_t value = text.find_first_not_of(": \t\r\n", at + kKey.size());
    if (value == std::string_view::npos || !text.substr(value).starts_with("\"resp")) continue;
    const std::string_view id = text.substr(value + 1, kLongestId);
    return id.substr(0, id.find('"'));
  }
  return {};
}

}  // namespace

void BodyEnds::add(std::string_view bytes) {
  text_ += bytes;
  if (text_.size() > 2 * kBodyEndBytes)
    text_.erase(kBodyEndBytes, text_.size() - 2 * kBodyEndBytes);
}

struct AnswerReader::State {
  // The event's data lines, joined. Returns whether it is marked as an error.
  bool gather(std::string_view event) {
    data.clear();
    bool error = false;
    for (size_t feed = event.find('\n'); !event.empty();) {
      const size_t end = std::min({event.substr(0, feed).find('\r'), feed, event.size()});
      const std::string_view line = event.substr(0, end);
      // Older llama.cpp sends "error:" in place of "data:".
      if (line.starts_with("data:") || line.starts_with("error:")) {
        data.append(line.substr(line.find(':') + 1)).push_back('\n');
        error |= line.starts_with('e');
      } else if (line.starts_with("event:")) {
        error |= trim(line.substr(6)) == "error";
      }
      event.remove_prefix(std::min(end + 1, event.size()));
      if (feed != std::string_view::npos) feed = end == feed ? event.find('\n') : feed - end - 1;
    }
    return error;
  }

  simdjson::simdjson_result<Element> parse() {
    data.reserve(data.size() + simdjson::SIMDJSON_PADDING);
    return parser.parse(data.data(), data.size(), false);
  }

  simdjson::dom::parser parser;
  std::string data;
};

AnswerReader::AnswerReader() : state_(std::make_unique<State>()) {}
AnswerReader::~AnswerReader() = default;

bool AnswerReader::read_event(std::string_view event, Answer& answer) {
  const bool marked_error = state_->gather(event);
  const std::string_view data = trim(state_->data);
  if (data == "[DONE]") return answer.ended = true;
  if (data.empty() && !marked_error) return false;
  Element root;
  Object fields;
  if (state_->parse().get(root) || root.get(fields)) {
    // Python writes -Infinity for a log-probability, and such an event still has its token.
    if (marked_error) answer.error_status = 500;
    answer.token_events += !marked_error;
    return true;
  }
  std::string_view type;
  for (const auto [key, value] : fields) {
    if (key == "choices") read_choices(value, answer);
    if (key == "usage") read_usage(Element(value), answer);
    if (key == "error" && !value.is_null()) read_error(value, answer);
    if (key == "type") type = text_of(Element(value));
    if (key == "object" && text_of(Element(value)) == "error") read_error(root, answer);
  }
  if (!type.empty()) read_typed(type, root, answer);
  if (marked_error && !answer.error_status) read_error(root, answer);
  return type != "ping";
}

void AnswerReader::read_body(const BodyEnds& body, Answer& answer) {
  answer.response_id = find_response_id(body.text());
  state_->data = leading_object(after_last_key(body.text(), "\"usage\""));
  read_usage(state_->parse(), answer);
}

}  // namespace tokenyard::wire
