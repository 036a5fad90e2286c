#include "sim/decode_group.h"

#include <algorithm>
#include <functional>

namespace tokenyard {

DecodeGroup::DecodeGroup(const KvPool& pool, bool grows, int classes)
    : pool_(pool),
      grows_(grows),
      mask_(pool.block_size - 1),
      growth_(pool.block_size),
      regulars_(classes) {}

int64_t DecodeGroup::later_pages_needed(int64_t count) const {
  int64_t pages = count > mask_ ? count / pool_.block_size * cycle_growth_ : 0;
  for (int64_t i = 1; i <= (count & mask_); ++i) pages += growth_[(step_ + i) & mask_];
  return pages;
}

int64_t DecodeGroup::steady_steps(int64_t free_pages) const {
  const int64_t steps = members_.front().event_step - step_ - 1;
  if ((steps / pool_.block_size + 1) * cycle_growth_ <= free_pages) return steps;
  return std::min(steps, free_pages / cycle_growth_ * pool_.block_size);
}

void DecodeGroup::count(const Sequence& sequence, int sign) {
  const int64_t context = sequence.context();
  batch_.decodes += sign;
  batch_.near_decodes += sequence.near ? sign : 0;
  batch_.context_tokens += sign * context;
  batch_.near_context_tokens += sign * (sequence.near ? context : pool_.span);
  if (!grows_) return;
  // It takes a block at each step whose token is the first of one.
  const int pages = sign * (pool_.full_pages + (sequence.near ? pool_.window_pages : 0));
  growth_[(step_ + 1 - context) & mask_] += pages;
  cycle_growth_ += pages;
}

void DecodeGroup::enter(Sequence& sequence) {
  sequence.counted_step = step_;
  sequence.near = sequence.context() <= pool_.span;
  count(sequence, +1);
  int64_t steps = sequence.record.output_tokens - sequence.generated;
  if (sequence.near) steps = std::min<int64_t>(steps, pool_.span + 1 - sequence.context());
  members_.push_back({step_ + steps, sequence.serial, &sequence});
  std::push_heap(members_.begin(), members_.end(), std::greater());
}

void DecodeGroup::leave(Sequence& sequence) {
  sequence.generated += static_cast<int32_t>(step_ - sequence.counted_step);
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
  step_ += steps;
  step_end_ns_ = ends_ns.back();
  batch_.context_tokens += steps * batch_.decodes;
  batch_.near_context_tokens += steps * batch_.near_decodes;
}

Sequence* DecodeGroup::pop_finished() {
  while (!members_.empty() && members_.front().event_step == step_) {
    Sequence& sequence = *members_.front().sequence;
    std::pop_heap(members_.begin(), members_.end(), std::greater());
    members_.pop_back();
    leave(sequence);
    if (sequence.generated == sequence.record.output_tokens) {
      --regulars_[sequence.record.class_index];
      return &sequence;
    }
    enter(sequence);  // It outgrew the span, and counts differently from here on.
  }
  return nullptr;
}

}  // namespace tokenyard
