#include "sim/decode_group.h"

#include <algorithm>
#include <functional>

namespace tokenyard {

DecodeGroup::DecodeGroup(const KvPool& pool, const EngineConfig& engine, int classes)
    : pool_(pool),
      grows_(!engine.reserves_output()),
      mask_(pool.block_size - 1),
      batch_(engine.speculation),
      growth_(pool.block_size),
      regulars_(classes) {}

int64_t DecodeGroup::pages_for_tokens(int64_t from, int64_t to) const {
  const int64_t count = to - from;
  int64_t pages = count > mask_ ? count / pool_.block_size * cycle_growth_ : 0;
  for (int64_t i = 0; i < (count & mask_); ++i) pages += growth_[(tokens_ + from + i) & mask_];
  return pages;
}

int64_t DecodeGroup::later_pages_needed(int64_t count) const {
  return pages_for_tokens(batch_.pace.tokens_in(1), batch_.pace.tokens_in(1 + count));
}

int64_t DecodeGroup::steady_steps(int64_t free_pages) const {
  const int64_t steps = members_.front().event_step - step_ - 1;
  if ((steps * batch_.width / pool_.block_size + 1) * cycle_growth_ <= free_pages) return steps;
  return std::min(steps, free_pages / cycle_growth_ * pool_.block_size / batch_.width);
}

void DecodeGroup::count(const Sequence& sequence, int sign) {
  const int64_t context = sequence.context();
  batch_.decodes += sign;
  batch_.near_decodes += sequence.near ? sign : 0;
  batch_.context_tokens += sign * context;
  batch_.near_context_tokens += sign * (sequence.near ? context : pool_.span);
  if (!grows_) return;
  // It takes a block at each token that is the first of one.
  const int pages = sign * (pool_.full_pages + (sequence.near ? pool_.window_pages : 0));
  growth_[(tokens_ + 1 - context) & mask_] += pages;
  cycle_growth_ += pages;
}

void DecodeGroup::enter(Sequence& sequence) {
  sequence.counted_tokens = tokens_;
  sequence.near = sequence.context() <= pool_.span;
  count(sequence, +1);
  int64_t tokens = sequence.record.output_tokens - sequence.generated;
  if (sequence.near) tokens = std::min<int64_t>(tokens, pool_.span + 1 - sequence.context());
  members_.push_back({step_ + batch_.pace.steps_for(tokens), sequence.serial, &sequence});
  std::push_heap(members_.begin(), members_.end(), std::greater());
}

void DecodeGroup::leave(Sequence& sequence) {
  sequence.generated += static_cast<int32_t>(tokens_ - sequence.counted_tokens);
  if (!sequence.newcomer) sequence.last_token_ns = step_end_ns_;
  count(sequence, -1);
}

void DecodeGroup::add(Sequence& sequence) {
  sequence.newcomer = true;
  newcomers_.push_back(&sequence);
  enter(sequence);
}

void DecodeGroup::remove(Sequence& sequence) {
  std::erase_if(members_, [&](const Member& member) { return member.sequence == &sequence; });
  std::make_heap(members_.begin(), members_.end(), std::greater());
  leave(sequence);
  if (sequence.newcomer) {
    std::erase(newcomers_, &sequence);
  } else {
    --regulars_[sequence.record.class_index];
  }
}

Sequence* DecodeGroup::last_in_line() const {
  const auto ahead = [](const Member& a, const Member& b) {
    return a.sequence->ahead_of(*b.sequence);
  };
  return std::ranges::max_element(members_, ahead)->sequence;
}

bool DecodeGroup::contains(const Sequence& sequence) const {
  return std::ranges::count(members_, &sequence, &Member::sequence) > 0;
}

void DecodeGroup::advance(std::span<const Nanos> ends_ns, Collector& collector) {
  const int classes = static_cast<int>(regulars_.size());
  for (int c = 0; c < classes; ++c) {
    if (regulars_[c] > 0) collector.token_gaps(c).add(ends_ns[0] - step_end_ns_, regulars_[c]);
  }
  for (Sequence* sequence : newcomers_) {
    collector.token_gaps(sequence->record.class_index).add(ends_ns[0] - sequence->last_token_ns);
    ++regulars_[sequence->record.class_index];
    sequence->newcomer = false;
  }
  newcomers_.clear();
  for (int c = 0; c < classes && ends_ns.size() > 1; ++c) {
    if (regulars_[c] > 0) collector.token_gaps(c).add_gaps(ends_ns, regulars_[c]);
  }

  const int64_t steps = std::ssize(ends_ns);
  const int64_t gained = batch_.pace.tokens_in(steps);
  batch_.pace.advance(steps);
  step_ += steps;
  tokens_ += gained;
  step_end_ns_ = ends_ns.back();
  batch_.context_tokens += gained * batch_.decodes;
  batch_.near_context_tokens += gained * batch_.near_decodes;
}

DecodeGroup::Change DecodeGroup::pop_change() {
  Sequence& sequence = *members_.front().sequence;
  std::pop_heap(members_.begin(), members_.end(), std::greater());
  members_.pop_back();
  leave(sequence);

  Change change;
  const int32_t written = sequence.context() - 1;
  sequence.generated = std::min(sequence.generated, sequence.record.output_tokens);
  if (grows_ && batch_.width > 1) {
    change.spare_pages =
        (sequence.near ? pool_.pages_ignoring_span(written) : pool_.pages_for(written)) -
        pool_.pages_for(sequence.context() - 1);
  }
  if (sequence.generated == sequence.record.output_tokens) {
    --regulars_[sequence.record.class_index];
    change.finished = &sequence;
  } else {
    enter(sequence);  // It counts differently from here on.
  }
  return change;
}

}  // namespace tokenyard
