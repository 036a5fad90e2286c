#pragma once

#include <string>
#include <string_view>

namespace tokenyard::http {

// Where a server is.
struct Url {
  bool tls = false;
  std::string host;  // In lower case; an IPv6 address has no brackets.
  int port = 0;
  std::string path;  // Empty, or with a slash at its start and none at its end.

  std::string authority() const;  // As in a Host header.
  std::string text() const;
  bool operator==(const Url&) const = default;
};

// Reads "[http[s]://]HOST[:PORT][/PATH]". Throws Error.
Url parse_url(std::string_view text);

// The same, less a last "/v1", which OpenAI's clients count as part of a server's address.
Url parse_api_url(std::string_view text);

// The value of a parameter in a request's target, decoded; empty if it has none.
std::string query_value(std::string_view target, std::string_view name);
std::string percent_encode(std::string_view text);
std::string percent_decode(std::string_view text);

}  // namespace tokenyard::http
