#include "cluster/kube_api.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <cctype>

#include "base/text.h"
#include "cluster/objects.h"
#include "io/file.h"

namespace tokenyard::cluster {
namespace {

constexpr size_t kMaxTokenBytes = 64 << 10;
constexpr size_t kMaxAnswerBytes = 64 << 20;
constexpr size_t kLongestTrouble = 400;
constexpr Nanos kShortestCallNs = 5 * kSecond;

std::string read_token(const std::string& path) {
  std::string token(trim(read_file(path, kMaxTokenBytes)));
  if (token.empty()) throw Error(printable(path) + " has no token", "check --kube-token-file");
  return token;
}

std::string trouble_with(const http::Fetch::Result& result, const nlohmann::json& body) {
  if (result.failure) return result.failure->reason;
  if (!body.is_object()) return fmt::format("its answer, {}, is no JSON object", result.status);
  if (result.status / 100 == 2) return "";
  return fmt::format("{} {}", result.status, text_at(body, {"message"}).substr(0, kLongestTrouble));
}

}  // namespace

KubeApi::KubeApi(http::Loop& event_loop, KubeConfig its_config, Log its_log)
    : loop(event_loop), config(std::move(its_config)), log(std::move(its_log)) {
  if (!config.token_file.empty()) token_ = read_token(config.token_file);
  std::optional<http::TlsContext> tls;
  if (config.server.tls) tls = http::TlsContext::for_client(config.ca_file);
  origin_ = http::Origin::make(loop, config.server, tls);
}

std::string KubeApi::headers() {
  std::string lines = "accept: application/json\r\nuser-agent: tokenyard\r\n";
  if (config.token_file.empty()) return lines;
  try {
    token_ = read_token(config.token_file);
    on_success("read the token");
  } catch (const Error& error) {
    on_failure("read the token", error.what());  // The last may still be good.
  }
  http::add_header(lines, "authorization", "Bearer " + token_);
  return lines;
}

void KubeApi::on_failure(const std::string& deed, const std::string& trouble) {
  ++failures_;
  if (std::exchange(troubles_[deed], trouble) != trouble)
    log(fmt::format("kubernetes: cannot {}: {}", deed, trouble));
}

void KubeApi::on_success(const std::string& deed) {
  if (troubles_.erase(deed) > 0) log(fmt::format("kubernetes: can {} again", deed));
}

KubeCall::KubeCall(KubeApi& api) : api_(api), fetch_(api.loop, kMaxAnswerBytes) {}

void KubeCall::get(const std::string& deed, const std::string& path, Done done) {
  send(deed, "GET", path, "", std::move(done));
}

void KubeCall::create(const std::string& deed, const std::string& path,
                      const nlohmann::json& object, Done done) {
  send(deed, "POST", path, object.dump(), std::move(done));
}

void KubeCall::merge(const std::string& deed, const std::string& path, const nlohmann::json& patch,
                     Done done) {
  send(deed, "PATCH", path, patch.dump(), std::move(done));
}

void KubeCall::send(const std::string& deed, std::string_view method, const std::string& path,
                    std::string body, Done done) {
  fetch_.cancel();
  body_ = std::move(body);
  std::string headers = api_.headers();
  if (!body_.empty()) {
    http::add_header(headers, "content-type",
                     method == "PATCH" ? "application/merge-patch+json" : "application/json");
  }
  auto finish = [this, deed, done = std::move(done)](const http::Fetch::Result& result) {
    const nlohmann::json json = parse_object(result.body);
    const bool senseless = result.status / 100 == 2 && !json.is_object();
    const Answer answer{senseless ? 0 : result.status, json, trouble_with(result, json)};
    // A conflict or an expired version is the protocol at work.
    if (answer.ok()) {
      api_.on_success(deed);
    } else if (answer.status != 409 && answer.status != 410) {
      api_.on_failure(deed, answer.trouble);
    }
    done(answer);
  };
  fetch_.start(api_.origin(), {method, path, headers, body_},
               std::max(api_.config.lease_ns / 3, kShortestCallNs), std::move(finish));
}

}  // namespace tokenyard::cluster
