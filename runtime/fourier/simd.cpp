#include "fourier/simd.h"

#include <algorithm>
#include <memory>

// Highway compiles this file again for each instruction set. SSE4 has no fused multiply-add, and
// the vectors of SVE have no size to lay arrays out by.
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_SVE | HWY_SVE2 | HWY_SVE_256 | HWY_SVE2_128)
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "fourier/simd.cpp"
#include <hwy/foreach_target.h>
// This must come second.
#include <hwy/highway.h>

#include "moe/cpu/transpose-inl.h"

HWY_BEFORE_NAMESPACE();
namespace tokenyard::fourier::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<float, kMostLanes> kFloats;
constexpr size_t kLanes = hn::MaxLanes(kFloats);
using Floats = hn::Vec<decltype(kFloats)>;

// Some tokens' arrays, turned so that a vector holds one value of each.
class Block {
 public:
  Block(const Mix<float>& mix, std::span<const int> tokens, float* scratch)
      : mix_(mix),
        tokens_(tokens),
        x_(scratch),
        dx_(x_ + mix.spectrum_reals() * kLanes),
        y_(dx_ + mix.spectrum_reals() * kLanes) {}

  void run(std::span<const Term<float>> terms) const {
    turn_in(mix_.spectra, mix_.spectrum_reals(), x_);
    if (mix_.is_backward()) {
      turn_in(mix_.updates, mix_.update_reals(), y_);
      std::fill_n(dx_, mix_.spectrum_reals() * kLanes, 0.0F);
    } else {
      std::fill_n(y_, mix_.update_reals() * kLanes, 0.0F);
    }
    for (int expert = 0; expert < mix_.experts; ++expert) {
      HWY_ALIGN float lanes[kLanes] = {};
      if (!for_choices(expert, [&](size_t lane, size_t at) { lanes[lane] += mix_.gates[at]; }))
        continue;
      const size_t first = mix_.offsets[expert];
      const auto own = terms.subspan(first, mix_.offsets[expert + 1] - first);
      if (!mix_.is_backward()) {
        forward(own, at(lanes, 0));
        continue;
      }
      hn::Store(backward(own, at(lanes, 0), mix_.coefficients_gradient + 2 * first), kFloats,
                lanes);
      for_choices(expert, [&](size_t lane, size_t at) { mix_.gates_gradient[at] = lanes[lane]; });
    }
    mix_.is_backward() ? turn_out(dx_, mix_.spectrum_reals(), mix_.spectra_gradient)
                       : turn_out(y_, mix_.update_reals(), mix_.updates);
  }

 private:
  static HWY_INLINE Floats at(const float* turned, size_t index) {
    return hn::Load(kFloats, turned + index * kLanes);
  }
  static HWY_INLINE void add(float* turned, size_t index, Floats gate, Floats value) {
    hn::Store(hn::MulAdd(gate, value, at(turned, index)), kFloats, turned + index * kLanes);
  }
  static HWY_INLINE Floats blend(float a, Floats first, float b, Floats second) {
    return hn::MulAdd(hn::Set(kFloats, a), first, hn::Mul(hn::Set(kFloats, b), second));
  }
  static HWY_INLINE float total(Floats lanes) {
    return hn::GetLane(hn::SumOfLanes(kFloats, lanes));
  }

  void forward(std::span<const Term<float>> terms, Floats gate) const {
    for (const Term<float> term : terms) {
      const Floats re = at(x_, term.from), im = at(x_, term.from + 1);
      add(y_, term.to, gate, blend(term.real_of_real(), re, term.real_of_imaginary(), im));
      add(y_, term.to + 1, gate,
          blend(term.imaginary_of_real(), re, term.imaginary_of_imaginary(), im));
    }
  }

