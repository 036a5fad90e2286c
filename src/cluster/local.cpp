#include "cluster/local.h"

#include <boost/algorithm/string/replace.hpp>
#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "http/address.h"

namespace tokenyard::cluster {
namespace {

constexpr Nanos kTendNs = 100 * kMillisecond;
constexpr Nanos kGraceNs = 30 * kSecond;        // Between SIGTERM and SIGKILL.
constexpr Nanos kKillWaitNs = 5 * kSecond;      // For a killed one, when the gateway stops.
constexpr Nanos kHealthyRunNs = 600 * kSecond;  // After which earlier crashes are forgotten.
constexpr int kBackOffDoublings = 8;

int free_port() {
  http::Address address = http::resolve("127.0.0.1", 0).front();
  http::listen_at(address, false);
  return address.port();
}

}  // namespace

LocalDriver::LocalDriver(http::Loop& loop, LocalConfig config, int replicas, Hooks hooks)
    : loop_(loop),
      config_(std::move(config)),
      hooks_(std::move(hooks)),
      replicas_(replicas),
      timer_(loop, [this] { reconcile(); }) {
  timer_.set_after(0);
}

void LocalDriver::follow(Orders orders) {
  orders_ = std::move(orders);
  if (!on_stopped_) reconcile();
}

void LocalDriver::stop(std::function<void()> done) {
  on_stopped_ = std::move(done);
  orders_ = {.drain_limit_ns = 0};
  for (Replica& replica : replicas_) replica.draining_ns = loop_.now();
  reconcile();
}

int LocalDriver::count() const {
  return static_cast<int>(std::ranges::count_if(replicas_, &Replica::counts));
}

void LocalDriver::reconcile() {
  timer_.set_after(kTendNs);
  if (orders_.frozen) {
    resize(static_cast<int>(std::ranges::count(replicas_, kNever, &Replica::stopping_ns)));
  } else if (orders_.replicas) {
    resize(*orders_.replicas);
  }
  for (auto replica = replicas_.begin(); replica != replicas_.end();)
    replica = tend(*replica) ? std::next(replica) : replicas_.erase(replica);
  if (on_stopped_ && replicas_.empty()) {
    timer_.cancel();
    return on_stopped_();
  }

  FleetState state{.target = count(), .current = true, .leading = true, .failures = failures_};
  for (const Replica& replica : replicas_) {
    state.draining += !replica.counts();
    if (replica.process && replica.stopping_ns == kNever)
      state.members.push_back({replica.url, !replica.counts()});
  }
  hooks_.on_state(state);
}

void LocalDriver::resize(int wanted) {
  for (Replica& replica : replicas_) {
    if (replica.counts() || replica.stopping_ns != kNever || count() >= wanted) continue;
    replica.draining_ns = kNever;
    hooks_.log(fmt::format("replica {} stays, and its drain is cancelled", replica.url));
  }
  for (int missing = wanted - count(); missing > 0; --missing) replicas_.emplace_back();
  // Those that serve nobody go first.
  const auto worth = [&](const Replica& replica) {
    const Usage usage = orders_.usage_of(replica.url);
    return std::tuple(!replica.counts(), replica.process.has_value(), usage.usable, usage.in_flight,
                      -replica.start_ns);
  };
  for (int surplus = count() - wanted; surplus > 0; --surplus)
    std::ranges::min_element(replicas_, {}, worth)->draining_ns = loop_.now();
}

bool LocalDriver::tend(Replica& replica) {
  const Nanos now = loop_.now();
  if (!replica.process) {
    if (replica.counts() && now >= replica.start_ns) start(replica);
    return replica.counts();
  }
  if (const std::optional<std::string> ending = replica.process->ending()) {
    replica.process.reset();
    if (replica.counts()) {
      back_off(replica, fmt::format("replica {} ended with {}", replica.url, *ending));
    } else {
      hooks_.log(fmt::format("replica {} has stopped", replica.url));
    }
    return replica.counts();
  }
  if (replica.stopping_ns != kNever) {
    if (now - replica.stopping_ns >= kGraceNs) replica.process->kill();
    return !on_stopped_ || now - replica.stopping_ns < kGraceNs + kKillWaitNs;
  }
  if (replica.counts()) return true;
  const bool drained = orders_.is_drained(replica.url, replica.draining_ns, now);
  if (!drained && now - replica.draining_ns < orders_.drain_limit_ns) return true;
  hooks_.log(fmt::format("stopping replica {}{}", replica.url,
                         drained ? "" : ", whose drain has run out of time"));
  replica.process->terminate();
  replica.stopping_ns = now;
  return true;
}

void LocalDriver::start(Replica& replica) {
  // A replica that is stopping keeps its GPUs until it has gone.
  const auto gpus = std::ranges::find_if(config_.gpus, [&](const std::string& entry) {
    return std::ranges::none_of(replicas_, [&](auto& r) { return r.process && r.gpus == entry; });
  });
  if (gpus == config_.gpus.end() && !config_.gpus.empty()) return;
  Child::Environment environment{{"TOKENYARD_ADMIN_TOKEN", std::nullopt}};
  if (!config_.gpus.empty())
    environment["CUDA_VISIBLE_DEVICES"] = environment["HIP_VISIBLE_DEVICES"] = replica.gpus = *gpus;
  replica.start_ns = loop_.now();
  try {
    // One that is still loading may not have taken its port yet.
    const std::string port = std::to_string(free_port());
    const std::string url = "http://127.0.0.1:" + port;
    if (std::ranges::count(replicas_, url, &Replica::url) > 0) return;
    std::vector<std::string> words = config_.command;
    for (std::string& word : words) {
      boost::replace_all(word, "{port}", port);
      boost::replace_all(word, "{gpus}", replica.gpus);
    }
    const pid_t id = replica.process.emplace(std::move(words), environment).id();
    replica.url = url;
    hooks_.log(fmt::format("started replica {} as process {}{}{}", url, id,
                           replica.gpus.empty() ? "" : " on GPUs ", replica.gpus));
  } catch (const Error& error) {
    back_off(replica, error.what());
  }
}

void LocalDriver::back_off(Replica& replica, std::string_view cause) {
  if (loop_.now() - replica.start_ns > kHealthyRunNs) replica.crashes = 0;
  const Nanos wait_ns = kSecond << std::min(replica.crashes++, kBackOffDoublings);
  replica.start_ns = loop_.now() + wait_ns;
  ++failures_;
  hooks_.log(fmt::format("{}; another starts in {} s", cause, wait_ns / kSecond));
}

}  // namespace tokenyard::cluster
