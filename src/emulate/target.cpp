#include "emulate/target.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "base/error.h"
#include "base/text.h"
#include "emulate/words.h"
#include "io/json.h"
#include "wire/api.h"

namespace tokenyard {

void ReplayTarget::add_header(std::string_view line) {
  const size_t colon = line.find(':');
  const std::string_view name = trim(line.substr(0, colon));
  const auto in_name = [](unsigned char c) {
    return std::isalnum(c) || c == '-' || c == '_' || c == '.';
  };
  if (colon == std::string_view::npos || name.empty() || !std::ranges::all_of(name, in_name))
    throw Error("a header must be a name, a colon and a value", "write it as 'x-team: search'");
  const std::string_view value = trim(line.substr(colon + 1));
  if (std::ranges::any_of(value, [](unsigned char c) { return std::iscntrl(c) != 0; })) {
    throw Error(fmt::format("the header {} has a control character in its value", quote(name)),
                "give it on one line");
  }
  for (const char* own : {"host", "content-length", "transfer-encoding", "connection"}) {
    if (!http::same_name(name, own)) continue;
    throw Error(fmt::format("the header {} belongs to the connection", quote(name)),
                "leave it out");
  }
  headers.add(name, value);
}

std::string ReplayTarget::header_lines() const {
  std::string lines;
  for (size_t i = 0; i < headers.size(); ++i)
    http::add_header(lines, headers[i].name, headers[i].value);
  return lines;
}

std::string ReplayTarget::header_lines(const Request& request,
                                       std::span<const RequestClass> classes) const {
  std::string lines = header_lines();
  const auto add = [&](std::string_view name, std::string_view value) {
    if (headers.count(name) == 0) http::add_header(lines, name, value);
  };
  add("content-type", "application/json");
  const std::string& name = classes[request.class_index].name;
  if (classes.size() > 1 || name != kDefaultClassName) add("x-tokenyard-class", name);
  add(emulate::kKeyedTokensHeader,
      std::to_string(request.prefix.empty() ? 0 : request.prefix.back().end_token));
  // A workload keeps only the hashes of these names.
  if (request.tenant != 0) add("x-tokenyard-tenant", fmt::format("{:016x}", request.tenant));
  if (request.session != 0) add("x-session-id", fmt::format("{:016x}", request.session));
  return lines;
}

// The prompt is plain words, which need no escaping.
std::string ReplayTarget::body(std::string_view prompt, int32_t output_tokens) const {
  return fmt::format(R"({{"model":{},{}"{}"{},"max_tokens":{},"ignore_eos":true,"stream":true,)"
                     R"("stream_options":{{"include_usage":true}}}})",
                     json_string(model),
                     chat ? R"("messages":[{"role":"user","content":)" : R"("prompt":)", prompt,
                     chat ? "}]" : "", output_tokens);
}

}  // namespace tokenyard
