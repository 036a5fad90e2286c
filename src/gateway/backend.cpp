#include "gateway/backend.h"

#include <algorithm>
#include <cstdlib>

#include "io/json.h"

namespace tokenyard::gateway {
namespace {

constexpr int kStaleScrapes = 3;
constexpr int kLooksPerStall = 10;

}  // namespace

Backend::Backend(Context& context, uint64_t number, const BackendSpec& spec, Tell tell)
    : id(number),
      name(spec.url.text()),
      condition(context.config().health),
      wake(context.loop, [this] { tell_(*this, News::kState); }),
      context_(context),
      tell_(std::move(tell)),
      origin_(http::Origin::make(context.loop, spec.url, context.config().backend_tls)),
      logged_state_(name_of(Condition::State::kUnknown)),
      monitor_(context, origin_, *this),
      watchdog_(context.loop, [this] { watch_for_stall(); }) {
  update(spec);
  watchdog_.set_after(0);
}

void Backend::update(const BackendSpec& spec) {
  const Config& config = context_.config();
  spec_ = spec;
  condition.set_rules(config.health);
  origin_->set_connect_timeout(config.deadlines.connect_ns);
  if (config.backend_tls) origin_->set_tls(*config.backend_tls);
  // At once, or its requests would go to another model until it is up.
  if (!spec.model.empty()) set_models(models_);
}

std::string Backend::own_headers() const {
  const char* own = spec_.key_variable.empty() ? nullptr : std::getenv(spec_.key_variable.c_str());
  const std::string_view key = own ? std::string_view(own) : context_.config().backend_key;
  std::string lines;
  if (!key.empty()) http::add_header(lines, "authorization", fmt::format("Bearer {}", key));
  return lines;
}

std::string_view Backend::state_name() const {
  if (drained || removed) return jobs.empty() ? "drained" : "draining";
  return name_of(condition.state(context_.now()));
}

void Backend::log_change(std::string_view reason) {
  if (std::exchange(logged_state_, state_name()) == state_name()) return;
  context_.log("back end {} is {}{}{}", name, logged_state_, reason.empty() ? "" : ": ", reason);
}

void Backend::on_check(Monitor::Check check) {
  using Verdict = Monitor::Check::Verdict;
  const Nanos now = context_.now();
  // A busy server may be slow to answer a check, but its tokens speak for it.
  if (check.verdict == Verdict::kNoAnswer &&
      !silent_since(now - context_.config().health.health_interval_ns)) {
    return;
  }
  const bool was_down = condition.state(now) <= Condition::State::kDown;
  const bool passed = check.verdict == Verdict::kPassed;
  condition.on_check(passed, now);
  if (check.verdict == Verdict::kUnreachable) condition.on_unreachable();
  ups_ += passed && was_down;
  if (passed) set_models(check.models ? std::move(*check.models) : models_);
  if (passed && was_down) tell_(*this, News::kRestart);
  log_change(check.reason);
  tell_(*this, News::kState);
}

void Backend::set_models(std::vector<wire::ListedModel> models) {
  if (!spec_.model.empty()) {
    std::erase_if(models, [](const wire::ListedModel& model) { return !model.adapter; });
    const std::string entry =
        fmt::format(R"({{"id":{},"object":"model","created":0,"owned_by":"tokenyard"}})",
                    json_string(spec_.model));
    models.insert(models.begin(), {spec_.model, false, entry});
  }
  if (std::exchange(models_, models) != models || !pool) tell_(*this, News::kModels);
}

void Backend::on_scrape(const std::optional<wire::EngineReport>& report) {
  const Nanos now = context_.now();
  if (!report) {
    // One lost reading is no reason to forget the last, but an old queue must not look present.
    if (!report_ || now - report_ns_ < kStaleScrapes * context_.config().health.scrape_interval_ns)
      return;
    report_.reset();
    return tell_(*this, News::kMetrics);
  }
  if (report_ && report->tokens_done != report_->tokens_done) on_progress();
  report_ = report;
  report_ns_ = now;
  const std::optional<double> started_before = started_at_;
  started_at_ = std::max(started_at_, report->started_at);
  const bool restarted = started_before && started_at_ > *started_before + 1;
  odometer.on_report(*report, restarted, now);
  if (restarted) {
    condition.on_restart(now);
    tell_(*this, News::kRestart);
    log_change("it restarted");
  }
  tell_(*this, News::kMetrics);
}

// Silence adds up across requests, since clients may each give up before the limit.
void Backend::watch_for_stall() {
  const Config& config = context_.config();
  const Nanos step_ns = ceil_div(config.health.stall_ns, kLooksPerStall);
  watchdog_.set_after(step_ns);
  if (!silent_since(std::exchange(watched_ns_, context_.now()))) {
    silence_ = 0;
    return;
  }
  using Wait = Job::Wait;
  const auto any = [&](Wait wait) {
    return std::ranges::any_of(jobs, [&](const Job* job) { return job->wait() == wait; });
  };
  // Unless the engine counts its tokens, a stream may only be queued behind work that we cannot
  // see.
  const bool unseen = any(Wait::kWholeAnswer);
  if (unseen && !any(Wait::kNextToken) && !(report_ && report_->tokens_done)) {
    silence_ += ratio(step_ns, std::max(config.deadlines.response_ns, config.health.stall_ns));
  } else if (unseen || any(Wait::kFirstToken) || any(Wait::kNextToken)) {
    silence_ += 1.0 / kLooksPerStall;
  }
  if (silence_ <= 1) return;
  stall();
  for (Job* job : std::vector(jobs.begin(), jobs.end())) job->on_stall();
}

void Backend::stall() {
  silence_ = 0;
  condition.on_stall(context_.now());
  log_change("its tokens have stopped");
  tell_(*this, News::kState);
}

}  // namespace tokenyard::gateway
