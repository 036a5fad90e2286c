#include "cluster/kubernetes.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "cluster/lease.h"
#include "cluster/resize.h"
#include "cluster/watch.h"

namespace tokenyard::cluster {
namespace {

constexpr Nanos kReleaseNs = 2 * kSecond;

// Each round reads the workload's scale, and then makes at most one move.
class KubernetesDriver : public Driver {
 public:
  KubernetesDriver(http::Loop& loop, const KubeConfig& config, Hooks hooks);

  void follow(Orders orders) override;
  void stop(std::function<void()> done) override;
  void freeze(bool frozen, const Done& done) override { lease_->freeze(frozen, done); }

 private:
  void on_change() { report_timer_.set_after(0); }
  void read_slices();
  void read_pods();
  void report();
  void hurry();
  void read_scale();
  void on_scale(const nlohmann::json& scale);
  std::vector<Candidate> candidates() const;
  bool is_current() const;
  void act(const std::string& version);
  void set_scale(int replicas, const std::string& version);
  void set_draining(const Pod& pod, bool draining);

  Hooks hooks_;
  KubeApi api_;
  const KubeConfig& config_ = api_.config;
  std::string scale_path_;
  Orders orders_;
  FleetState state_;

  Watch slices_;
  std::optional<Watch> pod_watch_;
  std::optional<Lease> lease_;
  std::vector<Endpoint> endpoints_;
  bool endpoints_known_ = false;
  std::vector<Pod> pods_;  // The active ones.
  std::string selector_;
  std::optional<int> replicas_;
  Nanos scale_read_ns_ = 0;

  std::map<std::string, Nanos> draining_since_;  // By uid, as far as this gateway has seen.
  Nanos predictable_ns_;                         // When a shrink last was.
  std::optional<Pod> awaited_;                   // A change of ours that the watch has not shown.

