// The sparse step of a FourierMoE adapter: from a token's spectrum to that of its update.
//
// A coefficient c at (row, column) of an outputs × inputs spectrum stands for itself and for its
// conjugate at (-row, -column), so only rows up to outputs / 2 are stored. It adds
// gate * c * conj(X[column]) to Y[row], where X and Y are halves of spectra, as a real FFT has
// them.
#pragma once

#include <tokenyard/ep.h>

#include <cstddef>
#include <cstdint>

namespace tokenyard::fourier {

constexpr int bins_of(int size) { return size / 2 + 1; }

// Whether a frequency is its own mirror image.
constexpr bool is_own_mirror(int frequency, int size) {
  return frequency == 0 || 2 * frequency == size;
}

// Dense arrays on one device. A complex number is two Reals.
template <class Real>
struct Mix {
  int tokens, inputs, outputs, experts, top_k, count;
  const int32_t* offsets;      // [experts + 1]: where each expert's coefficients begin.
  const int32_t* frequencies;  // [count][2]: row and column.
  const Real* coefficients;    // [count][2]
  const Real* spectra;         // [tokens][bins_of(inputs)][2]
  const int64_t* choices;      // [tokens][top_k]
  const Real* gates;           // [tokens][top_k]

  // Forward it is written, and backward it is the gradient that is read.
  Real* updates;  // [tokens][bins_of(outputs)][2]

  // Written by the backward pass. The forward one has null.
  Real* spectra_gradient;
  Real* gates_gradient;
  Real* coefficients_gradient;

  constexpr bool is_backward() const { return coefficients_gradient != nullptr; }
  constexpr size_t spectrum_reals() const { return size_t{2} * bins_of(inputs); }
  constexpr size_t update_reals() const { return size_t{2} * bins_of(outputs); }
};

// Either pass. Throws ep::Failure on an index that is out of range.
template <class Real>
void run_on_cpu(const Mix<Real>& mix, int threads);

// These skip such an index, and add in no fixed order.
struct CudaBackEnd {
  void (*run_f32)(const Mix<float>&, void* stream);
  void (*run_f64)(const Mix<double>&, void* stream);
};

// Throws an ep::Failure that says how to get it.
const CudaBackEnd& cuda_back_end();

}  // namespace tokenyard::fourier

extern "C" TY_EP_API const tokenyard::fourier::CudaBackEnd* ty_fourier_plugin_cuda();
