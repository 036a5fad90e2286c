#include "wire/request.h"

#include <fmt/core.h>
#include <simdjson.h>

#include <algorithm>
#include <charconv>
#include <initializer_list>

#include "base/random.h"
#include "base/text.h"
#include "io/json.h"
#include "io/unicode.h"

namespace tokenyard::wire {
namespace {

namespace ondemand = simdjson::ondemand;
using ondemand::json_type;

constexpr size_t kMediaBytes = size_t{1024} * kBytesPerToken;  // An image costs about so much.
constexpr size_t kMostMediaBytes = 4 << 20;  // Or a small body could make a huge text.
constexpr size_t kLongestName = 1024;
constexpr size_t kKeptScratchBytes = 1 << 20;
constexpr size_t kMaxPromptBytes = size_t{kMaxRequestTokens} * kBytesPerToken;

bool among(std::string_view key, std::initializer_list<std::string_view> keys) {
  return std::ranges::find(keys, key) != keys.end();
}

uint64_t hash_bytes(std::string_view bytes) { return std::hash<std::string_view>()(bytes); }

// As it was written: unescaping would cost a pass, and refuse half a surrogate pair.
std::string_view raw_text(ondemand::value value) {
  const std::string_view token = trim(value.raw_json_token());
  return token.substr(1, token.size() - 2);
}

// With escaped letters spelled out in `room`, or a client could slip a key past us to the engine.
std::string_view key_of(ondemand::field& field, std::string& room) {
  const char* start = field.key().raw();
  const char* end = start;
  while (*end != '"') end += *end == '\\' ? 2 : 1;
  std::string_view key(start, end);
  if (key.find('\\') == std::string_view::npos) return key;
  for (room.clear(); !key.empty();) {
    unsigned char letter = key.front();
    const bool escaped =
        key.size() >= 6 && key.starts_with("\\u00") &&
        std::from_chars(key.data() + 4, key.data() + 6, letter, 16).ptr == key.data() + 6;
    room += static_cast<char>(letter);
    key.remove_prefix(escaped ? 6 : 1);
  }
  return room;
}

std::string_view whole_text(ondemand::value value) {
  if (value.is_scalar()) return value.raw_json_token();
  if (value.type() == json_type::array) return value.get_array().value().raw_json().value();
  return value.get_object().value().raw_json().value();
}

std::optional<int64_t> whole_number(ondemand::value value) {
  return value.type() == json_type::number ? parse_integer(trim(value.raw_json_token()))
                                           : std::nullopt;
}

bool is_true(ondemand::value value) { return trim(value.raw_json_token()) == "true"; }

std::string name_in(ondemand::value value) {
  std::string_view name;
  if (value.type() != json_type::string || value.get_string().get(name)) return {};
  return std::string(name.substr(0, kLongestName));
}

// Flattens the parts of a prompt into the bytes that stand for its tokens.
class Flattener {
 public:
  Flattener(std::string& text, bool with_keys) : text_(text), with_keys_(with_keys) {}

  void add(ondemand::value value, int depth = 0) {
    if (depth == kDeepestJson || text_.size() > kMaxPromptBytes) return;
    switch (value.type()) {
      case json_type::string: text_ += raw_text(value); break;
      case json_type::number:
        add_hash(hash_bytes(trim(value.raw_json_token())), kBytesPerToken);
        break;
      case json_type::array:
        for (const ondemand::value item : value.get_array()) add(item, depth + 1);
        break;
      case json_type::object:
        for (ondemand::field field : value.get_object()) add_field(field, depth + 1);
        break;
      default: break;
    }
  }

 private:
  void add_field(ondemand::field& field, int depth) {
    std::string room;
    const std::string_view key = key_of(field, room);
    // Clients move cache marks from turn to turn.
    if (key == "cache_control" || (key == "type" && !with_keys_)) return;
    if (with_keys_) text_ += key;
    const size_t start = text_.size();
    add(field.value(), depth);
    const bool media = among(
        key, {"image_url", "audio_url", "video_url", "input_audio", "source", "file", "file_data"});
    if (!media || with_keys_ || text_.size() == start) return;
    const uint64_t hash = hash_bytes(std::string_view(text_).substr(start));
    text_.resize(start);
    add_hash(hash, sizeof hash);
    if (start < kMostMediaBytes) text_.resize(start + kMediaBytes);
  }

  void add_hash(uint64_t hash, size_t bytes) {
    text_.append(reinterpret_cast<const char*>(&hash), bytes);
  }

