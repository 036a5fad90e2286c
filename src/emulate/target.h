#pragma once

#include <optional>
#include <string>
#include <vector>

#include "http/head.h"
#include "http/tls.h"
#include "http/url.h"
#include "workload/request.h"
#include "workload/request_class.h"

namespace tokenyard {

// An OpenAI endpoint, and how to ask it.
struct ReplayTarget {
  http::Url url;
  std::optional<http::TlsContext> tls;
  std::string model;  // If empty, the first that it lists.
  bool chat = false;
  http::Head headers;  // For every request. They replace ours of the same name.
  Nanos timeout_ns = 600 * kSecond;

  // Takes "NAME: VALUE". Throws an Error that does not show the value, which may be a key.
  void add_header(std::string_view line);

  std::string_view path() const { return chat ? "/v1/chat/completions" : "/v1/completions"; }
  std::string header_lines() const;
  std::string header_lines(const Request& request, std::span<const RequestClass> classes) const;
  std::string body(std::string_view prompt, int32_t output_tokens) const;
};

}  // namespace tokenyard
