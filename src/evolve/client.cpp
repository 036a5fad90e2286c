#include "evolve/client.h"

#include <boost/algorithm/hex.hpp>
#include <fmt/core.h>

#include "base/text.h"
#include "evolve/growth.h"
#include "http/url.h"
#include "io/download.h"
#include "lab/conversation.h"

namespace tokenyard::evolve {
namespace {

using lab::Json;

constexpr size_t kLongestNote = 900;

}  // namespace

GatewayClient::GatewayClient(const std::string& url, std::string token)
    : url_(http::parse_api_url(url).text()), token_(std::move(token)) {
  if (url_.ends_with("/admin")) url_.resize(url_.size() - 6);
  if (token_.empty())
    throw Error("there is no admin token",
                "set TOKENYARD_ADMIN_TOKEN to the gateway's --admin-token");
}

Json GatewayClient::call(const std::string& path, const Json& posted) const {
  return posted.is_null() ? send("GET", path, "") : send("POST", path, lab::compact(posted));
}

Json GatewayClient::send(const std::string& method, const std::string& path,
                         std::string_view body) const {
  Download answer;
  try {
    answer = download(url_ + "/admin" + path, {.limit_bytes = size_t{256} << 20,
                                               .bearer_token = token_,
                                               .method = method,
                                               .body = std::string(body)});
  } catch (const Error& error) {
    throw Unreachable(error.what(),
                      "give --gateway the address of `tokenyard serve`, or of its --admin-port");
  }
  const adapt::Tree tree(answer.body, adapt::Side::kAnswer);
  if (answer.status == 200 && tree.root().kind == adapt::Kind::kObject)
    return Json::parse(answer.body);
  const adapt::Node* message = tree.root().find("error.message");
  if (answer.status == 400 && message) {
    const size_t hint = std::min(message->text.rfind("; "), message->text.size());
    throw Error(printable(message->text.substr(0, hint)),
                printable(message->text.substr(std::min(hint + 2, message->text.size()))));
  }
  const std::string said =
      fmt::format("{} answered {}{}{}", url_, answer.status, message ? ": " : "",
                  message ? printable(message->text) : "");
  if (answer.status >= 500) throw Unreachable(said, "try again");
  throw Error(said, answer.status == 401
                        ? "give the gateway's own --admin-token"
                        : "check that it is a gateway's admin address, and has an --admin-token");
}

Json GatewayClient::status(bool with_history) const {
  Json json = call(with_history ? "/evolution?history=1" : "/evolution");
  if (json.contains("drifts") && json.contains("adapters")) return json;
  throw Error(url_ + " is not a Tokenyard gateway", "check --gateway");
}

std::vector<adapt::Sample> GatewayClient::samples(const std::string& drift) const {
  std::vector<adapt::Sample> samples;
  const Json answer = call("/evolution/samples?drift=" + drift);
  for (const Json& sample : answer.at("samples")) samples.push_back(adapt::read_sample(sample));
  return samples;
}

Task GatewayClient::task_for(std::string_view drift) const {
  std::vector<std::string> ids;
  const Json now = status();
  for (const Json& each : now["drifts"]) {
    if (each["id"].get<std::string>().starts_with(drift)) ids.push_back(each["id"]);
  }
  if (ids.size() != 1) {
    throw Error(fmt::format("{} has the id {}", ids.empty() ? "no drift" : "more than one drift",
                            quote(drift)),
                "`tokenyard evolve --status` lists them");
  }
  Task task{ids[0], samples(ids[0])};
  if (task.samples.empty())
    throw Error("the drift " + ids[0] + " has no samples",
                "wait for it to recur, with --evolve on");
  return task;
}

std::vector<adapt::Recording> GatewayClient::recordings() const {
  return call("/evolution/recordings").at("recordings");
}

std::string GatewayClient::submit(const Product& product) const {
  return call("/adapters", {{"module", boost::algorithm::hex(product.module->bytes())},
                            {"kind", mediate::Binding::kKindNames.at(product.kind)},
                            {"drift", product.drift},
                            {"name", product.name},
                            {"note", lab::clipped("from " + product.author, kLongestNote)},
                            {"touches", product.touches},
                            {"needs_approval", product.needs_approval}})
      .at("id");
}

void GatewayClient::promote(const std::string& id) const {
  call("/adapters/promote", {{"id", id}});
}

void GatewayClient::roll_back(const std::string& id, const std::string& reason) const {
  call("/adapters/rollback", {{"id", id}, {"reason", lab::clipped(reason, kLongestNote)}});
}

void GatewayClient::note(const std::string& drift, const std::string& text,
                         bool for_operator) const {
  call("/evolution/notes", {{"drift", drift},
                            {"note", lab::clipped(text, kLongestNote)},
                            {"for_operator", for_operator}});
}

Json read_maturity(const GatewayClient& gateway) {
  Json json = {{"gateway", gateway.url()}, {"growth", nullptr}};
  json.update(gateway.status(true));
  const auto times_s = json["anomaly_times_s"].get<std::vector<double>>();
  if (const auto fit = fit_growth(times_s, json["duration_s"], json["anomaly_stride"])) {
    json["growth"] = {{"anomalies", fit->anomalies},
                      {"duration_s", fit->duration_s},
                      {"beta", fit->beta},
                      {"beta_low", fit->beta_low},
                      {"beta_high", fit->beta_high},
                      {"lambda", fit->lambda},
                      {"mtba_s", fit->mtba_s},
                      {"cumulative_mtba_s", fit->cumulative_mtba_s},
                      {"cramer_von_mises", fit->cramer_von_mises},
                      {"p_value", fit->p_value}};
  }
  return json;
}

}  // namespace tokenyard::evolve
