#include "emulate/question.h"

#include <fmt/core.h>
#include <simdjson.h>

#include <algorithm>

#include "wire/request.h"

namespace tokenyard::emulate {
namespace {

using wire::Api;
using Value = simdjson::dom::element;

constexpr int kDefaultCompletionTokens = 16;  // As OpenAI's and vLLM's.
constexpr int kDefaultAnswerTokens = 128;
constexpr int kDefaultDimensions = 256;
constexpr size_t kMaxEmbeddedNumbers = 1 << 20;
constexpr size_t kMaxEmbeddedInputs = 2048;
constexpr size_t kKeptParserBytes = 1 << 20;

[[noreturn]] void refuse(std::string message) { throw Refusal{400, std::move(message)}; }

std::optional<Value> member(Value object, std::string_view name) {
  Value value;
  if (object[name].get(value) || value.is_null()) return std::nullopt;
  return value;
}

std::optional<int32_t> whole_member(Value object, std::string_view name, int32_t least) {
  const std::optional<Value> value = member(object, name);
  if (!value) return std::nullopt;
  double number = 0;
  if (value->get(number) || number != std::floor(number) || number > INT32_MAX)
    refuse(fmt::format("{} must be a 32-bit integer.", name));
  if (number < least) refuse(fmt::format("{} must be at least {}, got {}.", name, least, number));
  return static_cast<int32_t>(number);
}

Value prompt_of(Api api, Value body) {
  const bool turns = api == Api::kChat || api == Api::kMessages || api == Api::kCountTokens;
  const char* name = turns ? "messages" : api == Api::kCompletions ? "prompt" : "input";
  const std::optional<Value> prompt = member(body, name);
  if (!prompt) refuse(fmt::format("Field required: {}.", name));
  if (!prompt->is_array() && (turns || !prompt->is_string()))
    refuse(fmt::format("{} must be a list{}.", name, turns ? "" : " or a string"));
  return *prompt;
}

// A prompt is text or a list of token ids, and any other list holds several.
std::vector<Value> prompts_in(Value value) {
  simdjson::dom::array list;
  if (value.get(list) || list.size() == 0 || list.at(0).is_number()) return {value};
  if (list.size() > kMaxEmbeddedInputs)
    refuse(fmt::format("A request may hold at most {} inputs.", kMaxEmbeddedInputs));
  std::vector<Value> prompts;
  for (const Value prompt : list) prompts.push_back(prompt);
  return prompts;
}

void read_inputs(Value body, Value input, int32_t priority, Question& question) {
  for (const Value prompt : prompts_in(input)) {
    std::string_view text;
    simdjson::dom::array ids;
    if (prompt.get(text) && prompt.get(ids)) refuse("Each input must be text or token ids.");
    const int64_t tokens =
        prompt.is_string() ? ceil_div(std::ssize(text), wire::kBytesPerToken) : ids.size();
    question.orders.push_back({static_cast<int32_t>(tokens), 0, priority});
    question.input_hashes.push_back(hash_text(simdjson::minify(prompt)));
  }
  question.dimensions = whole_member(body, "dimensions", 1).value_or(kDefaultDimensions);
  if (question.dimensions * question.orders.size() > kMaxEmbeddedNumbers)
    refuse(fmt::format("Inputs times dimensions may be at most {}.", kMaxEmbeddedNumbers));
  std::string_view format;
  question.base64 = !body["encoding_format"].get(format) && format == "base64";
  question.stream = false;
}

std::optional<int32_t> output_limit(Value body) {
  for (const char* name : {"max_completion_tokens", "max_output_tokens", "max_tokens"}) {
    if (const auto limit = whole_member(body, name, 1)) return std::min(*limit, kMaxRequestTokens);
  }
  return std::nullopt;
}

}  // namespace

struct QuestionReader::Parsers {
  explicit Parsers(int block_tokens) : facts(block_tokens) {}

  wire::RequestReader facts;
  simdjson::dom::parser checks;  // The other passes over what routing does not need.
};

QuestionReader::QuestionReader(const Engine& engine, std::vector<std::string> models)
    : engine_(engine),
      models_(std::move(models)),
      parsers_(std::make_unique<Parsers>(engine.config().block_size)) {}

QuestionReader::~QuestionReader() = default;

Question QuestionReader::read(Api api, std::string& body) {
  std::optional<wire::RequestFacts> facts = parsers_->facts.read(body);
  simdjson::dom::parser for_large;
  Value root;
  if (!facts ||
      (body.size() > kKeptParserBytes ? for_large : parsers_->checks).parse(body).get(root))
    refuse("The body is not a valid JSON object.");

  Question question{api, facts->model.empty() ? models_.front() : facts->model, facts->stream,
                    facts->wants_usage};
  if (std::ranges::count(models_, question.model) == 0)
    throw Refusal{404, fmt::format("The model `{}` does not exist.", question.model)};
  const Value prompt = prompt_of(api, root);
  const int32_t priority = whole_member(root, "priority", INT32_MIN).value_or(0);
  if (priority != 0 && !engine_.config().priority_scheduling)
    refuse(fmt::format("Got priority {} but Priority scheduling is not enabled.", priority));
  if (whole_member(root, "n", 1) > 1 || (api == Api::kCompletions && prompts_in(prompt).size() > 1))
    refuse("The emulator gives one choice for one prompt; send a request for each.");

  if (api == Api::kEmbeddings) {
    read_inputs(root, prompt, priority, question);
  } else {
    const std::optional<int32_t> limit = output_limit(root);
    const int usual = api == Api::kCompletions ? kDefaultCompletionTokens : kDefaultAnswerTokens;
    const int room = engine_.config().max_model_len - facts->prompt_tokens;
    question.limited = limit || api == Api::kCompletions;
    question.orders.push_back({facts->prompt_tokens, limit.value_or(std::clamp(room, 1, usual)),
                               priority, std::move(facts->prefix)});
  }
  if (api == Api::kCountTokens) return question;
  for (const Engine::Order& order : question.orders) check(order);
  return question;
}

void QuestionReader::check(const Engine::Order& order) const {
  const Outcome outcome = engine_.screen(order);
  if (outcome == Outcome::kCompleted) return;
  if (outcome == Outcome::kEmptyPrompt) refuse("The prompt cannot be empty.");
  if (outcome == Outcome::kExceedsKvCache) {
    refuse(fmt::format("A request of {} tokens does not fit the KV cache, which holds {}.",
                       order.input_tokens + order.output_tokens, engine_.pool().tokens()));
  }
  const int longest = engine_.config().max_model_len;
  if (order.input_tokens >= longest) {
    refuse(fmt::format(
        "This model's maximum context length is {} tokens. However, your request has {} input "
        "tokens. Please reduce the length of the input messages.",
        longest, order.input_tokens));
  }
  refuse(fmt::format(
      "'max_tokens' or 'max_completion_tokens' is too large: {0}. This model's maximum context "
      "length is {1} tokens and your request has {2} input tokens ({0} > {1} - {2}).",
      order.output_tokens, longest, order.input_tokens));
}

}  // namespace tokenyard::emulate
