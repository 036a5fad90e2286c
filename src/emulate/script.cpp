#include "emulate/script.h"

#include <fmt/core.h>

#include "base/random.h"
#include "emulate/words.h"
#include "io/json.h"

namespace tokenyard::emulate {
namespace {

class TextScript : public Script {
 public:
  TextScript(const Question& question, uint64_t id, int64_t created_s)
      : question_(question),
        model_(json_string(question.model)),
        id_(id),
        created_s_(created_s),
        length_(question.orders.front().output_tokens) {}

 protected:
  std::string_view word(int32_t index) const { return word_for(mix(id_, index)); }
  std::string text() const {
    std::string all;
    for (int32_t i = 0; i < length_; ++i) all += word(i);
    return all;
  }

  const Question& question_;
  const std::string model_;  // As JSON.
  const uint64_t id_;
  const int64_t created_s_;
  const int32_t length_;
};

// Chat and plain completions.
class ChoiceScript : public TextScript {
 public:
  ChoiceScript(const Question& question, uint64_t id, int64_t created_s)
      : TextScript(question, id, created_s),
        chat_(question.api == wire::Api::kChat),
        chunk_("data: " + opening("chat.completion.chunk")) {}

  std::string whole(const Usage& usage) const override {
    const std::string content =
        chat_ ? fmt::format(R"("message":{{"role":"assistant","content":"{}"}})", text())
              : fmt::format(R"("text":"{}")", text());
    return fmt::format(R"({}{{"index":0,{},"logprobs":null,"finish_reason":{}}}],"usage":{}}})",
                       opening("chat.completion"), content, reason(), usage_json(usage));
  }

  void add_token(int32_t index, std::string& out) const override {
    if (chat_ && index == 0)
      add_chunk(R"("delta":{"role":"assistant","content":")", "", false, out);
    add_chunk(chat_ ? R"("delta":{"content":")" : R"("text":")", word(index), index + 1 == length_,
              out);
  }

  void add_ending(const Usage& usage, std::string& out) const override {
    if (question_.wants_usage)
      out += fmt::format("{}],\"usage\":{}}}\n\n", chunk_, usage_json(usage));
    out += "data: [DONE]\n\n";
  }

 private:
  std::string opening(std::string_view chat_object) const {
    return fmt::format(R"({{"id":"{}-{:016x}","object":"{}","created":{},"model":{},"choices":[)",
                       chat_ ? "chatcmpl" : "cmpl", id_, chat_ ? chat_object : "text_completion",
                       created_s_, model_);
  }

  std::string_view reason() const { return question_.limited ? R"("length")" : R"("stop")"; }

  void add_chunk(std::string_view key, std::string_view text, bool last, std::string& out) const {
    out.append(chunk_).append(R"({"index":0,)").append(key).append(text);
    out.append(chat_ ? "\"}" : "\"").append(R"(,"logprobs":null,"finish_reason":)");
    out.append(last ? reason() : "null").append("}]}\n\n");
  }

  std::string usage_json(const Usage& usage) const {
    return fmt::format(R"({{"prompt_tokens":{},"total_tokens":{},"completion_tokens":{},)"
                       R"("prompt_tokens_details":{{"cached_tokens":{}}}}})",
                       usage.prompt_tokens, usage.prompt_tokens + length_, length_,
                       usage.cached_tokens);
  }

  bool chat_;
  std::string chunk_;  // What every event starts with.
};

// `fields` each begin with a comma.
void add_typed_event(std::string_view type, std::string_view fields, std::string& out) {
  out += fmt::format("event: {0}\ndata: {{\"type\":\"{0}\"{1}}}\n\n", type, fields);
}

// Anthropic's.
class MessageScript : public TextScript {
 public:
  using TextScript::TextScript;

  std::string whole(const Usage& /*usage*/) const override {
    return message(fmt::format(R"({{"type":"text","text":"{}"}})", text()), reason(), length_);
  }

  void add_token(int32_t index, std::string& out) const override {
    if (index == 0) {
      add_typed_event("message_start", ",\"message\":" + message("", "null", 0), out);
      add_typed_event("content_block_start",
                      R"(,"index":0,"content_block":{"type":"text","text":""})", out);
    }
    add_typed_event(
        "content_block_delta",
        fmt::format(R"(,"index":0,"delta":{{"type":"text_delta","text":"{}"}})", word(index)), out);
  }

  void add_ending(const Usage& /*usage*/, std::string& out) const override {
    add_typed_event("content_block_stop", R"(,"index":0)", out);
    add_typed_event("message_delta",
                    fmt::format(R"(,"delta":{{"stop_reason":{},"stop_sequence":null}},)"
                                R"("usage":{{"output_tokens":{}}})",
                                reason(), length_),
                    out);
    add_typed_event("message_stop", "", out);
  }

