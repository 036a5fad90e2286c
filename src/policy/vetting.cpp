#include "policy/vetting.h"

#include <algorithm>
#include <array>
#include <queue>
#include <tuple>

#include "base/interrupt.h"
#include "policy/router.h"

namespace tokenyard {
namespace {

// Replicas take a second for a request on average, and run this many before they queue.
constexpr int kStageSlots = 16;
constexpr Nanos kStageLongestHold = kHour;

struct Scenario {
  const char* name = "";
  int replicas = 4;
  int requests = 600;
  double load = 0.5;  // Of what the fleet can serve.
  int classes = 1;
  bool known = true;  // Whether there are metrics and capacities.
  bool flapping = false;
  Nanos outage_ns = 0;  // No replica is ready before this.
  bool barred = false;
  bool pooled = false;
  bool growing = false;
};

constexpr Scenario kScenarios[] = {
    {.name = "one replica", .replicas = 1},
    {.name = "light load", .requests = 200, .load = 0.02},
    {.name = "large fleet", .replicas = 256},
    {.name = "overload", .replicas = 2, .requests = 2500, .load = 1.3},
    {.name = "several classes", .replicas = 2, .requests = 2500, .load = 1.3, .classes = 3},
    {.name = "no metrics", .classes = 2, .known = false},
    {.name = "unready replicas", .replicas = 8, .flapping = true},
    {.name = "no replica ready", .outage_ns = 5 * kSecond},
    {.name = "long queue", .replicas = 8, .requests = 1000, .load = 9, .outage_ns = kSecond},
    {.name = "barred replicas", .flapping = true, .barred = true},
    {.name = "prefill and decode pools", .pooled = true},
    {.name = "growing fleet", .replicas = 1, .growing = true}};

// A router with synthetic replicas behind it.
class Stage {
 public:
  Stage(const Policy& policy, const Scenario& scenario, uint64_t seed, Nanos starvation_ns)
      : scenario_(scenario),
        random_(seed),
        router_({policy, scenario.requests, kStageLongestHold, starvation_ns}, {0, 1, seed}, {},
                classes_of(scenario)),
        policy_(policy),
        result_{scenario.name, scenario.requests} {
    for (int i = 0; i < scenario.replicas; ++i) add_replica();
    for (uint64_t i = 0; i < prefixes_.size(); ++i) prefixes_[i] = {{{1, 64}, {i + 2, 256}}};
    Nanos arrival_ns = 0;
    for (int id = 0; id < scenario.requests; ++id) {
      arrival_ns +=
          from_seconds(random_.exponential() / (scenario.load * scenario.replicas * kStageSlots));
      cues_.push({arrival_ns, Cue::kArrival, id});
    }
    cues_.push({kSecond, Cue::kTick});
  }

  Rehearsal play() {
    try {
      while (result_.dispatched < result_.requests) step();
    } catch (const PolicyFault& fault) {
      result_.fault = fault;
    }
    return result_;
  }

  uint64_t history() const { return history_; }

 private:
  struct Cue {
    enum Kind { kArrival, kFirstToken, kFinish, kTick };
    Nanos time_ns;
    Kind kind;
    int id = 0;

    bool operator>(const Cue& other) const {
      return std::tie(time_ns, kind, id) > std::tie(other.time_ns, other.kind, other.id);
    }
  };

  static std::vector<RequestClass> classes_of(const Scenario& scenario) {
    std::vector<RequestClass> classes(scenario.classes);
    for (int i = 1; i < scenario.classes; ++i) classes[i].priority = i;
    if (scenario.classes > 1) classes[0].objectives = {kSecond, 50 * kMillisecond};
    return classes;
  }

  void add_replica() {
    const uint64_t index = free_ns_.size();
    ty_replica replica{.state = scenario_.outage_ns > 0 ? TY_STARTING : TY_READY,
                       .id = index + 1,
                       .role = TY_ROLE_BOTH,
                       .speed = 1};
    if (scenario_.pooled) replica.role = index % 2 == 0 ? TY_ROLE_PREFILL : TY_ROLE_DECODE;
    if (scenario_.known) {
      replica.prefill_tokens_per_s = 20'000;
      replica.cost_per_hour = 3;
      replica.decode_step_ns = 10 * kMillisecond;
      replica.kv_tokens = 200'000;
      replica.kv_block_tokens = 16;
      replica.max_running = kStageSlots;
    }
    router_.add_replica(replica, now_);
    free_ns_.emplace_back();
  }

  void step() {
    check_interrupt();
    now_ = std::min(cues_.top().time_ns, router_.next_wake_ns());
    if (const Cue cue = cues_.top(); cue.time_ns == now_) {
      cues_.pop();
      act(cue);
    }
    if (router_.expire(now_)) {
      throw PolicyFault(PolicyFault::Kind::kStarvation, policy_, "held a request for an hour",
                        "see to it that the oldest request goes in the end");
    }
    while (const std::optional<Dispatch> dispatch = router_.route(now_)) start(*dispatch);
  }

  void act(const Cue& cue) {
    switch (cue.kind) {
      case Cue::kArrival: return arrive(cue.id);
      case Cue::kFirstToken:
        return router_.on_first_token(records_[cue.id].replica, prefill_tokens_[cue.id]);
      case Cue::kFinish: return router_.on_finish(records_[cue.id]);
      case Cue::kTick: return tick();
    }
  }

