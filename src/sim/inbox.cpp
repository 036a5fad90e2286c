#include "sim/inbox.h"

#include <utility>

namespace tokenyard {

Habits::Habits(const Deployment& deployment) {
  const Coefficients& c = deployment.coefficients;
  delivery_steps = c.delivery_steps;
  stream_tokens = c.stream_tokens;
  if (deployment.layout.pp > 1) return;
  scheduled_ahead = std::min(c.scheduled_ahead, 1.0);
  // TensorRT-LLM holds prompts back until its ranks can prefill together.
  const bool gathers = deployment.layout.dp > 1 && deployment.role == Role::kBoth &&
                       deployment.engine.kind == EngineKind::kTrtllm;
  poll_steps = c.poll_steps + (gathers ? c.rank_poll_steps : 0);
}

// The last token is not held, so a short answer's TPOT would shrink to nothing without a bound.
void Habits::hold_first_token(RequestRecord& record, Nanos step_ns) const {
  constexpr int kLeastParts = 16;
  const double held_ns = delivery_steps * step_ns + stream_tokens * record.tpot_ns();
  record.first_token_ns += static_cast<Nanos>(
      std::min<double>(held_ns, 1.0 * (record.finish_ns - record.first_token_ns) / kLeastParts));
}

void Inbox::push(Sequence& sequence, Nanos ready_ns, Nanos step_ns) {
  if (const auto interval_ns = static_cast<Nanos>(habits_.poll_steps * step_ns); interval_ns > 0) {
    if (ready_ns > poll_ns_) poll_ns_ += ceil_div(ready_ns - poll_ns_, interval_ns) * interval_ns;
    ready_ns = poll_ns_;
  }
  // Evenly spread and not drawn, so that results change smoothly with the share.
  const auto late_of = [&](int64_t n) { return static_cast<int64_t>(n * habits_.scheduled_ahead); };
  sequence.late = late_of(pushed_ + 1) > late_of(pushed_);
  sequence.serial = pushed_++;
  sequence.ready_ns = first_ ? std::max(ready_ns, last_->ready_ns) : ready_ns;
  sequence.next = nullptr;
  (first_ ? last_->next : first_) = &sequence;
  last_ = &sequence;
}

Sequence& Inbox::pop() { return *std::exchange(first_, first_->next); }

void Inbox::remove(const Sequence& sequence) {
  Sequence* before = nullptr;
  for (Sequence* other = first_; other != &sequence; other = other->next) before = other;
  (before ? before->next : first_) = sequence.next;
  if (last_ == &sequence) last_ = before;
}

void Inbox::defer_late(Nanos now) {
  for (Sequence* sequence = first_; sequence && sequence->ready_ns <= now;
       sequence = sequence->next) {
    if (std::exchange(sequence->late, false)) sequence->ready_ns = now + 1;
  }
}

}  // namespace tokenyard
