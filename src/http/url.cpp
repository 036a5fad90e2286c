#include "http/url.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>

#include "base/error.h"
#include "base/text.h"

namespace tokenyard::http {
namespace {

constexpr size_t kLongestUrl = 2048;

int default_port(bool tls) { return tls ? 443 : 80; }

bool made_of(std::string_view text, std::string_view punctuation) {
  return std::ranges::all_of(text, [&](unsigned char c) {
    return std::isalnum(c) || punctuation.find(static_cast<char>(c)) != std::string_view::npos;
  });
}

}  // namespace

std::string Url::authority() const {
  const std::string name = host.find(':') == std::string::npos ? host : "[" + host + "]";
  return port == default_port(tls) ? name : fmt::format("{}:{}", name, port);
}

std::string Url::text() const { return (tls ? "https://" : "http://") + authority() + path; }

Url parse_url(std::string_view text) {
  const auto bad = [&](std::string_view fault) {
    return Error(fmt::format("the URL {} {}", quote(text), fault),
                 "write it like http://127.0.0.1:8001");
  };
  if (text.size() > kLongestUrl) throw bad(fmt::format("is longer than {} bytes", kLongestUrl));
  if (text.find('@') != std::string_view::npos) {
    throw Error("a URL has a user name or password in it", "give the key by its own option");
  }
  Url url;
  std::string_view rest = trim(text);
  if (const size_t end = rest.find("://"); end != std::string_view::npos) {
    const std::string scheme = lower(rest.substr(0, end));
    if (scheme != "http" && scheme != "https") throw bad("is neither http nor https");
    url.tls = scheme == "https";
    rest.remove_prefix(end + 3);
  }
  const size_t slash = std::min(rest.find('/'), rest.size());
  url.path = rest.substr(slash);
  while (url.path.ends_with('/')) url.path.pop_back();
  if (!made_of(url.path, "/-._~%:+=")) throw bad("has a query, or an odd character in its path");

  std::string_view host = rest.substr(0, slash);
  url.port = default_port(url.tls);
  if (const size_t colon = host.rfind(':'); colon != std::string::npos && !host.ends_with(']')) {
    const auto [end, error] = std::from_chars(host.begin() + colon + 1, host.end(), url.port);
    if (error != std::errc() || end != host.end() || url.port < 1 || url.port > 65535)
      throw bad("has no port from 1 to 65535 after its colon");
    host = host.substr(0, colon);
  }
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  if (bracketed) host = host.substr(1, host.size() - 2);
  if (host.empty() || !made_of(host, bracketed ? ":." : "-._")) throw bad("has no valid host");
  url.host = lower(host);
  return url;
}

Url parse_api_url(std::string_view text) {
  Url url = parse_url(text);
  if (url.path.ends_with("/v1")) url.path.resize(url.path.size() - 3);
  return url;
}

std::string percent_encode(std::string_view text) {
  std::string encoded;
  for (const unsigned char c : text)
    encoded += std::isalnum(c) || c == '-' ? std::string(1, c) : fmt::format("%{:02X}", c);
  return encoded;
}

std::string percent_decode(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    unsigned char byte = 0;
    const bool escape =
        text[i] == '%' && i + 2 < text.size() &&
        std::from_chars(&text[i + 1], &text[i + 1] + 2, byte, 16).ptr == &text[i + 1] + 2;
    plain += escape ? static_cast<char>(byte) : text[i];
    if (escape) i += 2;
  }
  return plain;
}

std::string query_value(std::string_view target, std::string_view name) {
  const size_t mark = target.find('?');
  if (mark == std::string_view::npos) return {};
  for (const std::string_view pair : split(target.substr(mark + 1), '&')) {
    if (pair.starts_with(name) && pair.substr(name.size()).starts_with('='))
      return percent_decode(pair.substr(name.size() + 1));
  }
  return {};
}

}  // namespace tokenyard::http
