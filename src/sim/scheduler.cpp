#include "sim/scheduler.h"

#include <algorithm>
#include <limits>
#include <utility>

namespace tokenyard {
namespace {

constexpr auto kBehind = [](const Sequence* a, const Sequence* b) { return b->ahead_of(*a); };

}  // namespace

Scheduler::Scheduler(Context& context) : context_(context), cache_(context.pool, &context.memory) {
  for (int i = 0; i < context.layout.pp; ++i) {
    lanes_.push_back(
        {DecodeGroup(context.pool, !context.engine.reserves_output(), context.classes)});
  }
}

void Scheduler::enqueue(Sequence& sequence) {
  waiting_.push_back(&sequence);
  std::push_heap(waiting_.begin(), waiting_.end(), kBehind);
}

Batch Scheduler::start_step(int lane_index, Nanos now) {
  Lane& lane = lanes_[lane_index];
  const bool mixes = context_.engine.mixes_prefill();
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
  lane.decoding = batch.decodes > 0;
  steady_ = !preempted && batch.prefills == 0;
  return batch;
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
  const auto cached = cache_.admit(sequence, pages_held(sequence, sequence.context()));
  if (!cached) return false;
  std::pop_heap(waiting_.begin(), waiting_.end(), kBehind);
  waiting_.pop_back();

  // The last token is always computed, for its logits.
  sequence.computed = std::min(*cached, sequence.context() - 1);
  if (sequence.record.preemptions == 0) {
    sequence.record.scheduled_ns = now;
    sequence.record.cached_tokens = sequence.computed;
  }
  prefilling_ = &sequence;
  ++running_;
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
  enqueue(*victim);
}

int64_t Scheduler::steady_steps(int lane) const {
  const DecodeGroup& group = lanes_[lane].group;
  if (!steady_ || running_ > group.batch().decodes) return 0;
  return running_ > 0 ? group.steady_steps(cache_.free_pages())
                      : std::numeric_limits<int64_t>::max();
}

void Scheduler::finish_steps(int lane_index, std::span<const Nanos> ends_ns) {
  Lane& lane = lanes_[lane_index];
  const Nanos now = ends_ns.back();
  if (lane.decoding) {
    if (ends_ns.size() > 1) cache_.take(lane.group.later_pages_needed(std::ssize(ends_ns) - 1));
    lane.group.advance(ends_ns, context_.collector);
    while (Sequence* sequence = lane.group.pop_finished()) retire(*sequence, now);
  }
  for (Sequence* sequence : lane.last_chunks) finish_prefill(lane, *sequence, now);
  lane.last_chunks.clear();
}

void Scheduler::finish_prefill(Lane& lane, Sequence& sequence, Nanos now) {
  RequestRecord& record = sequence.record;
  if (sequence.generated++ == 0) {
    record.first_token_ns = now;
    context_.first_tokens.push_back(&sequence);
  } else {
    record.preempted_ns += now - sequence.last_token_ns;
    context_.collector.token_gaps(record.class_index).add(now - sequence.last_token_ns);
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
  context_.finished.push_back(&sequence);
}

void Scheduler::release(Sequence& sequence, int64_t cached_tokens) {
  cache_.release(sequence, pages_held(sequence, cached_tokens));
  --running_;
}

int64_t Scheduler::pages_held(const Sequence& sequence, int64_t cached_tokens) const {
  const RequestRecord& record = sequence.record;
  return context_.pool.pages_for(context_.engine.reserves_output()
                                     ? peak_tokens(record.input_tokens, record.output_tokens)
                                     : cached_tokens);
}

int64_t Scheduler::used_pages(int lane, int64_t steady_steps_started) const {
  return context_.pool.pages - cache_.free_pages() +
         lanes_[lane].group.later_pages_needed(steady_steps_started);
}

}  // namespace tokenyard
