#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"

namespace tokenyard {

// Named values as the user wrote them, on the command line or in a TOML file. The getters check
// and convert them, and throw an Error that says where a bad one came from.
class Settings {
 public:
  struct Entry {
    std::vector<std::string> values;  // Several for a list or a repeated flag.
    std::string origin;               // "--tp", or "fleet.toml:3: tp".
  };

  void set(const std::string& name, Entry entry) { entries_[name] = std::move(entry); }
  void erase(const std::string& name) { entries_.erase(name); }
  bool has(const std::string& name) const { return entries_.contains(name); }
  const std::map<std::string, Entry>& entries() const { return entries_; }

  std::vector<std::string> list(const std::string& name) const;
  std::optional<std::string> text(const std::string& name) const;
  std::optional<bool> boolean(const std::string& name) const;
  std::optional<double> number(const std::string& name, double low, double high) const;
  std::optional<int64_t> integer(const std::string& name, int64_t low, int64_t high) const;

  // The position of the value among `choices`.
  std::optional<size_t> choice(const std::string& name, std::span<const std::string> choices) const;

  // `convert` of the value; an Error that it throws gains the origin.
  template <typename Convert>
  auto parsed(const std::string& name, Convert convert) const {
    const auto value = text(name);
    try {
      return value ? std::optional(convert(*value)) : std::nullopt;
    } catch (const Error& error) {
      throw error.at(origin(name));
    }
  }

  // For a list, whose values may themselves have commas between items.
  std::vector<std::string> items(const std::string& name) const;
  std::vector<double> numbers(const std::string& name, double low, double high) const;
  std::vector<int64_t> integers(const std::string& name, int64_t low, int64_t high) const;
  std::vector<size_t> choices(const std::string& name, std::span<const std::string> choices) const;

  template <typename Convert>
  auto each_item(const std::string& name, Convert convert) const {
    return converted(name, items(name), convert);
  }

  // The same where a value is one item, commas and all.
  template <typename Convert>
  auto each_value(const std::string& name, Convert convert) const {
    return converted(name, list(name), convert);
  }

  const std::string& origin(const std::string& name) const { return entries_.at(name).origin; }

  // Throws if a name is not among `known`.
  void check_names(std::span<const std::string> known) const;

 private:
  template <typename Convert>
  auto converted(const std::string& name, const std::vector<std::string>& texts,
                 Convert convert) const {
    std::vector<decltype(convert(name))> values;
    values.reserve(texts.size());
    try {
      for (const std::string& text : texts) values.push_back(convert(text));
    } catch (const Error& error) {
      throw error.at(origin(name));
    }
    return values;
  }

  std::map<std::string, Entry> entries_;
};

// The NAME=VALUE parts after the first. An error never shows one, since it may be a piece of a key.
Settings options_in(std::span<const std::string_view> parts, const std::vector<std::string>& known,
                    const char* hint);

}  // namespace tokenyard