  void arrive(int id) {
    Request request{now_, static_cast<int32_t>(random_.between(256, 2000)), 100,
                    static_cast<int32_t>(random_.between(0, scenario_.classes - 1))};
    request.tenant = random_.between(0, 3);
    request.session = random_.between(0, 50);
    if (const size_t prefix = random_.between(0, 9); prefix < prefixes_.size()) {
      request.prefix = prefixes_[prefix];
    }
    Terms terms{.max_output_tokens = id % 2 == 0 ? 0U : 200U};
    if (scenario_.pooled) terms.role = id % 2 == 0 ? TY_ROLE_PREFILL : TY_ROLE_DECODE;
    const int only = id % scenario_.replicas;
    if (scenario_.barred && id % 3 == 0) {
      terms.allowed = {&only, 1};
      request.adapter = only + 1;
    }
    RequestRecord& record = records_[id];
    record.arrival_ns = now_;
    record.class_index = request.class_index;
    record.input_tokens = request.input_tokens;
    record.output_tokens = request.output_tokens;
    TY_CHECK(router_.enqueue(id, request, now_, terms));
  }

  void start(const Dispatch& dispatch) {
    const int id = static_cast<int>(dispatch.id);
    Nanos& slot_ns = *std::ranges::min_element(free_ns_[dispatch.replica]);
    RequestRecord& record = records_[id];
    record.replica = dispatch.replica;
    record.first_token_ns = std::max(now_, slot_ns) + 50 * kMillisecond;
    slot_ns = record.finish_ns = record.first_token_ns + random_.between(100, 1800) * kMillisecond;
    prefill_tokens_[id] = dispatch.prefill_tokens;
    cues_.push({record.first_token_ns, Cue::kFirstToken, id});
    cues_.push({record.finish_ns, Cue::kFinish, id});
    history_ = mix(mix(history_, now_), mix(dispatch.id, mix(dispatch.replica, dispatch.priority)));
    ++result_.dispatched;
  }

  void tick() {
    const auto count = static_cast<int>(free_ns_.size());
    for (int i = 0; i < count; ++i) {
      const ty_replica replica = *ty_replica_at(&router_.view(), i);
      const int running = std::min<int>(static_cast<int>(replica.in_flight), kStageSlots);
      const int waiting = static_cast<int>(replica.in_flight) - running;
      if (scenario_.known) router_.on_metrics(i, {waiting, running, running * 0.02}, now_);
      uint32_t state = now_ < scenario_.outage_ns ? TY_STARTING : TY_READY;
      if (scenario_.flapping && random_.uniform() < 0.4) state = random_.between(1, TY_STOPPED);
      if (state != replica.state) router_.set_state(i, state, now_);
    }
    if (scenario_.growing && count < 40) add_replica();
    const auto replicas = static_cast<uint32_t>(count);
    const ty_forecast forecast{sizeof forecast, replicas, now_ + kSecond, 10, 1e4, 1e3, 1.2};
    router_.set_forecasts({&forecast, now_ / kSecond % 2 == 0 ? 1U : 0U});
    history_ = mix(history_, router_.scale({replicas, 1, 1000, 60 * kSecond}, now_).replicas);
    cues_.push({now_ + kSecond, Cue::kTick});
  }

  const Scenario& scenario_;
  Random random_;
  std::array<std::array<PrefixSegment, 2>, 6> prefixes_;
  Router router_;
  const Policy& policy_;
  Rehearsal result_;
  std::vector<RequestRecord> records_ = std::vector<RequestRecord>(scenario_.requests);
  std::vector<int32_t> prefill_tokens_ = std::vector<int32_t>(scenario_.requests);
  std::vector<std::array<Nanos, kStageSlots>> free_ns_;  // When each slot of each replica is.
  std::priority_queue<Cue, std::vector<Cue>, std::greater<>> cues_;
  Nanos now_ = 0;
  uint64_t history_ = 0;
};

Rehearsal rehearse(const Policy& policy, const Scenario& scenario, uint64_t seed,
                   Nanos starvation_ns) {
  Policy audited = policy;
  audited.audit = std::make_shared<Audit>();
  Stage first(audited, scenario, seed, starvation_ns);
  Rehearsal result = first.play();
  result.fuel_used = audited.audit->fuel_used;
  result.fuel_budget = audited.audit->fuel_budget;
  if (result.fault) return result;
  Stage second(policy, scenario, seed, starvation_ns);
  if (second.play().fault || second.history() != first.history()) {
    result.fault = PolicyFault(PolicyFault::Kind::kBadAnswer, policy,
                               "decided differently when the same events were repeated",
                               "keep all that it remembers in `state`");
  }
  return result;
}

}  // namespace

const Rehearsal* Vetting::first_failure() const {
  const auto failed = std::ranges::find_if(
      rehearsals, [](const Rehearsal& each) { return each.fault.has_value(); });
  return failed == rehearsals.end() ? nullptr : &*failed;
}

Vetting vet_policy(const Policy& policy, uint64_t seed, Nanos starvation_ns) {
  Vetting vetting{policy};
  for (const Scenario& scenario : kScenarios) {
    vetting.rehearsals.push_back(
        rehearse(policy, scenario, mix(seed, hash_text(scenario.name)), starvation_ns));
  }
  return vetting;
}

}  // namespace tokenyard
