#pragma once

#include <span>
#include <vector>

#include "policy/router.h"
#include "sim/context.h"
#include "sim/scheduler.h"

namespace tokenyard {

// One engine: data-parallel ranks that step together through a pipeline.
//
// While a batch only decodes and has the replica to itself, its coming steps are known. The replica
// prices them in one go and sleeps through them, and an arriving request cuts that run short.
class Replica {
 public:
  // With kStepwise it wakes after every step, for a caller that streams tokens or aborts requests.
  // The results are the same.
  enum class Gait { kRuns, kStepwise };

  Replica(Context& context, int index, Gait gait = Gait::kRuns);

  // The request reaches the engine at `ready_ns`, which is later than `now`.
  void submit(Sequence& sequence, Nanos now, Nanos ready_ns);
  Context& context() const { return context_; }

  // Reports first tokens and finished sequences in Shared.
  void wake(Nanos now) {
    end_steps(now);
    start_step(now);
  }
  Nanos next_wake_ns() const;

  // The halves of wake(), for a caller that acts between two steps.
  void end_steps(Nanos now);
  void start_step(Nanos now);

  // Drops a sequence and frees its pages. If it returns false, a step is making a token for it:
  // try again after end_steps().
  bool abort(Sequence& sequence);

  std::span<const Scheduler> ranks() const { return ranks_; }

  // What a scrape at `now` reads, which must be before the next wake.
  EngineMetrics metrics(Nanos now) const;

 private:
  // A micro-batch in the pipeline.
  struct Flight {
    std::vector<Nanos> ends_ns;  // Of its step and the steady ones after; empty if none is flying.
    Nanos start_ns = 0;
    StepCost cost;
    int decodes = 0;
    int prefill_tokens = 0;
  };

  void accept_arrivals(Nanos now);
  bool launch(int lane, Nanos now);
  void extend(int lane);
  void cut_run(Nanos ready_ns);
  void land(int lane);

  Context& context_;
  int index_;
  std::vector<Scheduler> ranks_;
  std::vector<Batch> batches_;   // Of the last launch, by rank.
  std::vector<Flight> flights_;  // By lane.
  std::vector<Nanos> stage_free_ns_;
  Nanos woke_ns_ = 0;
  int last_lane_;                  // Launched last; only its flight can be a run.
  Nanos first_step_clear_ns_ = 0;  // When the run's first step leaves the first stage.
  int64_t run_limit_;

  Nanos decode_step_ns_ = 0;  // The steady part of the last step that only decoded.
  Inbox inbox_;
};

}  // namespace tokenyard