  std::string& text_;
  bool with_keys_;  // Templates print tools as JSON.
};

// Calls `use` with an object's member of that name.
template <typename Use>
void with_member(ondemand::value value, std::string_view name, Use use) {
  if (value.type() != json_type::object) return;
  for (ondemand::field field : value.get_object()) {
    if (std::string room; key_of(field, room) == name) use(field.value());
  }
}

void measure(std::string_view text, size_t block_bytes, RequestFacts& facts) {
  text = text.substr(0, kMaxPromptBytes);
  facts.prompt_tokens = static_cast<int32_t>(ceil_div(std::ssize(text), kBytesPerToken));
  facts.prefix.reserve(ceil_div(std::ssize(text), block_bytes));
  uint64_t key = hash_bytes(facts.model);  // An adapter has a cache of its own.
  for (size_t start = 0; start < text.size(); start += block_bytes) {
    key = mix(key, hash_bytes(text.substr(start, block_bytes)));
    const auto end = static_cast<int32_t>((start + block_bytes) / kBytesPerToken);
    facts.prefix.push_back({key, std::min(end, facts.prompt_tokens)});
  }
}

}  // namespace

struct RequestReader::State {
  void read_field(ondemand::field& field, const char* body, RequestFacts& facts);

  ondemand::parser parser;
  std::string tools;  // In the order in which templates put them.
  std::string system;
  std::string turns;
};

void RequestReader::State::read_field(ondemand::field& field, const char* body,
                                      RequestFacts& facts) {
  std::string room;
  const std::string_view key = key_of(field, room);
  ondemand::value value = field.value();
  const auto set_session = [&](ondemand::value name) {
    if (name.type() == json_type::string)
      facts.session = hash_text(raw_text(name).substr(0, kLongestName));
  };
  if (among(key, {"messages", "prompt", "input"})) {
    Flattener(turns, false).add(value);
  } else if (among(key, {"system", "instructions"})) {
    Flattener(system, false).add(value);
  } else if (key == "tools") {
    Flattener(tools, true).add(value);
  } else if (key == "model") {
    facts.model = name_in(value);
  } else if (key == "stream") {
    facts.stream = is_true(value);
  } else if (key == "stream_options") {
    with_member(value, "include_usage", [&](auto member) { facts.wants_usage = is_true(member); });
  } else if (among(key, {"max_tokens", "max_completion_tokens", "max_output_tokens"})) {
    if (const auto limit = whole_number(value)) facts.max_output_tokens = limit;
  } else if (key == "prompt_cache_key" || (key == "user" && facts.session == 0)) {
    set_session(value);
  } else if (key == "metadata" && facts.session == 0) {
    with_member(value, "user_id", set_session);
  } else if (key == "previous_response_id") {
    facts.previous_response_id = name_in(value);
  } else if (key == "priority") {
    const std::string_view token = trim(whole_text(value));
    facts.priority_values.push_back({static_cast<size_t>(token.data() - body), token.size()});
  }
}

RequestReader::RequestReader(int block_tokens)
    : block_bytes_(static_cast<size_t>(block_tokens) * kBytesPerToken),
      state_(std::make_unique<State>()) {}
RequestReader::~RequestReader() = default;

std::optional<RequestFacts> RequestReader::read(std::string& body) {
  const size_t skipped = body.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
  body.reserve(body.size() + simdjson::SIMDJSON_PADDING);
  State& state = *state_;
  for (std::string* text : {&state.tools, &state.system, &state.turns}) text->clear();
  std::optional<RequestFacts> facts = RequestFacts();
  try {
    ondemand::document document = state.parser.iterate(body.data() + skipped, body.size() - skipped,
                                                       body.capacity() - skipped);
    for (ondemand::field field : document.get_object())
      state.read_field(field, body.data(), *facts);
    state.turns.insert(0, state.tools.append(state.system));
    measure(state.turns, block_bytes_, *facts);
  } catch (const simdjson::simdjson_error&) {
    facts.reset();
  }
  if (std::max(body.size(), state.turns.size()) > kKeptScratchBytes)
    state_ = std::make_unique<State>();
  return facts;
}

std::string with_priority(std::string_view body, const RequestFacts& facts, int32_t priority) {
  if (facts.priority_values.empty()) {
    const size_t close = body.rfind('}');
    const bool empty = trim(body.substr(0, close)).ends_with('{');
    return fmt::format("{}{}\"priority\":{}{}", body.substr(0, close), empty ? "" : ",", priority,
                       body.substr(close));
  }
  std::string rewritten;
  size_t copied = 0;
  for (const RequestFacts::Span& value : facts.priority_values) {
    rewritten.append(body.substr(copied, value.offset - copied)).append(std::to_string(priority));
    copied = value.offset + value.bytes;
  }
  return rewritten.append(body.substr(copied));
}

}  // namespace tokenyard::wire
