#include "sim/scheduler.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace tokenyard {
namespace {

constexpr auto kBehind = [](const Sequence* a, const Sequence* b) { return b->ahead_of(*a); };

}  // namespace

Scheduler::Scheduler(Context& context)
    : context_(context), cache_(context.pool, &context.shared.memory) {
  for (int i = 0; i < context.layout.pp; ++i) {
    lanes_.push_back({DecodeGroup(context.pool, context.engine, context.shared.classes)});
  }
}

void Scheduler::enqueue(Sequence& sequence) {
  waiting_.push_back(&sequence);
  std::push_heap(waiting_.begin(), waiting_.end(), kBehind);
}

Batch Scheduler::start_step(int lane_index, Nanos now) {
  Lane& lane = lanes_[lane_index];
  const bool mixes = context_.engine.mixes_prefill();
  if (context_.role == Role::kDecode) take_over(lane, now);
  Batch batch;
  bool preempted = false;
  if (!mixes) start_prefills(lane, batch, true, now);
  if (batch.prefills == 0) {
    preempted = start_decodes(lane, batch);
    // A step that had to preempt admits nothing, unless it would otherwise be empty.
    if ((mixes || batch.decodes == 0) && (prefilling_ || !waiting_.empty())) {
      start_prefills(lane, batch, !preempted || batch.decodes == 0, now);
    }
  }
  // The pages of a lane that was preempted to nothing may let a handed-over request in.
  if (preempted && batch.tokens() == 0 && context_.role == Role::kDecode)
    return start_step(lane_index, now);
  lane.decoding = batch.decodes > 0;
  steady_ = !preempted && batch.prefills == 0;
  return batch;
}

bool Scheduler::prefilled_elsewhere(const Sequence& sequence) const {
  return context_.role == Role::kDecode && sequence.generated == 0;
}

// A request gets its first token once there is room for it to decode, and for the others to go on.
void Scheduler::take_over(Lane& lane, Nanos now) {
  while (!waiting_.empty() && running_ < context_.engine.max_num_seqs) {
    Sequence& sequence = *waiting_.front();
    const int32_t prompt = sequence.record.input_tokens;
    const int64_t wanted = pages_held(sequence, prompt + (sequence.record.output_tokens > 1)) +
                           context_.pool.draft_pages + lane.group.pages_needed();
    if (!prefilled_elsewhere(sequence) || wanted > cache_.free_pages()) return;
    cache_.take(pages_held(sequence, prompt));
    pop_waiting();
    if (sequence.record.prefill_replica < 0) {
      sequence.record.scheduled_ns = sequence.record.prefilled_ns = now;
    }
    finish_prefill(lane, sequence, now, 0);
  }
}

Sequence& Scheduler::pop_waiting() {
  std::pop_heap(waiting_.begin(), waiting_.end(), kBehind);
  Sequence& sequence = *waiting_.back();
  waiting_.pop_back();
  ++running_;
  return sequence;
}

bool Scheduler::start_decodes(Lane& lane, Batch& batch) {
  const bool short_of_pages = lane.group.pages_needed() > cache_.free_pages();
  while (lane.group.pages_needed() > cache_.free_pages()) preempt(lane);
  cache_.take(lane.group.pages_needed());
  batch = lane.group.batch();
  return short_of_pages;
}

void Scheduler::start_prefills(Lane& lane, Batch& batch, bool may_admit, Nanos now) {
  const int budget = context_.engine.max_num_batched_tokens;
  while (batch.tokens() < budget && (prefilling_ || (may_admit && admit(now)))) {
    Sequence& sequence = *prefilling_;
    const int left = sequence.context() - sequence.computed;
    const int tokens = std::min(left, budget - batch.tokens());
    batch.add_chunk(sequence.computed, tokens, tokens == left, context_.pool.span);
    sequence.computed += tokens;
    cache_.publish(sequence);
    if (tokens < left) continue;
    lane.last_chunks.push_back(&sequence);
    prefilling_ = nullptr;
  }
}

// Takes the whole prompt's pages at once, so that a prefill never stalls halfway.
bool Scheduler::admit(Nanos now) {
  if (waiting_.empty() || running_ == context_.engine.max_num_seqs) return false;
  Sequence& sequence = *waiting_.front();
  if (prefilled_elsewhere(sequence)) return false;
  const auto cached = cache_.admit(sequence, pages_held(sequence, sequence.context()));
  if (!cached) return false;
  pop_waiting();

  // The last token is always computed, for its logits.
  sequence.computed = std::min(*cached, sequence.context() - 1);
  if (sequence.record.preemptions == 0) {
    sequence.record.scheduled_ns = now;
    sequence.record.cached_tokens = sequence.computed;
  }
  prefilling_ = &sequence;
  return true;
}