  KubeCall call_;
  http::Timer round_timer_;
  http::Timer report_timer_;
  std::optional<http::Timer> stop_timer_;
};

KubernetesDriver::KubernetesDriver(http::Loop& loop, const KubeConfig& config, Hooks hooks)
    : hooks_(std::move(hooks)),
      api_(loop, config, hooks_.log),
      scale_path_(config.path(config.workload.api, config.workload.resource) + "/" +
                  config.workload.name + "/scale"),
      slices_(api_, "discovery.k8s.io/v1", "endpointslices",
              "kubernetes.io/service-name=" + config.service, [this] { on_change(); }),
      predictable_ns_(loop.now()),
      call_(api_),
      round_timer_(loop, [this] { read_scale(); }),
      report_timer_(loop, [this] { report(); }) {
  if (!config.lease.empty()) lease_.emplace(api_, [this] { on_change(); });
  if (!config.workload.name.empty()) round_timer_.set_after(0);
}

void KubernetesDriver::follow(Orders orders) {
  const bool news = orders.replicas != orders_.replicas || orders.frozen != orders_.frozen ||
                    orders.epoch != orders_.epoch;
  orders_ = std::move(orders);
  if (lease_) lease_->share(orders_.backlog);
  if (news && state_.leading) hurry();
}

void KubernetesDriver::stop(std::function<void()> done) {
  round_timer_.cancel();
  call_.cancel();
  if (!lease_) return done();
  stop_timer_.emplace(api_.loop, done).set_after(kReleaseNs);
  lease_->release(done);
}

// Not during a call, which sets the timer when it ends.
void KubernetesDriver::hurry() {
  if (round_timer_.when() != kNever) round_timer_.set_after(0);
}

// A pod of a dual-stack Service is in two slices, as is one that moves between them.
void KubernetesDriver::read_slices() {
  std::vector<Endpoint> all;
  try {
    for (const auto& entry : slices_.objects())
      std::ranges::move(read_endpoints(entry.second, config_.port), std::back_inserter(all));
  } catch (const Error& error) {
    endpoints_known_ = false;
    return api_.on_failure("use the service", fmt::format("{}; {}", error.what(), error.hint()));
  }
  api_.on_success("use the service");
  // IPv4 before IPv6, and a pod that has taken over an address before the one that had it.
  std::ranges::sort(all, {}, [](auto& one) { return std::tie(one.url, one.terminating); });
  if (all.empty() && slices_.listed_ns() && (!endpoints_known_ || !endpoints_.empty()))
    hooks_.log(fmt::format("the Service {} has no endpoints, or does not exist", config_.service));
  std::set<std::string> seen;
  endpoints_.clear();
  for (const Endpoint& one : all) {
    if (seen.insert(one.url).second && (one.pod.empty() || seen.insert(one.pod).second))
      endpoints_.push_back(one);
  }
  endpoints_known_ = slices_.listed_ns().has_value();
}

void KubernetesDriver::read_pods() {
  if (!pod_watch_ || !pod_watch_->listed_ns()) return;
  pods_.clear();
  const std::map<std::string, Nanos> before = std::exchange(draining_since_, {});
  for (const auto& entry : pod_watch_->objects()) {
    const Pod pod = read_pod(entry.second);
    if (pod.active) pods_.push_back(pod);
    if (pod.draining)
      draining_since_[pod.uid] = before.contains(pod.uid) ? before.at(pod.uid) : api_.loop.now();
  }
  if (!awaited_) return;
  const auto pod = std::ranges::find(pods_, awaited_->uid, &Pod::uid);
  if (pod != pods_.end() && pod->draining != awaited_->draining) return;
  awaited_.reset();
  hurry();
}

bool KubernetesDriver::is_current() const {
  if (!slices_.current() || !endpoints_known_) return false;
  return config_.workload.name.empty() ||
         (replicas_ && api_.loop.now() - scale_read_ns_ < config_.lease_ns && pod_watch_ &&
          pod_watch_->current());
}

void KubernetesDriver::report() {
  report_timer_.set_after(config_.round_ns());
  read_slices();
  read_pods();
  FleetState state{.current = is_current(), .epoch = state_.epoch, .failures = api_.failures()};
  std::set<std::string> draining;
  if (pod_watch_) {
    // Also one that is being deleted, whose endpoint may not say so yet.
    for (const auto& [name, object] : pod_watch_->objects()) {
      const Pod pod = read_pod(object);
      if (pod.draining || !pod.active) draining.insert(name);
    }
  }
  for (const Endpoint& one : endpoints_) {
    if (one.terminating ? one.serving : one.ready)
      state.members.push_back({one.url, one.terminating || draining.contains(one.pod)});
  }
  state.draining = static_cast<int>(std::ranges::count(pods_, true, &Pod::draining));
  if (config_.workload.name.empty() && slices_.listed_ns()) {
    state.target = std::ranges::count(endpoints_, false, &Endpoint::terminating);
  } else if (replicas_ && (state_.target || state.current)) {
    state.target = target_of(candidates(), *replicas_);
  }
  if (lease_) {
    state.leading = lease_->held();
    state.frozen = lease_->frozen();
    state.peers = lease_->peers();
  }
  if (state.leading != state_.leading)
    hooks_.log(state.leading ? "this gateway holds the lease" : "this gateway has lost the lease");
  state.epoch += std::tie(state.leading, state.frozen, state.current) !=
                 std::tie(state_.leading, state_.frozen, state_.current);
  state_ = std::move(state);
  hooks_.on_state(state_);
}

void KubernetesDriver::read_scale() {
  call_.get("read the scale", scale_path_, [this](const KubeCall::Answer& answer) {
    round_timer_.set_after(config_.round_ns());
    if (answer.ok()) on_scale(answer.body);
  });
}

void KubernetesDriver::on_scale(const nlohmann::json& scale) {
  const std::string selector = text_at(scale, {"status", "selector"});
  const std::string version = text_at(scale, {"metadata", "resourceVersion"});
  if (selector.empty() || version.empty())
    return api_.on_failure("find the pods", "the workload's scale has no selector");
  api_.on_success("find the pods");
  if (std::exchange(selector_, selector) != selector)
    pod_watch_.emplace(api_, "v1", "pods", selector, [this] { on_change(); });
  const int replicas = count_at(scale, {"spec", "replicas"}).value_or(0);  // 0 is left out.
  if (replicas_ && replicas != *replicas_ && state_.leading)
    hooks_.log(fmt::format("someone else has scaled the workload to {}", replicas));
  state_.epoch += std::exchange(replicas_, replicas) != replicas;
  scale_read_ns_ = api_.loop.now();
  report();
  if (is_predictable(candidates(), replicas)) predictable_ns_ = api_.loop.now();
  if (state_.leading && state_.current) act(version);
}

std::vector<Candidate> KubernetesDriver::candidates() const {
  const Nanos now = api_.loop.now();
  std::map<std::string_view, std::string> urls;
  for (const Endpoint& one : endpoints_) urls[one.pod] = one.url;
  std::vector<Candidate> all;
  for (const Pod& pod : pods_) {
    const std::string& url = urls[pod.name];
    Candidate& candidate = all.emplace_back(Candidate{pod, orders_.usage_of(url)});
    if (!pod.draining) continue;
    // A round gives the other gateways, and the controller, time to see the annotations.
    const Nanos quiet_ns = draining_since_.at(pod.uid) + config_.round_ns();
    candidate.drained =
        orders_.is_drained(url, quiet_ns, now) || now - quiet_ns >= orders_.drain_limit_ns;
  }
  return all;
}

void KubernetesDriver::act(const std::string& version) {
  const Nanos now = api_.loop.now();
  const bool frozen = orders_.frozen || state_.frozen;
  if (!frozen && (!orders_.replicas || orders_.epoch != state_.epoch)) return;
  const Move move = next_move(candidates(), *replicas_, frozen ? *replicas_ : *orders_.replicas,
                              now - predictable_ns_ >= orders_.drain_limit_ns);
  if (move.kind == Move::Kind::kNone) return;
  if (move.kind == Move::Kind::kScale && move.replicas > *replicas_)
    return set_scale(move.replicas, version);
  // A watch may lag or hang unseen, and removing the wrong pod cannot be undone.
  if (std::exchange(awaited_, std::nullopt)) return pod_watch_->list_again();
  if (move.kind != Move::Kind::kScale)
    return set_draining(move.pod, move.kind == Move::Kind::kDrain);
  if (now - *pod_watch_->listed_ns() > 2 * config_.round_ns()) return pod_watch_->list_again();
  set_scale(move.replicas, version);
}

void KubernetesDriver::set_scale(int replicas, const std::string& version) {
  round_timer_.cancel();
  const nlohmann::json patch = {{"metadata", {{"resourceVersion", version}}},
                                {"spec", {{"replicas", replicas}}}};
  call_.merge("set the scale", scale_path_, patch, [=, this](const KubeCall::Answer& answer) {
    round_timer_.set_after(answer.ok() ? 0 : config_.round_ns());
    if (!answer.ok()) return;
    hooks_.log(fmt::format("scaled {}/{} from {} to {}", config_.workload.resource,
                           config_.workload.name, *replicas_, replicas));
    replicas_ = replicas;
    on_change();
  });
}

void KubernetesDriver::set_draining(const Pod& pod, bool draining) {
  using nlohmann::json;
  round_timer_.cancel();
  const json own = pod.own_cost.empty() ? json() : json(pod.own_cost);
  const json notes = {{kDrainingKey, draining ? json("true") : json()},
                      {kCostKey, draining ? json(std::to_string(pod.cost)) : own},
                      {kEarlierCostKey, draining ? own : json()}};
  // A StatefulSet's pod may have been replaced by another of its name.
  const json patch = {{"metadata", {{"uid", pod.uid}, {"annotations", notes}}}};
  call_.merge("annotate a pod", config_.path("v1", "pods/" + http::percent_encode(pod.name)), patch,
              [=, this](const KubeCall::Answer& answer) {
                round_timer_.set_after(config_.round_ns());
                if (!answer.ok()) return;
                hooks_.log(fmt::format("pod {} {}", pod.name,
                                       draining ? "drains" : "stays, and its drain is cancelled"));
                awaited_ = Pod{.uid = pod.uid, .draining = draining};
                on_change();
              });
}

}  // namespace

std::unique_ptr<Driver> make_kubernetes_driver(http::Loop& loop, const KubeConfig& config,
                                               Driver::Hooks hooks) {
  return std::make_unique<KubernetesDriver>(loop, config, std::move(hooks));
}

}  // namespace tokenyard::cluster
