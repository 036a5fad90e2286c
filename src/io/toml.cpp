#include "io/toml.h"

#include <fmt/format.h>
#include <toml++/toml.h>

#include <algorithm>

#include "base/text.h"
#include "io/file.h"

namespace tokenyard {
namespace {

constexpr size_t kMaxBytes = 1 << 20;

// toml++ limits the nesting of brackets but not of dotted keys, and recurses on both.
constexpr int kMaxDots = 4096;

std::string scalar_text(const toml::node& node, const std::string& origin) {
  if (const auto* text = node.as_string()) return text->get();
  if (const auto* integer = node.as_integer()) return fmt::to_string(integer->get());
  if (const auto* number = node.as_floating_point()) return fmt::to_string(number->get());
  if (const auto* boolean = node.as_boolean()) return fmt::to_string(boolean->get());
  throw Error(origin + " has a value of the wrong kind",
              "give a string, a number, true or false, or a list of those");
}

void flatten(const toml::table& table, const std::string& prefix, const std::string& source,
             Settings& settings) {
  for (const auto& [key, node] : table) {
    const std::string name = prefix + std::string(key.str());
    if (const auto* inner = node.as_table()) {
      flatten(*inner, name + ".", source, settings);
      continue;
    }
    Settings::Entry entry;
    entry.origin = fmt::format("{}:{}: {}", source, node.source().begin.line, printable(name));
    if (const auto* list = node.as_array()) {
      for (const toml::node& item : *list) entry.values.push_back(scalar_text(item, entry.origin));
    } else {
      entry.values.push_back(scalar_text(node, entry.origin));
    }
    settings.set(name, std::move(entry));
  }
}

}  // namespace

Settings parse_toml(std::string_view text, const std::string& source) {
  if (std::ranges::count(text, '.') > kMaxDots) {
    throw Error(fmt::format("{} has more than the limit of {} dots", source, kMaxDots),
                "check that this is the file you meant");
  }
  try {
    Settings settings;
    flatten(toml::parse(text), "", source, settings);
    return settings;
  } catch (const toml::parse_error& error) {
    throw Error(
        fmt::format("{}:{}: {}", source, error.source().begin.line, printable(error.description())),
        "this file is TOML: each line is key = value, with text in double quotes");
  }
}

Settings parse_toml(std::string_view text, const std::string& source, int newest_version) {
  Settings settings = parse_toml(text, source);
  if (settings.integer("version", 1, INT32_MAX) > newest_version) {
    throw Error(settings.origin("version") + " is newer than this release reads",
                "upgrade Tokenyard");
  }
  settings.erase("version");
  return settings;
}

Settings read_toml(const std::filesystem::path& path, int newest_version) {
  return parse_toml(read_text(path, kMaxBytes), printable(path.string()), newest_version);
}

}  // namespace tokenyard
