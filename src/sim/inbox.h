#pragma once

#include "cost/deployment.h"
#include "sim/sequence.h"

namespace tokenyard {

// The delays that an engine's own loop adds to a request. See Coefficients. A pipeline's loop does
// not look ahead or poll.
struct Habits {
  explicit Habits(const Deployment& deployment);

  double scheduled_ahead = 0;
  double poll_steps = 0;
  double delivery_steps = 0;
  double stream_tokens = 0;

  // Of a finished request: moves its first token, made in a step of `step_ns`, to when the client
  // got it.
  void hold_first_token(RequestRecord& record, Nanos step_ns) const;
};

// Requests on their way to a replica's schedulers, in order.
class Inbox {
 public:
  explicit Inbox(const Habits& habits) : habits_(habits) {}

  bool empty() const { return !first_; }
  Nanos ready_ns() const { return first_ ? first_->ready_ns : kNever; }

  // `step_ns` is the engine's decoding step, or 0 if it is idle and so looks at once.
  void push(Sequence& sequence, Nanos ready_ns, Nanos step_ns);
  Sequence& pop();
  void remove(const Sequence& sequence);

  // For a busy engine: makes those miss the step at `now` for which it was chosen too early.
  void defer_late(Nanos now);

 private:
  const Habits& habits_;
  Sequence* first_ = nullptr;
  Sequence* last_ = nullptr;
  int64_t pushed_ = 0;
  Nanos poll_ns_ = 0;
};

}  // namespace tokenyard
