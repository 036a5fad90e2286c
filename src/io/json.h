#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>
#include <string_view>

namespace tokenyard {

inline constexpr int kDeepestJson = 64;

// Parses a document that a user wrote: UTF-8 or UTF-16, with or without a byte order mark. Python's
// bare Infinity and NaN become null. Throws Error, naming `source` and the line.
nlohmann::json parse_json(std::string_view bytes, std::string_view source);

// On one line, unless `indent` is given. Names come from users' files, and need not be valid UTF-8.
template <typename Json>
std::string json_text(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

std::string json_string(std::string_view text);  // Bytes that are not UTF-8 become U+FFFD.

}  // namespace tokenyard
