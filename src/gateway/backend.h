#pragma once

#include <functional>
#include <unordered_set>

#include "gateway/condition.h"
#include "gateway/demand.h"
#include "gateway/job.h"
#include "gateway/monitor.h"

namespace tokenyard::gateway {

// One engine's server, and all that is known of it.
class Backend : Monitor::Subject {
 public:
  enum class News { kState, kModels, kMetrics, kRestart };
  using Tell = std::function<void(Backend&, News)>;

  Backend(Context& context, uint64_t number, const BackendSpec& spec, Tell tell);

  void update(const BackendSpec& spec);
  const BackendSpec& spec() const { return spec_; }
  const std::shared_ptr<http::Origin>& origin() const { return origin_; }
  std::string own_headers() const override;  // Its key, if it has one.

  // The first is the base model. Empty if it does not say.
  const std::vector<wire::ListedModel>& models() const { return models_; }
  const std::optional<wire::EngineReport>& report() const { return report_; }  // While fresh.
  Nanos report_ns() const { return report_ns_; }
  bool was_up_before() const { return ups_ > 1; }

  bool usable() const { return !drained && !removed && condition.usable(context_.now()); }
  bool is_up() const { return condition.state(context_.now()) > Condition::State::kDown; }
  std::string_view state_name() const;
  void log_change(std::string_view reason);  // If its state is not the one last logged.

  void on_progress() { progress_ns_ = context_.now(); }
  bool silent_since(Nanos instant) const { return progress_ns_ <= instant; }
  void stall();

  const uint64_t id;
  const std::string name;  // Its URL.
  Condition condition;
  bool drained = false;
  bool removed = false;  // It goes once its last request ends.
  std::unordered_set<Job*> jobs;
  EndingCounts endings;
  Odometer odometer;

  // Its place, once its model is known.
  std::shared_ptr<Pool> pool;
  int replica = -1;
  http::Timer wake;  // For a change of state that only takes time.

 private:
  void on_check(Monitor::Check check) override;
  void on_scrape(const std::optional<wire::EngineReport>& report) override;
  void set_models(std::vector<wire::ListedModel> models);
  void watch_for_stall();

  Context& context_;
  BackendSpec spec_;
  Tell tell_;
  std::shared_ptr<http::Origin> origin_;
  std::vector<wire::ListedModel> models_;
  std::optional<wire::EngineReport> report_;
  Nanos report_ns_ = 0;
  std::optional<double> started_at_;  // The latest, as several servers may share an address.
  int ups_ = 0;
  std::string_view logged_state_;
  Nanos progress_ns_ = 0;
  double silence_ = 0;  // For which requests have waited since then, as a share of the limit.
  Nanos watched_ns_ = 0;
  Monitor monitor_;
  http::Timer watchdog_;
};

}  // namespace tokenyard::gateway
