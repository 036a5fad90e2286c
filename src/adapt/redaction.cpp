#include "adapt/redaction.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "base/text.h"
#include "io/json.h"

namespace tokenyard::adapt {
namespace {

constexpr std::string_view kNumberMark = "777";
constexpr size_t kNumberDigits = 4;
constexpr size_t kMostPlaces = 64;  // Each string is compared with what all of them have held.

bool only_has(std::string_view text, std::string_view allowed) {
  return text.size() <= 40 && text.find_first_not_of(allowed) == std::string_view::npos;
}

// A number of no known role stays if it is small enough to be a count.
bool may_tell(const Node& number) {
  return is_sealed(number.role) || number.role == Role::kId || !number.parent() ||
         (number.role == Role::kUnknown && std::abs(number.number) >= 1e6);
}

bool has_free_keys(const Node& object) {
  return object.role == Role::kArguments || object.role == Role::kPrivate;
}

}  // namespace

Redaction::Redaction(const Sample& original) : sample_(original) {
  sample_.asked.id = "sample";
  sample_.request = redact(original.request, Side::kRequest);
  for (Message& message : sample_.answer) {
    message.text = redact(message.text, Side::kAnswer);
    if (!message.name.empty() && !is_word(message.name)) message.name = "unnamed";
  }
}

std::string Redaction::redact(std::string_view text, Side side) {
  Tree tree;
  if (!tree.read(text, side))
    return text.empty() || is_marker(text) ? std::string(text) : stand_in("text", text);
  std::string redacted;
  const char* copied = text.data();
  const auto replace = [&](std::string_view written, const std::string& with) {
    redacted.append(copied, written.data()).append(with);
    copied = written.data() + written.size();
  };
  const auto inside = [](std::string_view written) {
    return written.substr(1, written.size() - 2);
  };
  const Node* node = &tree.root();
  std::string_view prompt;
  for (const auto& [key, value] : extents_of(tree.root(), text)) {
    if (!key.empty() && (!is_word(node->key) || has_free_keys(*node->parent())))
      replace(inside(key), stand_in("key", node->key));
    if (node->kind == Kind::kString && !stays(*node, side))
      replace(inside(value), stand_in_for_text(*node));
    if (node->kind == Kind::kNumbers) replace(inside(value), stand_in_for_number(inside(value)));
    if (node->kind == Kind::kNumber && may_tell(*node)) replace(value, stand_in_for_number(value));
    if (node->role == Role::kText && node->is_text()) prompt = node->text;
    ++node;
  }
  if (side == Side::kRequest) prompt_ = prompt;
  return redacted.append(copied, text.data() + text.size());
}

bool Redaction::stays(const Node& string, Side side) const {
  const std::string_view text = string.text;
  if (text.empty() || (!string.parent() && is_marker(text))) return true;
  const FinishWord* finish = find_finish_word(text);
  const bool vocabulary = (finish && !finish->word.empty()) || !value_synonyms(text).empty();
  switch (string.role) {
    case Role::kModel: return text.size() <= 256 && text.find(' ') == std::string_view::npos;
    case Role::kLabel:
    case Role::kFinish:
      return is_word(text) && (vocabulary || !stand_ins_.contains(std::string(text)));
    case Role::kUnknown: return side == Side::kAnswer && vocabulary && is_word(text);
    case Role::kCreated: return only_has(text, "0123456789-+:. TZ");
    case Role::kSetting:
      if (lower(text) == "true" || lower(text) == "false") return true;
      [[fallthrough]];
    case Role::kIndex:
    case Role::kPromptCount:
    case Role::kOutputCount:
    case Role::kTotalCount:
    case Role::kCount: return only_has(text, "0123456789-.");
    default: return false;
  }
}

std::string Redaction::stand_in(std::string_view label, std::string_view text) {
  const auto [entry, fresh] = stand_ins_.try_emplace(std::string(text));
  if (fresh) {
    const std::string written = json_string(text);
    originals_.push_back(written.substr(1, written.size() - 2));
    entry->second = fmt::format("<{} {}>", label, originals_.size());
  }
  return entry->second;
}

std::string Redaction::stand_in_for_text(const Node& string) {
  const std::string text(string.text);
  if (string.role == Role::kId) return stand_in("id", text);
  const bool has_room = places_.size() < kMostPlaces || places_.contains(string.pattern_hash);
  Place& place = places_[has_room ? string.pattern_hash : 0];
  const auto relate = [&]() -> std::string {
    for (const auto& [hash, other] : places_) {
      if (&other != &place && other.joined == text) return stand_ins_[text] = other.joined_stand_in;
    }
    if (stand_ins_.contains(text)) return stand_ins_[text];
    for (const std::string& start : {place.last, prompt_}) {
      if (start.empty() || !text.starts_with(start)) continue;
      const std::string rest = stand_in("text", text.substr(start.size()));
      return stand_ins_[text] = stand_in("text", start) + rest;
    }
    // The whole text may come just before its last piece.
    for (const auto& [hash, other] : places_) {
      if (string.role != Role::kText || other.joined.size() <= other.last.size() ||
          !text.starts_with(other.joined) || &other == &place)
        continue;
      const std::string rest = stand_in("text", text.substr(other.joined.size()));
      return stand_ins_[text] = other.joined_stand_in + rest;
    }
    return stand_in("text", text);
  };
  std::string result = relate();
  place.last = text;
  if (place.joined.size() < Sample::kMaxBytes && string.role != Role::kEcho) {
    place.joined += text;
    place.joined_stand_in += result;
  }
  return result;
}

std::string Redaction::stand_in_for_number(std::string_view written) {
  const auto [entry, fresh] = numbers_.try_emplace(std::string(written));
  if (fresh) {
    originals_.emplace_back(written);
    entry->second = fmt::format("{}{:0{}}", kNumberMark, originals_.size(), kNumberDigits);
  }
  return entry->second;
}

std::string Redaction::restore(std::string_view json) const {
  return replace_placeholders(json, [&](std::string_view placeholder, size_t number) {
    return number >= 1 && number <= originals_.size() ? originals_[number - 1]
                                                      : std::string(placeholder);
  });
}

std::string replace_placeholders(
    std::string_view json, const std::function<std::string(std::string_view, size_t)>& replace) {
  const auto is_digit = [&](size_t at) {
    return at < json.size() && std::isdigit(static_cast<uint8_t>(json[at]));
  };
  std::string out;
  for (size_t at = 0; at < json.size();) {
    size_t digits = 0;
    for (const std::string_view mark : {"<text ", "<id ", "<key ", "777"}) {
      if (json.substr(at).starts_with(mark)) digits = at + mark.size();
    }
    size_t end = digits;
    while (digits > 0 && is_digit(end)) ++end;
    const bool named = json[at] == '<';
    const bool whole = named ? end > digits && json.substr(end).starts_with('>')
                             : end >= digits + kNumberDigits && (at == 0 || !is_digit(at - 1));
    if (digits == 0 || !whole || end > digits + 6) {
      out += json[at++];
      continue;
    }
    const auto number = parse_integer(json.substr(digits, end - digits)).value_or(0);
    end += named;
    out += replace(json.substr(at, end - at), number);
    at = end;
  }
  return out;
}

}  // namespace tokenyard::adapt
