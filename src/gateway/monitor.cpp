#include "gateway/monitor.h"

namespace tokenyard::gateway {
namespace {

using Verdict = Monitor::Check::Verdict;

constexpr size_t kMaxProbeBytes = 16 << 20;
constexpr Nanos kProbeTimeoutNs = 5 * kSecond;

// Such a server has no health check, or none for us, but it does answer.
bool lacks_endpoint(int status) {
  return status == 401 || status == 403 || status == 404 || status == 405 || status == 501;
}

}  // namespace

Monitor::Monitor(Context& context, std::shared_ptr<http::Origin> origin, Subject& subject)
    : context_(context),
      origin_(std::move(origin)),
      subject_(subject),
      check_(context.loop, kMaxProbeBytes),
      scrape_(context.loop, kMaxProbeBytes),
      check_timer_(context.loop,
                   [this] { get(check_, "/health", [this](auto& result) { on_health(result); }); }),
      scrape_timer_(context.loop, [this] {
        get(scrape_, "/metrics", [this](auto& result) { on_metrics(result); });
      }) {
  check_timer_.set_after(0);
  scrape_timer_.set_after(0);
}

void Monitor::get(http::Fetch& fetch, std::string_view target, http::Fetch::Done done) {
  fetch.start(origin_, {.target = target, .headers = subject_.own_headers()}, kProbeTimeoutNs,
              std::move(done));
}

void Monitor::on_health(const http::Fetch::Result& health) {
  if (health.failure) {
    using Kind = http::Failure::Kind;
    if (health.failure->kind == Kind::kLocal) return check_timer_.set_after(kSecond);
    const bool unreachable = health.failure->kind == Kind::kUnreachable;
    return finish_check(
        {unreachable ? Verdict::kUnreachable : Verdict::kNoAnswer, health.failure->reason});
  }
  if (health.status / 100 != 2 && !lacks_endpoint(health.status))
    return finish_check({Verdict::kFailed, fmt::format("/health gave {}", health.status)});
  get(check_, "/v1/models", [this, healthy = health.status / 100 == 2](const auto& list) {
    if (list.status == 200)
      return finish_check({Verdict::kPassed, "", wire::read_model_list(list.body)});
    if (healthy || lacks_endpoint(list.status)) return finish_check({Verdict::kPassed});
    finish_check({Verdict::kFailed, "it has no /health, and /v1/models failed"});
  });
}

void Monitor::finish_check(Check check) {
  check_timer_.set_after(context_.config().health.health_interval_ns);
  subject_.on_check(std::move(check));
}

// The same back end's scrapes keep their distance, even after one that was slow.
void Monitor::on_metrics(const http::Fetch::Result& result) {
  scrape_timer_.set_after(context_.config().health.scrape_interval_ns);
  subject_.on_scrape(result.status == 200 ? wire::read_engine_metrics(result.body) : std::nullopt);
}

}  // namespace tokenyard::gateway
