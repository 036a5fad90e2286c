#include "report/replay.h"

#include <fmt/core.h>

#include "cli/common_flags.h"
#include "cli/gateway_flags.h"
#include "cli/workload_flags.h"
#include "io/environment.h"
#include "io/format.h"
#include "report/request_csv.h"

namespace tokenyard {
namespace {

void read_replay_headers(const Settings& settings, ReplayTarget& target) {
  const auto add = [&](const std::string& line, const std::string& origin) {
    try {
      target.add_header(line);
    } catch (const Error& error) {
      throw error.at(origin);
    }
  };
  for (const std::string& line : settings.list("header")) add(line, settings.origin("header"));
  const std::string key =
      settings.text("api-key").value_or(environment("OPENAI_API_KEY").value_or(""));
  if (key.empty() || target.headers.count("authorization") > 0) return;
  add("authorization: Bearer " + key,
      settings.has("api-key") ? settings.origin("api-key") : "OPENAI_API_KEY");
}

ReplayTarget read_replay_target(const Settings& settings, Console& console) {
  const http::Url url = settings.has("base-url") ? *settings.parsed("base-url", http::parse_api_url)
                                                 : http::parse_api_url(usual_gateway());
  ReplayTarget target{
      .url = url,
      .tls = settings.parsed("ca-file", http::TlsContext::for_client),
      .model = settings.text("model").value_or(""),
      .chat = settings.choice("endpoint", std::vector<std::string>{"completions", "chat"}) == 1};
  if (target.tls && !url.tls)
    console.note(settings.origin("ca-file") + " has no effect without https");
  if (const auto seconds = settings.number("timeout", 0.001, 1e7))
    target.timeout_ns = from_seconds(*seconds);
  read_replay_headers(settings, target);
  return target;
}

void run_replay(const Settings& settings, Console& console) {
  check_outputs(settings, {"csv"});
  const ReplayTarget target = read_replay_target(settings, console);
  const Workload workload = read_workload(settings, console);
  Replay result;
  {
    const Console::Busy busy(console);
    std::optional<RequestCsv> csv;
    if (const auto path = settings.text("csv")) csv.emplace(*path, workload.classes);
    int64_t ended = 0;
    result = replay(target, workload, [&](const RequestRecord& record) {
      if (csv) csv->add(record);
      console.progress(fmt::format("{} of {}", with_commas(++ended),
                                   count_of(workload.num_requests, "request")));
    });
    if (csv) csv->commit();
  }
  console.notes(result.notes);
  console.report(result);
}

}  // namespace

Command replay_command() {
  return {
      "replay",
      "Send a trace or generated traffic to an OpenAI endpoint, and measure it",
      "tokenyard replay --base-url http://127.0.0.1:8000 --num-prompts 200 --request-rate 10",
      {command_flags({{"csv", "FILE", "Write a row for each request"}}),
       {"Endpoint",
        {{"base-url", "URL", "With or without /v1 [$TOKENYARD_GATEWAY, or http://127.0.0.1:8000]"},
         {"model", "NAME", "The model to ask for [the first that it lists]"},
         {"endpoint", "NAME", "completions or chat [completions]"},
         {"api-key", "KEY", "Sent as a bearer token [$OPENAI_API_KEY]"},
         {"header", "SPEC", "For every request: 'x-team: search'", Flag::Kind::kList},
         {"ca-file",
          "FILE",
          "PEM certificates to trust [the system's]",
          Flag::Kind::kValue,
          {},
          true},
         {"timeout", "SECONDS", "A request that takes longer fails [600]"}}},
       workload_flags(),
       objective_flags()},
      run_replay};
}

}  // namespace tokenyard
