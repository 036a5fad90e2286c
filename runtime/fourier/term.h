// What one coefficient does, for one token or for a vector of them.
#pragma once

#include "fourier/mix.h"

namespace tokenyard::fourier {

template <class Real>
struct Term {
  constexpr Term(const Mix<Real>& mix, size_t index) {
    const int row = mix.frequencies[2 * index], column = mix.frequencies[2 * index + 1];
    is_valid = row >= 0 && row < bins_of(mix.outputs) && column >= 0 && column < mix.inputs;
    if (!is_valid) return;
    const bool is_stored = column < bins_of(mix.inputs), is_real = is_own_mirror(row, mix.outputs);
    to = size_t{2} * row;
    from = size_t{2} * (is_stored ? column : mix.inputs - column);
    sign = is_stored ? -1 : 1;
    // There the mirror image falls in the same row: it doubles the real part, and cancels the
    // other.
    real_weight = is_real && !is_own_mirror(column, mix.inputs) ? 2 : 1;
    imaginary_weight = is_real ? 0 : 1;
    re = mix.coefficients[2 * index];
    im = mix.coefficients[2 * index + 1];
  }

  // The real 2 × 2 matrix that takes X[from] to Y[to].
  constexpr Real real_of_real() const { return real_weight * re; }
  constexpr Real real_of_imaginary() const { return -real_weight * sign * im; }
  constexpr Real imaginary_of_real() const { return imaginary_weight * im; }
  constexpr Real imaginary_of_imaginary() const { return imaginary_weight * sign * re; }

  bool is_valid;
  size_t from = 0, to = 0;
  Real sign = 0, real_weight = 0, imaginary_weight = 0, re = 0, im = 0;
};

// Every `step`-th coefficient from `first`, of one choice of one token. add(place, value) sums.
template <class Real, class Add>
constexpr void run_choice(const Mix<Real>& mix, size_t choice, int first, int step, Add add) {
  const int64_t expert = mix.choices[choice];
  if (expert < 0 || expert >= mix.experts || mix.offsets[expert] < 0) return;
  const size_t token = choice / mix.top_k, spectrum = token * mix.spectrum_reals();
  const Real gate = mix.gates[choice];
  Real gate_gradient = 0;
  const int64_t end = mix.offsets[expert + 1] < mix.count ? mix.offsets[expert + 1] : mix.count;
  for (int64_t index = int64_t{mix.offsets[expert]} + first; index < end; index += step) {
    const Term<Real> term(mix, index);
    if (!term.is_valid) continue;
    const Real* x = mix.spectra + spectrum + term.from;
    Real* y = mix.updates + token * mix.update_reals() + term.to;
    if (!mix.is_backward()) {
      add(y, gate * (term.real_of_real() * x[0] + term.real_of_imaginary() * x[1]));
      add(y + 1, gate * (term.imaginary_of_real() * x[0] + term.imaginary_of_imaginary() * x[1]));
      continue;
    }
    const Real back_re = term.real_of_real() * y[0] + term.imaginary_of_real() * y[1];
    const Real back_im = term.real_of_imaginary() * y[0] + term.imaginary_of_imaginary() * y[1];
    add(mix.spectra_gradient + spectrum + term.from, gate * back_re);
    add(mix.spectra_gradient + spectrum + term.from + 1, gate * back_im);
    gate_gradient += back_re * x[0] + back_im * x[1];
    const Real a = gate * term.real_weight * y[0], b = gate * term.imaginary_weight * y[1];
    add(mix.coefficients_gradient + 2 * index, a * x[0] + b * term.sign * x[1]);
    add(mix.coefficients_gradient + 2 * index + 1, b * x[0] - a * term.sign * x[1]);
  }
  if (mix.is_backward()) add(mix.gates_gradient + choice, gate_gradient);
}

// Calls clear(array, reals) for each that the pass writes.
template <class Real, class Clear>
void clear_results(const Mix<Real>& mix, Clear clear) {
  if (!mix.is_backward()) return clear(mix.updates, mix.tokens * mix.update_reals());
  clear(mix.spectra_gradient, mix.tokens * mix.spectrum_reals());
  clear(mix.gates_gradient, static_cast<size_t>(mix.tokens) * mix.top_k);
  clear(mix.coefficients_gradient, size_t{2} * mix.count);
}

}  // namespace tokenyard::fourier
