// Times each built-in policy natively and sandboxed, over 64 replicas, and prints JSON.
//
// "decision" is the call with the edits that one request makes to the view, which the sandbox must
// mirror. "request" is all that the router does for one, from its arrival to its end.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ctime>

#include "base/text.h"
#include "policy/router.h"
#include "policy/source.h"

namespace tokenyard {
namespace {

constexpr int kReplicas = 64;
constexpr int kInFlight = 512;
constexpr int kRequestsPerScrape = 16;
constexpr int kRounds = 21;
constexpr int kRequestsPerRound = 20'000;
constexpr int kPromptTokens = 1000;
constexpr ty_replica kReplica{.size = sizeof(ty_replica), .role = TY_ROLE_BOTH, .speed = 1};

class Decisions {
 public:
  explicit Decisions(const Policy& policy) : instance_(policy) {
    view_.header().router_count = 1;
    view_.set_constants(policy.constants);
    for (int i = 0; i < kReplicas; ++i) view_.edit_replica(i) = kReplica;
  }

  int serve(uint64_t id) {
    view_.push_request({.id = id, .prompt_tokens = kPromptTokens, .role = TY_ROLE_BOTH}, false);
    ++view_.edit_class(0).held;
    view_.header().random = mix(id);
    const int chosen = static_cast<int>(instance_.route(view_).replica);
    view_.erase_request(0);
    --view_.edit_class(0).held;
    ++view_.edit_replica(chosen).in_flight;
    ++view_.edit_replica(chosen).sent_since;
    int& oldest = flying_[id % kInFlight];
    if (id >= kInFlight) {
      --view_.edit_replica(oldest).in_flight;
      ++view_.edit_class(0).completed;
    }
    if (id % kRequestsPerScrape == 0) {
      view_.edit_replica(id / kRequestsPerScrape % kReplicas).sent_since = 0;
    }
    return oldest = chosen;
  }

 private:
  PolicyInstance instance_;
  View view_{1, kReplicas};
  std::array<int, kInFlight> flying_{};
};

class Requests {
 public:
  explicit Requests(const Policy& policy)
      : router_({policy}, {}, std::vector(kReplicas, kReplica), std::vector<RequestClass>(1)) {}

  int serve(uint64_t id) {
    const Nanos now = static_cast<Nanos>(id) * kMillisecond;
    router_.enqueue(id, {now, kPromptTokens}, now);
    const Dispatch dispatch = router_.route(now).value();
    router_.on_first_token(dispatch.replica, dispatch.prefill_tokens);
    int& oldest = flying_[id % kInFlight];
    if (id >= kInFlight) router_.on_finish({.replica = oldest, .input_tokens = kPromptTokens});
    if (id % kRequestsPerScrape == 0) {
      router_.on_metrics(static_cast<int>(id / kRequestsPerScrape % kReplicas), {0, 8, 0.5}, now);
    }
    return oldest = dispatch.replica;
  }

 private:
  Router router_;
  std::array<int, kInFlight> flying_{};
};

Nanos thread_time_ns() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * kSecond + time.tv_nsec;
}

// The two take turns, so that they meet the same neighbours; the median round counts.
template <typename Subject>
std::string compare(const Policy& native, const Policy& sandboxed) {
  std::array<Subject, 2> subjects = {Subject(native), Subject(sandboxed)};
  std::array<std::array<double, kRounds>, 2> times{};
  std::array<uint64_t, 2> choices{};
  for (uint64_t round = 0; round < kRounds; ++round) {
    for (const size_t side : {0, 1}) {
      const Nanos start_ns = thread_time_ns();
      for (uint64_t i = 0; i < kRequestsPerRound; ++i) {
        choices[side] = choices[side] * 31 + subjects[side].serve(round * kRequestsPerRound + i);
      }
      times[side][round] = static_cast<double>(thread_time_ns() - start_ns) / kRequestsPerRound;
    }
  }
  TY_CHECK(choices[0] == choices[1]);
  for (auto& each : times) std::ranges::sort(each);
  const double native_ns = times[0][kRounds / 2];
  const double sandboxed_ns = times[1][kRounds / 2];
  return fmt::format(R"({{"native_ns": {:.1f}, "sandboxed_ns": {:.1f}, "ratio": {:.2f}}})",
                     native_ns, sandboxed_ns, sandboxed_ns / native_ns);
}

}  // namespace
}  // namespace tokenyard

int main() try {
  using namespace tokenyard;
  std::vector<std::string> rows;
  for (const Policy& native : built_in_policies()) {
    const Policy sandboxed = sandboxed_twin(native);
    rows.push_back(fmt::format(R"(  {{"policy": "{}", "decision": {}, "request": {}}})",
                               native.describe(), compare<Decisions>(native, sandboxed),
                               compare<Requests>(native, sandboxed)));
  }
  fmt::print("{{\"replicas\": {}, \"policies\": [\n{}\n]}}\n", kReplicas, join(rows, ",\n"));
  return 0;
} catch (const tokenyard::Error& error) {
  std::fprintf(stderr, "error: %s\nhint: %s\n", error.what(), error.hint().c_str());
  return 1;
}
