#include "io/settings.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"

namespace tokenyard {
namespace {

double to_number(const std::string& text, double low, double high) {
  const auto value = parse_number(trim(text));
  if (value && *value >= low && *value <= high) return *value;
  throw Error(quote(text) + (value ? " is out of range" : " is not a number"),
              fmt::format("give a number from {:g} to {:g}, with no unit", low, high));
}

int64_t to_integer(const std::string& text, int64_t low, int64_t high) {
  const auto value = parse_integer(trim(text));
  if (value && *value >= low && *value <= high) return *value;
  throw Error(quote(text) + (value ? " is out of range" : " is not a whole number"),
              fmt::format("give a whole number from {} to {}", low, high));
}

size_t to_choice(const std::string& text, std::span<const std::string> choices) {
  for (size_t i = 0; i < choices.size(); ++i) {
    if (fold_name(choices[i]) == fold_name(text)) return i;
  }
  throw Error("unknown value " + quote(text), suggest(text, choices));
}

}  // namespace

std::vector<std::string> Settings::list(const std::string& name) const {
  return has(name) ? entries_.at(name).values : std::vector<std::string>();
}

std::optional<std::string> Settings::text(const std::string& name) const {
  if (!has(name)) return std::nullopt;
  const Entry& entry = entries_.at(name);
  if (entry.values.size() != 1) {
    throw Error(fmt::format("{} has {} values", entry.origin, entry.values.size()), "give it one");
  }
  return entry.values.front();
}

std::optional<bool> Settings::boolean(const std::string& name) const {
  const auto index = choice(name, std::vector<std::string>{"false", "true"});
  return index ? std::optional(*index == 1) : std::nullopt;
}

std::optional<double> Settings::number(const std::string& name, double low, double high) const {
  return parsed(name, [&](const std::string& text) { return to_number(text, low, high); });
}

std::optional<int64_t> Settings::integer(const std::string& name, int64_t low, int64_t high) const {
  return parsed(name, [&](const std::string& text) { return to_integer(text, low, high); });
}

std::optional<size_t> Settings::choice(const std::string& name,
                                       std::span<const std::string> choices) const {
  return parsed(name, [&](const std::string& text) { return to_choice(text, choices); });
}

std::vector<std::string> Settings::items(const std::string& name) const {
  std::vector<std::string> all;
  for (const std::string& value : list(name)) {
    for (const std::string_view item : split(value, ',')) all.emplace_back(item);
  }
  return all;
}

std::vector<double> Settings::numbers(const std::string& name, double low, double high) const {
  return each_item(name, [&](const std::string& text) { return to_number(text, low, high); });
}

std::vector<int64_t> Settings::integers(const std::string& name, int64_t low, int64_t high) const {
  return each_item(name, [&](const std::string& text) { return to_integer(text, low, high); });
}

std::vector<size_t> Settings::choices(const std::string& name,
                                      std::span<const std::string> choices) const {
  return each_item(name, [&](const std::string& text) { return to_choice(text, choices); });
}

void Settings::check_names(std::span<const std::string> known) const {
  for (const auto& [name, entry] : entries_) {
    if (std::ranges::find(known, name) == known.end()) {
      throw Error(entry.origin + " is not a known key", suggest(name, known));
    }
  }
}

Settings options_in(std::span<const std::string_view> parts, const std::vector<std::string>& known,
                    const char* hint) {
  Settings options;
  for (const std::string_view part : parts.subspan(1)) {
    const size_t equals = part.find('=');
    const auto name = std::ranges::find(known, fold_name(part.substr(0, equals)), fold_name);
    if (equals == std::string_view::npos || name == known.end())
      throw Error("an option is none of " + join(known, ", "), hint);
    options.set(*name, {{std::string(trim(part.substr(equals + 1)))}, *name});
  }
  return options;
}

}  // namespace tokenyard
