#include "lab/chat.h"

#include <fmt/core.h>

#include <algorithm>
#include <thread>

#include "base/interrupt.h"
#include "base/random.h"
#include "base/text.h"
#include "io/json.h"
#include "lab/completion.h"

namespace tokenyard::lab {
namespace {

constexpr int kMostOutages = 5;
constexpr int kMostBadReplies = 3;
constexpr int64_t kLongestReply = 16'384;
constexpr int64_t kShortestReply = 128;
constexpr int64_t kSmallestContext = 512;
constexpr Nanos kFirstPause = 500 * kMillisecond;
constexpr Nanos kLongestPause = 120 * kSecond;
constexpr const char* kKeyHint = "put the key in TOKENYARD_LLM_KEY, or in OPENAI_API_KEY";

DownloadOptions options_for(const Endpoint& endpoint, Nanos timeout_ns) {
  return {.limit_bytes = size_t{16} << 20,
          .timeout = std::chrono::milliseconds(std::max<Nanos>(timeout_ns / kMillisecond, 1)),
          .bearer_token = endpoint.key};
}

}  // namespace

void reach(Endpoint& endpoint) {
  std::string& url = endpoint.url;
  if (url.find("://") == std::string::npos) url.insert(0, "http://");
  for (const std::string_view end : {"/", "/chat/completions"}) {
    if (url.ends_with(end)) url.resize(url.size() - end.size());
  }
  if (url.find('/', url.find("://") + 3) == std::string::npos) url += "/v1";

  const Download answer =
      download(url + "/models", options_for(endpoint, std::min(endpoint.timeout_ns, 30 * kSecond)));
  if (answer.status == 401)
    throw Error(printable(url) + " answered " + refusal_in(answer, endpoint.key), kKeyHint);
  if (!endpoint.model.empty()) return;
  if (answer.status != 200) {
    throw Error(printable(url) + "/models answered " + refusal_in(answer, endpoint.key),
                "wait until the server is ready, check --llm-url, or give --llm-model");
  }
  const std::vector<std::string> models = models_in(answer.body);
  if (models.size() != 1) {
    throw Error(fmt::format("{} lists {} models", printable(url), models.size()),
                "name one with --llm-model" +
                    (models.empty() ? "" : ": " + printable(clipped(join(models, ", "), 300))));
  }
  endpoint.model = models.front();
}

Chat::Chat(Endpoint endpoint, Journal& journal, int64_t context, Budget& budget)
    : endpoint_(std::move(endpoint)), journal_(journal), context_(context), budget_(budget) {}

std::optional<Json> Chat::ask(const std::string& role, Conversation& conversation,
                              const Json& schema) {
  const Call blank{context_, role, turns_[role]++, conversation.question()};
  const auto reply_room = [&] { return std::min(endpoint_.context_tokens / 4, kLongestReply); };
  conversation.trim_to(endpoint_.context_tokens - reply_room());
  std::vector<Call> earlier = journal_.calls(context_, role, blank.turn);
  std::erase_if(earlier, [&](const Call& call) { return call.prompt != blank.prompt; });
  for (const Call& call : earlier) {
    budget_.tokens -= call.prompt_tokens + call.completion_tokens;
    if (call.error.empty() && fault_of(call.reply, schema).empty()) return object_in(call.reply);
  }

  Conversation asked = conversation;  // With any corrections, which later turns need not carry.
  for (int outages = 0, bad_replies = 0;;) {
    asked.trim_to(endpoint_.context_tokens - reply_room());
    const int64_t reply_tokens = std::min(reply_room(), budget_.tokens - asked.tokens());
    if (reply_tokens < kShortestReply || budget_.time_left_ns() <= 0) return std::nullopt;
    Call call = blank;
    const int attempt = static_cast<int>(earlier.size()) + bad_replies;
    const auto answer = send(request(call, asked, schema, reply_tokens, attempt), call);
    const int status = answer ? answer->status : 0;
    if (answer && status == 200) read_completion(answer->body, schema, asked.tokens(), call);
    if (answer && status != 200) call.error = refusal_in(*answer, endpoint_.key);
    journal_.add(call);
    budget_.tokens -= call.prompt_tokens + call.completion_tokens;
    if (call.error.empty()) return object_in(call.reply);

    const auto fail = [&](const char* hint) {
      throw Error(fmt::format("the model gave the {} no usable reply: {}", role, call.error), hint);
    };
    if (status == 200) {
      if (++bad_replies == kMostBadReplies) fail("try a larger model, or a larger --llm-context");
      asked.add(clipped(call.reply, 1000), "That cannot be used: " + call.error + ". Reply again.");
    } else if (status == 0 || status == 408 || status == 429 || status >= 500) {
      if (++outages == kMostOutages) fail("check the server and --llm-timeout, then run again");
      const int64_t asked_s = std::min(answer ? answer->retry_after_s : 0, int64_t{3600});
      pause(asked_s > 0 ? asked_s * kSecond : kFirstPause << (outages - 1));
    } else if (status == 401 || status == 403) {
      fail(kKeyHint);
    } else if (status == 404 || !adapt(lower(call.error))) {
      fail("check --llm-url and --llm-model");
    }
  }
}

Json Chat::request(const Call& call, const Conversation& conversation, const Json& schema,
                   int64_t reply_tokens, int attempt) const {
  Json body = {
      {"model", endpoint_.model}, {"messages", conversation.json()}, {limit_name_, reply_tokens}};
  // Researchers that start from one prompt must still differ.
  if (sends_seed_) body["seed"] = mix(mix(endpoint_.seed, context_), mix(call.turn, attempt)) >> 33;
  if (format_ == Format::kSchema) {
    body["response_format"] = {
        {"type", "json_schema"},
        {"json_schema", {{"name", call.role}, {"strict", true}, {"schema", schema}}}};
    return body;
  }
  if (format_ == Format::kObject) body["response_format"] = {{"type", "json_object"}};
  body["messages"].back()["content"] =
      conversation.question() + "\nReply with one JSON object of this schema: " + compact(schema);
  return body;
}

std::optional<Download> Chat::send(const Json& request, Call& call) const {
  DownloadOptions options =
      options_for(endpoint_, std::min(endpoint_.timeout_ns, budget_.time_left_ns()));
  options.method = "POST";
  options.body = compact(request);
  const auto began = Budget::Clock::now();
  std::optional<Download> answer;
  try {
    answer = download(endpoint_.url + "/chat/completions", options);
  } catch (const Error& error) {
    call.error = error.what();
  }
  call.seconds = std::chrono::duration<double>(Budget::Clock::now() - began).count();
  return answer;
}

// Servers word their refusals differently, but each names what it refuses. Every step here can be
// taken only a few times.
bool Chat::adapt(const std::string& refusal) {
  const auto says = [&](const char* word) { return refusal.find(word) != std::string::npos; };
  if ((says("context") || says("too long")) && endpoint_.context_tokens > kSmallestContext) {
    endpoint_.context_tokens = std::max(endpoint_.context_tokens / 2, kSmallestContext);
  } else if (says("max_completion_tokens") && std::string_view(limit_name_) == "max_tokens") {
    limit_name_ = "max_completion_tokens";
  } else if (says("seed") && sends_seed_) {
    sends_seed_ = false;
  } else if (format_ != Format::kPlain) {
    format_ = format_ == Format::kSchema ? Format::kObject : Format::kPlain;
  } else {
    return false;
  }
  return true;
}

void Chat::pause(Nanos wanted_ns) const {
  const Nanos wait_ns = std::min({wanted_ns, kLongestPause, budget_.time_left_ns()});
  for (Nanos waited_ns = 0; waited_ns < wait_ns; waited_ns += 20 * kMillisecond) {
    check_interrupt();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

}  // namespace tokenyard::lab
