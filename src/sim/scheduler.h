#pragma once

#include <span>
#include <vector>

#include "cost/batch.h"
#include "sim/context.h"
#include "sim/decode_group.h"
#include "sim/kv_cache.h"

namespace tokenyard {

// Continuous batching on one data-parallel rank. It has a lane for each micro-batch that the
// pipeline can hold; the lanes share the queue and the cache.
class Scheduler {
 public:
  explicit Scheduler(Context& context);

  void enqueue(Sequence& sequence);

  // Chooses the lane's next step, which may be empty.
  Batch start_step(int lane, Nanos now);

  // How many steps like the one just started can follow it unattended. None if other lanes have
  // work.
  int64_t steady_steps(int lane) const;

  // Completes the lane's step, and the steady ones after it.
  void finish_steps(int lane, Nanos start_ns, std::span<const Nanos> ends_ns);

  // Drops a sequence and frees its pages, unless a step under way is making a token for it.
  bool abort(Sequence& sequence);

  const DecodeGroup& group(int lane) const { return lanes_[lane].group; }
  int64_t preemptions() const { return preemptions_; }
  int waiting() const { return static_cast<int>(waiting_.size()); }
  int running() const { return running_; }

  // Counting the pages of the lane's steady steps that have started but not been reported.
  int64_t used_pages(int lane, int64_t steady_steps_started) const;

 private:
  struct Lane {
    DecodeGroup group;
    bool decoding = false;  // In a step that is under way.
    std::vector<Sequence*> last_chunks;
  };

  bool prefilled_elsewhere(const Sequence& sequence) const;
  void take_over(Lane& lane, Nanos now);
  bool start_decodes(Lane& lane, Batch& batch);
  void start_prefills(Lane& lane, Batch& batch, bool may_admit, Nanos now);
  bool admit(Nanos now);
  void preempt(Lane& lane);
  Sequence& pop_waiting();
  void finish_prefill(Lane& lane, Sequence& sequence, Nanos now, Nanos step_ns);
  void retire(Sequence& sequence, Nanos now);
  void release(Sequence& sequence, int64_t cached_tokens);
  int64_t pages_held(const Sequence& sequence, int64_t cached_tokens) const;

  Context& context_;
  KvCache cache_;
  std::vector<Lane> lanes_;
  std::vector<Sequence*> waiting_;  // A heap, the first in line on top.
  Sequence* prefilling_ = nullptr;  // A prompt with chunks to go; there is at most one.
  int running_ = 0;
  int64_t preemptions_ = 0;
  bool steady_ = false;  // The last step started neither prefilled nor preempted.
};

}  // namespace tokenyard
