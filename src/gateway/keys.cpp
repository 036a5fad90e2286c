#include "gateway/keys.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "io/line_reader.h"
#include "io/settings.h"
#include "io/sha256.h"

namespace tokenyard::gateway {
namespace {

constexpr size_t kMaxKeys = 1'000'000;
constexpr std::string_view kDigestMark = "sha256=";

}  // namespace

void ApiKeys::add(std::string_view text, std::span<const RequestClass> classes) {
  constexpr const char* kHint = "write KEY:tenant=NAME:class=NAME; a key has no colon or space";
  const std::vector<std::string_view> parts = split(text, ':');
  const Settings options = options_in(parts, {"tenant", "class"}, kHint);
  const std::string_view key = parts[0];
  if (key.empty() || !std::ranges::all_of(key, [](char c) { return c > ' ' && c <= '~'; }))
    throw Error("a key is empty, or has more than ASCII letters, digits and signs", kHint);
  const std::string digest =
      key.starts_with(kDigestMark) ? lower(key.substr(kDigestMark.size())) : sha256(key);
  if (!is_sha256(digest))
    throw Error("a key's digest is not 64 hexadecimal digits", "printf %s KEY | sha256sum");

  KeyHolder holder{options.text("tenant").value_or(""), options.text("class").value_or("")};
  const auto named = [&](const auto& c) { return same_class_name(c.name, holder.class_name); };
  if (options.has("class") && std::ranges::none_of(classes, named)) {
    throw Error(
        fmt::format("a key has the class {}, which is not defined", quote(holder.class_name)),
        "define each class, like --class interactive:priority=0 batch:priority=1");
  }
  if (holders_.size() == kMaxKeys)
    throw Error(fmt::format("there are more than the limit of {} keys", kMaxKeys), "remove some");
  if (!holders_.emplace(digest, std::move(holder)).second)
    throw Error("a key is given twice", "keep one");
}

void ApiKeys::add_file(const std::string& path, std::span<const RequestClass> classes) {
  LineReader lines(path);
  const size_t before = holders_.size();
  while (const auto line = lines.next()) {
    std::string_view text = trim(*line);
    text = trim(text.substr(0, text.starts_with('#') ? 0 : text.find(" #")));
    try {
      if (!text.empty()) add(text, classes);
    } catch (const Error& error) {
      throw error.at(lines.place(lines.line_number()));
    }
  }
  // Or a file that is being rewritten would open the gateway to everyone.
  if (holders_.size() == before) throw Error(lines.name() + " has no keys", "put one on each line");
}

const KeyHolder* ApiKeys::find(std::string_view key) const {
  const auto entry = holders_.find(sha256(key));
  return entry == holders_.end() ? nullptr : &entry->second;
}

}  // namespace tokenyard::gateway
