#include "gateway/config.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>

#include "base/text.h"
#include "io/settings.h"

namespace tokenyard::gateway {
namespace {

std::string path_option(const Settings& options, const char* name, const char* usual) {
  std::string path = options.text(name).value_or(usual);
  const auto plain = [](char c) { return c > ' ' && c <= '~'; };
  if (options.has(name) && (!path.starts_with('/') || !std::ranges::all_of(path, plain))) {
    throw Error(fmt::format("{} is {}, which is no path", name, quote(path)),
                "begin it with a slash, and write a space as %20");
  }
  return path;
}

// The built-in adapters bring their engines' paths.
mediate::Dialect read_dialect(const Settings& options) {
  const std::string adapter = options.text("adapter").value_or("");
  const bool tgi = adapter == "tgi";
  return {{path_option(options, "chat-path", adapter == "ollama" ? "/api/chat" : ""),
           path_option(options, "completions-path", tgi ? "/generate" : ""),
           path_option(options, "embeddings-path", "")},
          {path_option(options, "chat-stream-path", ""),
           path_option(options, "completions-stream-path", tgi ? "/generate_stream" : "")},
          adapter,
          options.boolean("link").value_or(false)};
}

}  // namespace

void BackendSpec::fill_in(const BackendSpec& usual) {
  if (max_running == 0) max_running = usual.max_running;
  if (prefill_tokens_per_s == 0) prefill_tokens_per_s = usual.prefill_tokens_per_s * speed;
  if (decode_step_ns == 0) decode_step_ns = from_seconds(to_seconds(usual.decode_step_ns) / speed);
}

BackendSpec parse_replica(std::string_view options) {
  return parse_backend(fmt::format("http://replica{}{}", options.empty() ? "" : ",", options));
}

BackendSpec parse_backend(std::string_view text) {
  const std::vector<std::string_view> parts = split(text, ',');
  const Settings options = options_in(
      parts,
      {"model", "speed", "max-running", "key-env", "prefill-rate", "decode-step", "adapter", "link",
       "chat-path", "completions-path", "embeddings-path", "chat-stream-path",
       "completions-stream-path"},
      "give one back end at a time, like http://10.0.0.5:8000,speed=1.5,max-running=256");
  BackendSpec spec{http::parse_api_url(parts[0]),
                   options.text("model").value_or(""),
                   options.number("speed", 0.001, 1000).value_or(1),
                   static_cast<uint32_t>(options.integer("max-running", 1, 1'000'000).value_or(0)),
                   options.text("key-env").value_or(""),
                   options.number("prefill-rate", 1e-3, 1e12).value_or(0),
                   from_seconds(options.number("decode-step", 1e-6, 1e9).value_or(0) / 1000),
                   read_dialect(options)};
  if (options.has("key-env") && !std::getenv(spec.key_variable.c_str())) {
    throw Error(fmt::format("the variable {} is not set", quote(spec.key_variable)),
                "put the back end's key there, in the gateway's environment");
  }
  return spec;
}

Policy policy_for(std::span<const RequestClass> classes) {
  const auto [most, least] = std::ranges::minmax_element(classes, {}, &RequestClass::priority);
  return most->priority == least->priority ? default_policy() : parse_policy("urgent-first");
}

}  // namespace tokenyard::gateway
