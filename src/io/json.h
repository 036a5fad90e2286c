#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string_view>

namespace tokenyard {

inline constexpr int kDeepestJson = 64;

// Parses a document that a user wrote: UTF-8 or UTF-16, with or without a byte order mark. Python's
// bare Infinity and NaN become null. Throws Error, naming `source` and the line.
nlohmann::json parse_json(std::string_view bytes, std::string_view source);

}  // namespace tokenyard
