#include "workload/fields.h"

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "base/text.h"

namespace tokenyard {
namespace {

// Lists are separated by spaces, and compared through fold_name().
struct FieldNames {
  std::string_view key;
  std::string_view clear_names;
  std::string_view vague_names;
  std::string_view other_keys;
};

// In the order of Field.
constexpr std::array<FieldNames, kFieldCount> kNames = {{
    {"time", "timestamp arrived_at arrival arrival_time arrival_timestamp",
     "time ts start_time request_time created created_at datetime", "date"},
    {"input",
     "input_tokens input_len input_length prompt_tokens prompt_len prompt_length context_tokens "
     "request_tokens num_prefill_tokens prefill_tokens num_input_tokens num_prompt_tokens "
     "prompt_token_count input_toks isl usage.prompt_tokens usage.input_tokens",
     "input tokens_in", "prompt prefill in"},
    {"output",
     "output_tokens output_len output_length completion_tokens completion_len completion_length "
     "generated_tokens response_tokens num_decode_tokens decode_tokens num_output_tokens "
     "num_completion_tokens completion_token_count output_toks osl usage.completion_tokens "
     "usage.output_tokens",
     "output tokens_out", "completion response decode out"},
    {"hashes", "hash_ids block_hashes block_hash_ids prefix_hashes", "hashes", "hash prefix"},
    {"class", "class request_class", "class_name", "tier"},
    {"tenant", "tenant", "tenant_id", "user"},
    {"adapter", "adapter lora", "adapter_id adapter_name lora_id lora_name", ""},
    {"session", "session session_id", "conversation_id", "conversation"},
}};

// In the order of kTimeUnits.
constexpr std::array<std::string_view, kTimeUnits.size()> kUnitNames = {
    "s sec secs seconds", "ms msec millis milliseconds", "us \u00b5s usec micros microseconds",
    "ns nsec nanos nanoseconds"};

bool lists(std::string_view list, std::string_view name) {
  const std::vector<std::string_view> words = split(list, ' ');
  const std::string folded = fold_name(name);
  return !folded.empty() && std::any_of(words.begin(), words.end(), [&](std::string_view word) {
    return fold_name(word) == folded;
  });
}

std::vector<std::string> expand(Field field, std::string_view list) {
  std::vector<std::string> names;
  for (const std::string_view name : split(list, ' ')) {
    names.emplace_back(name);
    if (field != Field::kTime) continue;
    for (const std::string_view suffix : {"_s", "_sec", "_seconds", "_ms", "_us", "_ns", "_utc"}) {
      names.emplace_back(name).append(suffix);
    }
  }
  return names;
}

}  // namespace

std::string_view key_of(Field field) { return kNames[static_cast<size_t>(field)].key; }

Field parse_field(std::string_view key) {
  std::vector<std::string> keys;
  for (size_t i = 0; i < kFieldCount; ++i) {
    for (const auto list : {kNames[i].clear_names, kNames[i].vague_names, kNames[i].other_keys}) {
      if (lists(list, key)) return static_cast<Field>(i);
    }
    keys.emplace_back(kNames[i].key);
  }
  throw Error("there is no field " + quote(key), suggest(key, keys));
}

std::array<std::vector<std::string>, 2> spellings_of(Field field) {
  const FieldNames& names = kNames[static_cast<size_t>(field)];
  return {expand(field, names.clear_names), expand(field, names.vague_names)};
}

std::optional<TimeUnit> parse_time_unit(std::string_view text) {
  for (size_t i = 0; i < kTimeUnits.size(); ++i) {
    if (lists(kUnitNames[i], text)) return kTimeUnits[i];
  }
  return std::nullopt;
}

std::optional<TimeUnit> unit_in_name(std::string_view name) {
  while (name.ends_with(')') || name.ends_with(']')) name.remove_suffix(1);
  for (size_t start = name.size(); start-- > 1;) {
    const auto before = static_cast<unsigned char>(name[start - 1]);
    const auto first = static_cast<unsigned char>(name[start]);
    const bool after_break = before < 0x80 && !std::isalnum(before);
    if (after_break || (std::islower(before) && std::isupper(first))) {
      return parse_time_unit(name.substr(start));
    }
  }
  return std::nullopt;
}

}  // namespace tokenyard
