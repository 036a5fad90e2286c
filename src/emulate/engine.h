#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "sim/replica.h"

namespace tokenyard::emulate {

// One of the simulator's replicas, for requests that come and go as it runs. It has no clock: every
// call gives the time, which never goes back.
class Engine {
 public:
  // Hears of a request from within advance() and submit(), and must not call the engine there.
  class Client {
   public:
    virtual ~Client() = default;
    virtual void on_tokens(int32_t generated) = 0;  // In all so far, but for those that finish it.
    virtual void on_finish(const RequestRecord& record) = 0;
  };

  struct Order {
    int32_t input_tokens = 0;
    int32_t output_tokens = 0;
    int32_t priority = 0;
    std::vector<PrefixSegment> prefix;
  };

  // Of one data-parallel rank. A prompt counts at its first token, as in vLLM.
  struct Totals {
    int64_t prompt_tokens = 0;
    int64_t cached_tokens = 0;
    int64_t generated_tokens = 0;
    int64_t finished = 0;
    int64_t aborted = 0;
  };

  explicit Engine(const Deployment& deployment);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;

  Outcome screen(const Order& order) const;

  // Takes an order that passed screen(), and returns its id.
  int64_t submit(Order order, Client& client, Nanos now);

  // The client hears no more. The pages are free by the end of the step under way. An id that has
  // finished is ignored.
  void abort(int64_t id);

  void advance(Nanos now);
  Nanos next_wake_ns() const;

  const EngineConfig& config() const { return context_.engine; }
  const KvPool& pool() const { return context_.pool; }
  std::span<const Scheduler> ranks() const { return replica_.ranks(); }
  const Totals& totals(size_t rank) const { return totals_[rank]; }
  size_t requests() const { return jobs_.size(); }

 private:
  struct Job {
    Sequence sequence;
    std::vector<PrefixSegment> prefix;
    Client* client = nullptr;  // None once it is aborted.
    int32_t generated = 0;
    Nanos token_ns = 0;
    bool held = false;  // Its first token is still on the way to the client.
  };

  void wake_replica();
  void hold_first_token(Job& job);
  void pass_on_tokens();
  void count_tokens(Job& job, int32_t generated);
  void finish(Job& job);
  bool drop(int64_t id);
  void release_held();

  Hooks hooks_;
  Shared shared_;
  Context context_;
  Replica replica_;
  std::unordered_map<int64_t, Job> jobs_;
  std::multimap<Nanos, int64_t> held_;
  std::vector<int64_t> aborting_;
  std::vector<Totals> totals_;
  double token_gap_ns_;  // The mean of recent steps.
  int64_t next_id_ = 0;
  Nanos now_ = 0;
};

}  // namespace tokenyard::emulate