  // Returns the gate's gradient.
  Floats backward(std::span<const Term<float>> terms, Floats gate, float* gradient) const {
    Floats gate_gradient = hn::Zero(kFloats);
    for (const Term<float> term : terms) {
      const Floats re = at(x_, term.from), im = at(x_, term.from + 1);
      const Floats a = at(y_, term.to), b = at(y_, term.to + 1);
      const Floats back_re = blend(term.real_of_real(), a, term.imaginary_of_real(), b);
      const Floats back_im = blend(term.real_of_imaginary(), a, term.imaginary_of_imaginary(), b);
      add(dx_, term.from, gate, back_re);
      add(dx_, term.from + 1, gate, back_im);
      gate_gradient = hn::Add(gate_gradient, hn::MulAdd(back_re, re, hn::Mul(back_im, im)));
      const float wa = term.real_weight, wb = term.imaginary_weight;
      *gradient++ +=
          total(hn::Mul(gate, blend(wa, hn::Mul(a, re), wb * term.sign, hn::Mul(b, im))));
      *gradient++ +=
          total(hn::Mul(gate, blend(wb, hn::Mul(b, re), -wa * term.sign, hn::Mul(a, im))));
    }
    return gate_gradient;
  }

  // Calls visit(lane, choice), and returns whether it did.
  template <class F>
  bool for_choices(int expert, F&& visit) const {
    bool is_chosen = false;
    for (size_t lane = 0; lane < tokens_.size(); ++lane) {
      const size_t first = static_cast<size_t>(tokens_[lane]) * mix_.top_k;
      for (size_t choice = first; choice < first + mix_.top_k; ++choice) {
        if (mix_.choices[choice] != expert) continue;
        visit(lane, choice);
        is_chosen = true;
      }
    }
    return is_chosen;
  }

  // The columns that whole squares cover. The others are copied one value at a time.
  size_t squared(size_t width) const {
    return tokens_.size() < kLanes ? 0 : width - width % kLanes;
  }

  void turn_in(const float* rows, size_t width, float* turned) const {
    const size_t rest = squared(width);
    for (size_t first = 0; first < rest; first += kLanes) {
      turn([&](size_t lane) { return rows + tokens_[lane] * width + first; },
           [&](size_t i) { return turned + (first + i) * kLanes; });
    }
    for (size_t i = rest; i < width; ++i) {
      for (size_t lane = 0; lane < kLanes; ++lane)
        turned[i * kLanes + lane] = lane < tokens_.size() ? rows[tokens_[lane] * width + i] : 0;
    }
  }

  void turn_out(const float* turned, size_t width, float* rows) const {
    const size_t rest = squared(width);
    for (size_t first = 0; first < rest; first += kLanes) {
      turn([&](size_t i) { return turned + (first + i) * kLanes; },
           [&](size_t lane) { return rows + tokens_[lane] * width + first; });
    }
    for (size_t i = rest; i < width; ++i) {
      for (size_t lane = 0; lane < tokens_.size(); ++lane)
        rows[tokens_[lane] * width + i] = turned[i * kLanes + lane];
    }
  }

  template <class From, class To>
  static HWY_INLINE void turn(From from, To to) {
    Floats square[kLanes];
#pragma GCC unroll 16
    for (size_t i = 0; i < kLanes; ++i) square[i] = hn::LoadU(kFloats, from(i));
    moe::HWY_NAMESPACE::transpose(kFloats, square);
#pragma GCC unroll 16
    for (size_t i = 0; i < kLanes; ++i) hn::StoreU(square[i], kFloats, to(i));
  }

  const Mix<float>& mix_;
  std::span<const int> tokens_;
  float *x_, *dx_, *y_;
};

void run_tokens(const Mix<float>& mix, std::span<const Term<float>> terms,
                std::span<const int> tokens, float* scratch) {
  void* aligned = scratch;
  size_t room = scratch_floats(mix) * sizeof(float);
  std::align(kMostLanes * sizeof(float), 1, aligned, room);
  for (size_t first = 0; first < tokens.size(); first += kLanes) {
    const auto some = tokens.subspan(first, std::min(kLanes, tokens.size() - first));
    Block(mix, some, static_cast<float*>(aligned)).run(terms);
  }
}

}  // namespace tokenyard::fourier::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tokenyard::fourier {

HWY_EXPORT(run_tokens);

void run_tokens(const Mix<float>& mix, std::span<const Term<float>> terms,
                std::span<const int> tokens, float* scratch) {
  HWY_DYNAMIC_DISPATCH(run_tokens)(mix, terms, tokens, scratch);
}

}  // namespace tokenyard::fourier
#endif