 private:
  std::string_view reason() const {
    return question_.limited ? R"("max_tokens")" : R"("end_turn")";
  }

  std::string message(std::string_view content, std::string_view stop, int32_t tokens) const {
    return fmt::format(
        R"({{"id":"msg_{:016x}","type":"message","role":"assistant","model":{},"content":[{}],)"
        R"("stop_reason":{},"stop_sequence":null,)"
        R"("usage":{{"input_tokens":{},"output_tokens":{}}}}})",
        id_, model_, content, stop, question_.orders.front().input_tokens, tokens);
  }
};

// The Responses API's. An answer always counts as completed, which the clients' helpers wait for.
class ResponseScript : public TextScript {
 public:
  using TextScript::TextScript;

  std::string whole(const Usage& usage) const override {
    return response("completed", item("completed", part(text())),
                    fmt::format(R"({{"input_tokens":{},"output_tokens":{},"total_tokens":{},)"
                                R"("input_tokens_details":{{"cached_tokens":{}}},)"
                                R"("output_tokens_details":{{"reasoning_tokens":0}}}})",
                                usage.prompt_tokens, length_, usage.prompt_tokens + length_,
                                usage.cached_tokens));
  }

  void add_token(int32_t index, std::string& out) const override {
    if (index == 0) {
      const std::string begun = ",\"response\":" + response("in_progress", "", "null");
      add(0, "created", begun, out);
      add(1, "in_progress", begun, out);
      add(2, "output_item.added", R"(,"output_index":0,"item":)" + item("in_progress", ""), out);
      add(3, "content_part.added", place() + ",\"part\":" + part(""), out);
    }
    add(kOpeningEvents + index, "output_text.delta",
        fmt::format(R"({},"delta":"{}","logprobs":[])", place(), word(index)), out);
  }

  void add_ending(const Usage& usage, std::string& out) const override {
    const std::string all = text();
    const int32_t next = kOpeningEvents + length_;
    add(next, "output_text.done", fmt::format(R"({},"text":"{}","logprobs":[])", place(), all),
        out);
    add(next + 1, "content_part.done", place() + ",\"part\":" + part(all), out);
    add(next + 2, "output_item.done", R"(,"output_index":0,"item":)" + item("completed", part(all)),
        out);
    add(next + 3, "completed", ",\"response\":" + whole(usage), out);
  }

 private:
  static constexpr int kOpeningEvents = 4;

  static void add(int32_t number, std::string_view type, std::string_view fields,
                  std::string& out) {
    add_typed_event(fmt::format("response.{}", type),
                    fmt::format(",\"sequence_number\":{}{}", number, fields), out);
  }

  static std::string part(std::string_view text) {
    return fmt::format(R"({{"type":"output_text","text":"{}","annotations":[]}})", text);
  }

  std::string place() const {
    return fmt::format(R"(,"item_id":"msg_{:016x}","output_index":0,"content_index":0)", id_);
  }

  std::string item(std::string_view status, std::string_view content) const {
    return fmt::format(
        R"({{"id":"msg_{:016x}","type":"message","role":"assistant","status":"{}","content":[{}]}})",
        id_, status, content);
  }

  std::string response(std::string_view status, std::string_view output,
                       std::string_view usage) const {
    return fmt::format(
        R"({{"id":"resp_{:016x}","object":"response","created_at":{},"model":{},"status":"{}",)"
        R"("output":[{}],"parallel_tool_calls":true,"tool_choice":"auto","tools":[],"usage":{}}})",
        id_, created_s_, model_, status, output, usage);
  }
};

}  // namespace

std::unique_ptr<Script> Script::make(const Question& question, uint64_t id, int64_t created_s) {
  switch (question.api) {
    case wire::Api::kEmbeddings: return make_embeddings_script(question, id, created_s);
    case wire::Api::kMessages: return std::make_unique<MessageScript>(question, id, created_s);
    case wire::Api::kResponses: return std::make_unique<ResponseScript>(question, id, created_s);
    default: return std::make_unique<ChoiceScript>(question, id, created_s);
  }
}

std::string refusal_body(wire::Api api, const Refusal& refusal) {
  if (api == wire::Api::kMessages || api == wire::Api::kCountTokens)
    return wire::error_body(api, {refusal.status, "refused", refusal.message});
  return fmt::format(R"({{"error":{{"message":{},"type":"{}","param":null,"code":{}}}}})",
                     json_string(refusal.message),
                     refusal.status == 404 ? "NotFoundError" : "BadRequestError", refusal.status);
}

}  // namespace tokenyard::emulate
