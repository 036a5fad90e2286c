// What a gateway reads: clients' and engines' bytes, and its own files.

#include <nlohmann/json.hpp>

#include "cluster/objects.h"
#include "cluster/resize.h"
#include "fuzz/target.h"
#include "gateway/setup.h"
#include "http/parser.h"
#include "wire/answer.h"
#include "wire/engine_report.h"
#include "wire/event_stream.h"
#include "wire/request.h"

namespace tokenyard {
namespace {

void fuzz_http(std::string_view bytes, const TempDir& /*dir*/) {
  using Step = http::Parser::Step;
  for (const size_t piece : {size_t{3}, bytes.size()}) {
    http::Parser parser(bytes.starts_with("HTTP") ? http::Parser::Side::kResponses
                                                  : http::Parser::Side::kRequests);
    std::string unread;
    for (size_t at = 0; at < bytes.size(); at += piece) {
      std::string_view rest = unread.append(bytes.substr(at, piece));
      for (Step step; (step = parser.next(rest)) != Step::kNeedMore;) {
        if (step == Step::kInvalid) throw Error(parser.fault(), "answer 400");
        const http::Head& head = parser.head();
        TY_CHECK(head.target.find_first_of(" \r\n") == std::string::npos);
        for (size_t i = 0; i < head.size(); ++i)
          TY_CHECK(head[i].name.find_first_of(" :\r\n") == std::string::npos);
      }
      unread.erase(0, unread.size() - rest.size());
    }
  }
}

// Whatever an engine would take must come out of the rewrite with our priority alone.
void fuzz_request(std::string_view bytes, const TempDir& /*dir*/) {
  std::string body(bytes);
  const std::optional<wire::RequestFacts> facts = wire::RequestReader(4).read(body);
  if (!facts) throw Error("no JSON object", "leave it to the engine");
  TY_CHECK(facts->prefix.empty() || facts->prefix.back().end_token == facts->prompt_tokens);
  const std::string rewritten = wire::with_priority(body, *facts, 77);
  if (body.find('\0') != std::string::npos || !nlohmann::json::accept(body)) return;
  nlohmann::json expected = nlohmann::json::parse(body);
  expected["priority"] = 77;
  TY_CHECK(nlohmann::json::parse(rewritten) == expected);
}

void fuzz_answer(std::string_view bytes, const TempDir& /*dir*/) {
  wire::AnswerReader reader;
  wire::Answer answer;
  wire::EventSplitter splitter;
  std::string relayed;
  for (size_t at = 0; at < bytes.size(); at += 5) {
    std::string_view input = bytes.substr(at, 5);
    while (const auto event = splitter.next(input)) {
      reader.read_event(*event, answer);
      relayed += *event;
    }
  }
  TY_CHECK(relayed.append(splitter.rest()) == bytes);
  wire::BodyEnds body;
  body.add(bytes);
  reader.read_body(body, answer);
  const auto metrics = wire::read_engine_metrics(bytes);
  if (!metrics && !wire::read_model_list(bytes) && answer.token_events == 0)
    throw Error("nothing in it is known", "pass it on unread");
  const auto report = metrics.value_or(wire::EngineReport());
  TY_CHECK(report.waiting >= 0 && report.running >= 0 && report.kv_usage >= 0 &&
           report.kv_usage <= 1);
}

void fuzz_state(std::string_view bytes, const TempDir& dir) {
  if (!bytes.starts_with('{')) {
    gateway::ApiKeys keys;
    keys.add_file(dir.write("keys", bytes), std::vector<RequestClass>{{"batch"}});
    return TY_CHECK(!keys.empty());
  }
  dir.write("state.json", bytes);
  const gateway::OverrideStore store(dir.path());
  const gateway::Setup setup = make_setup(std::make_shared<gateway::Config>(), store.read(),
                                          [&](const std::string& id) { return store.load(id); });
  TY_CHECK(!setup.policies.empty());
}

void fuzz_kubernetes(std::string_view bytes, const TempDir& /*dir*/) {
  const nlohmann::json list = cluster::parse_object(bytes);
  if (!list.is_object()) throw Error("no JSON object", "keep the last that was read");
  std::vector<cluster::Candidate> pods;
  for (const nlohmann::json& item : cluster::list_at(list, {"items"})) {
    for (const cluster::Endpoint& endpoint : cluster::read_endpoints(item, ""))
      TY_CHECK(http::parse_url(endpoint.url).text() == endpoint.url);
    pods.push_back({cluster::read_pod(item), {}, true});
  }
  const cluster::Move move = cluster::next_move(pods, 3, 1, false);
  TY_CHECK(move.kind != cluster::Move::Kind::kScale || (move.replicas >= 1 && move.replicas < 3));
}

const FuzzRegistration kKubernetes({"kubernetes", fuzz_kubernetes, {"src/cluster/objects.cpp"}});
const FuzzRegistration kHttp({"http", fuzz_http, {"src/http/parser.cpp"}});
const FuzzRegistration kRequest({"request-body", fuzz_request, {"src/wire/request.cpp"}});
const FuzzRegistration kAnswer({"engine-answer",
                                fuzz_answer,
                                {"src/wire/answer.cpp", "src/wire/engine_report.cpp"}});
const FuzzRegistration kState({"gateway-files",
                               fuzz_state,
                               {"src/gateway/overrides.cpp", "src/gateway/config.cpp"}});

}  // namespace
}  // namespace tokenyard
