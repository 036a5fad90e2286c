#pragma once

#include <cmath>
#include <cstdint>

namespace tokenyard {

// A head like the model's own layers (MTP, EAGLE) drafts tokens, and each step verifies them.
struct Speculation {
  int draft_tokens = 0;
  double acceptance = 0.8;  // Of a draft token, if those before it were accepted.
  int draft_layers = 1;     // 0 for drafts that cost nothing, such as n-grams.

  int width() const { return 1 + draft_tokens; }
  double tokens_per_step() const {
    return acceptance == 1 ? width() : (1 - std::pow(acceptance, width())) / (1 - acceptance);
  }
};

// Deals out whole tokens to steps, so that they come at a mean rate that need not be whole.
class Pace {
 public:
  Pace() = default;
  explicit Pace(const Speculation& speculation)
      : rate_(std::llround(speculation.tokens_per_step() * (1 << kBits))) {}

  // Of the next `steps` steps together.
  int64_t tokens_in(int64_t steps) const { return (carry_ + steps * rate_) >> kBits; }

  // The fewest steps that give at least `tokens`.
  int64_t steps_for(int64_t tokens) const {
    return rate_ == 1 << kBits ? tokens : ((tokens << kBits) - carry_ + rate_ - 1) / rate_;
  }

  void advance(int64_t steps) { carry_ = (carry_ + steps * rate_) & ((1 << kBits) - 1); }

 private:
  static constexpr int kBits = 16;

  int64_t rate_ = 1 << kBits;
  int64_t carry_ = 0;
};

}  // namespace tokenyard
