#pragma once

#include <span>
#include <vector>

#include "cost/batch.h"
#include "cost/memory.h"
#include "metrics/summary.h"
#include "sim/sequence.h"

namespace tokenyard {

// Sequences that decode together, and gain as many tokens as each other in every step. So the group
// keeps sums and a heap of the steps at which a member ends or outgrows the span, and a step
// touches no member.
class DecodeGroup {
 public:
  DecodeGroup(const KvPool& pool, const EngineConfig& engine, int classes);

  bool empty() const { return members_.empty(); }
  const Batch& batch() const { return batch_; }  // Of the coming step.

  // Pages that the coming step needs, and that the `count` steps after it do.
  int64_t pages_needed() const { return pages_for_tokens(0, batch_.pace.tokens_in(1)); }
  int64_t later_pages_needed(int64_t count) const;

  // Steps after the coming one that `free_pages` surely cover and that have the same members.
  int64_t steady_steps(int64_t free_pages) const;

  void add(Sequence& sequence);
  void remove(Sequence& sequence);
  Sequence* last_in_line() const;
  bool contains(const Sequence& sequence) const;

  // Calls `use` with each member, and the tokens that it has generated.
  template <typename Use>
  void for_each(Use use) const {
    for (const Member& member : members_) {
      const Sequence& sequence = *member.sequence;
      use(sequence, sequence.generated + static_cast<int32_t>(tokens_ - sequence.counted_tokens));
    }
  }

  // Completes steps that ended at these times, and records the gaps between tokens.
  void advance(std::span<const Nanos> ends_ns, Collector& collector);

  // A member that ended, and has left, or outgrew the span. Its drafts may have run past that
  // point.
  struct Change {
    Sequence* finished = nullptr;
    int64_t spare_pages = 0;
  };
  bool has_change() const { return !members_.empty() && members_.front().event_step == step_; }
  Change pop_change();  // Call while there is one, after advance().

 private:
  struct Member {
    int64_t event_step;
    int64_t serial;
    Sequence* sequence;

    bool operator>(const Member& other) const {
      return std::tie(event_step, serial) > std::tie(other.event_step, other.serial);
    }
  };

  int64_t pages_for_tokens(int64_t from, int64_t to) const;
  void enter(Sequence& sequence);
  void leave(Sequence& sequence);
  void count(const Sequence& sequence, int sign);

  const KvPool& pool_;
  bool grows_;  // False where a sequence gets all its pages at admission.
  int64_t mask_;
  int64_t step_ = 0;
  int64_t tokens_ = 0;  // That a member since the first step would have gained.

  Nanos step_end_ns_ = 0;
  Batch batch_;
  std::vector<Member> members_;  // A heap, the next event first.

  // Pages taken at each token, which repeats every block_size tokens, and their sum.
  std::vector<int32_t> growth_;
  int64_t cycle_growth_ = 0;

  // Members by class, but for newcomers, whose last token did not come from this group.
  std::vector<int32_t> regulars_;
  std::vector<Sequence*> newcomers_;
};

}  // namespace tokenyard
