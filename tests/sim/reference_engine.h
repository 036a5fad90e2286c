#pragma once

#include <list>
#include <map>
#include <vector>

#include "sim/inbox.h"
#include "sim/simulate.h"

// The rules of an engine, written as plainly as they can be: one step at a time, visiting every
// sequence, with a list of free pages. It shares only the cost model with the real simulator.

namespace tokenyard::reference {

struct Job {
  RequestRecord record;
  std::vector<PrefixSegment> prefix;
  std::pair<int32_t, int64_t> place;  // Priority, then order of arrival at the replica.
  int expected_prefill = 0;
  Request request;
  Nanos ready_ns = 0;
  bool late = false;
  Nanos last_token_ns = 0;
  Nanos first_step_ns = 0;
  int generated = 0;
  int computed = 0;
  int shared_segments = 0;
  int64_t pages = 0;  // Shared ones included.

  enum class Stage { kPrefilling, kLastChunk, kDecoding };
  Stage stage = Stage::kPrefilling;
  int lane = 0;

  int context() const { return record.input_tokens + generated; }
};

class Cache {
 public:
  explicit Cache(const KvPool& pool) : pool_(pool), free_{{0, pool.pages}} {}

  int64_t free_pages() const;
  std::optional<int> admit(Job& job, int64_t pages);
  void grow(Job& job, int64_t pages);
  void shrink(Job& job, int64_t pages);
  void publish(Job& job);
  void release(Job& job);

 private:
  struct Free {
    uint64_t key;  // 0 for pages that hold nothing worth keeping.
    int64_t pages;
  };
  int64_t segment_pages(const Job& job, int index) const;
  void use(uint64_t key);

  KvPool pool_;
  std::list<Free> free_;
  std::map<uint64_t, int> users_;
};

struct Events {
  std::vector<Job*> first_tokens;
  std::vector<Job*> finished;
  std::vector<Job*> prefilled;
};

class Engine {
 public:
  Engine(const Deployment& deployment, CostModel& cost, Collector& collector);

  void submit(Job& job, int32_t priority, Nanos ready_ns);
  Events advance(Nanos now);  // Harmless at any time.
  Nanos next_event_after(Nanos now) const;
  EngineMetrics metrics() const;

  EngineTotals totals;

 private:
  struct Rank {
    Cache cache;
    std::vector<Pace> paces;  // By lane.
    std::vector<Job*> waiting;
    std::vector<Job*> running;  // In order of admission.
  };
  struct Step {
    Nanos end_ns = kNever;
    Nanos start_ns = 0;
    std::vector<std::vector<Job*>> emitting;  // By rank.
  };

  void read_inbox(Nanos now);
  void take_over(Rank& rank, int lane, Nanos now, Events& events);
  bool launch(int lane, Nanos now, Events& events);
  bool add_decodes(Rank& rank, int lane, Batch& batch, std::vector<Job*>& emitting);
  void add_prefills(Rank& rank, int lane, bool may_admit, Nanos now, Batch& batch,
                    std::vector<Job*>& emitting);
  Job* admit(Rank& rank, Nanos now);
  void finish_step(Rank& rank, int lane, const std::vector<Job*>& emitting, Nanos now,
                   Events& events);
  void emit(Rank& rank, Job& job, int tokens, Nanos now, Events& events);
  int64_t pages_wanted(const Job& job, int tokens) const;
  int64_t pages_to_decode(const Rank& rank, int lane) const;

  EngineConfig config_;
  Role role_;
  Habits habits_;
  KvPool pool_;
  CostModel& cost_;
  Collector& collector_;
  std::vector<Rank> ranks_;
  std::vector<Step> lanes_;
  std::vector<Nanos> stage_free_ns_;
  std::list<Job*> inbox_;
  Nanos poll_ns_ = 0;
  Nanos decode_step_ns_ = 0;
  int next_lane_ = 0;
  int64_t submitted_ = 0;
};

}  // namespace tokenyard::reference