// Other lanes' sequences may be in the pipeline, so the victim is one of this lane's or the prompt.
void Scheduler::preempt(Lane& lane) {
  Sequence* victim = lane.group.last_in_line();
  if (prefilling_ && victim->ahead_of(*prefilling_)) {
    victim = std::exchange(prefilling_, nullptr);
    release(*victim, victim->context());
  } else {
    lane.group.remove(*victim);
    release(*victim, victim->context() - 1);
  }
  ++victim->record.preemptions;
  ++preemptions_;
  enqueue(*victim);
}

bool Scheduler::abort(Sequence& sequence) {
  if (std::erase(waiting_, &sequence) > 0) {
    std::make_heap(waiting_.begin(), waiting_.end(), kBehind);
    return true;
  }
  if (prefilling_ == &sequence) {
    prefilling_ = nullptr;
    release(sequence, sequence.context());
    return true;
  }
  for (Lane& lane : lanes_) {
    if (lane.decoding || !lane.group.contains(sequence)) continue;
    lane.group.remove(sequence);
    release(sequence, sequence.context() - 1);
    return true;
  }
  return false;
}

int64_t Scheduler::steady_steps(int lane) const {
  const DecodeGroup& group = lanes_[lane].group;
  if (!steady_ || running_ > group.batch().decodes) return 0;
  return running_ > 0 ? group.steady_steps(cache_.free_pages())
                      : std::numeric_limits<int64_t>::max();
}

void Scheduler::finish_steps(int lane_index, Nanos start_ns, std::span<const Nanos> ends_ns) {
  Lane& lane = lanes_[lane_index];
  const Nanos now = ends_ns.back();
  if (std::exchange(lane.decoding, false)) {
    if (ends_ns.size() > 1) cache_.take(lane.group.later_pages_needed(std::ssize(ends_ns) - 1));
    lane.group.advance(ends_ns, context_.shared.collector);
    while (lane.group.has_change()) {
      const DecodeGroup::Change change = lane.group.pop_change();
      cache_.give_back(change.spare_pages);
      if (change.finished) retire(*change.finished, now);
    }
  }
  for (Sequence* sequence : lane.last_chunks) {
    if (sequence->generated == 0) sequence->record.prefilled_ns = now;
    if (context_.role == Role::kPrefill && sequence->record.output_tokens > 1) {
      release(*sequence, sequence->context());
      context_.shared.prefilled.push_back(sequence);
    } else {
      finish_prefill(lane, *sequence, now, now - start_ns);
    }
  }
  lane.last_chunks.clear();
}

void Scheduler::finish_prefill(Lane& lane, Sequence& sequence, Nanos now, Nanos step_ns) {
  RequestRecord& record = sequence.record;
  if (sequence.generated++ == 0) {
    record.first_token_ns = now;
    sequence.first_step_ns = step_ns;
    context_.shared.first_tokens.push_back(&sequence);
  } else {
    record.preempted_ns += now - sequence.last_token_ns;
    context_.shared.collector.token_gaps(record.class_index).add(now - sequence.last_token_ns);
  }
  sequence.last_token_ns = now;
  if (sequence.generated < record.output_tokens) {
    lane.group.add(sequence);
  } else {
    retire(sequence, now);
  }
}

void Scheduler::retire(Sequence& sequence, Nanos now) {
  release(sequence, sequence.context() - 1);
  sequence.record.finish_ns = now;
  context_.habits.hold_first_token(sequence.record, sequence.first_step_ns);
  context_.shared.finished.push_back(&sequence);
}

void Scheduler::release(Sequence& sequence, int64_t cached_tokens) {
  cache_.release(sequence, pages_held(sequence, cached_tokens));
  --running_;
}

int64_t Scheduler::pages_held(const Sequence& sequence, int64_t cached_tokens) const {
  const RequestRecord& record = sequence.record;
  const bool reserves = context_.engine.reserves_output() && context_.role != Role::kPrefill;
  return context_.pool.pages_for(reserves ? peak_tokens(record.input_tokens, record.output_tokens)
                                          : cached_tokens);
}

int64_t Scheduler::used_pages(int lane, int64_t steady_steps_started) const {
  return context_.pool.pages - cache_.free_pages() +
         lanes_[lane].group.later_pages_needed(steady_steps_started);
}

}  // namespace tokenyard
