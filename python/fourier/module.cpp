// The module tokenyard._fourier; tokenyard/_fourier.pyi describes it.

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>

#include <bit>

#include "../ep/errors.h"
#include "fourier/mix.h"

namespace tokenyard::fourier {
namespace {

namespace nb = nanobind;

using Sizes = std::array<int, 6>;
using Addresses = std::array<uintptr_t, 10>;

template <class Real>
Mix<Real> mix_of(const Sizes& sizes, const Addresses& arrays) {
  const auto [tokens, inputs, outputs, experts, top_k, count] = sizes;
  const auto reals = [&](size_t index) { return std::bit_cast<Real*>(arrays[index]); };
  return {tokens,
          inputs,
          outputs,
          experts,
          top_k,
          count,
          std::bit_cast<const int32_t*>(arrays[0]),
          std::bit_cast<const int32_t*>(arrays[1]),
          reals(2),
          reals(3),
          std::bit_cast<const int64_t*>(arrays[4]),
          reals(5),
          reals(6),
          reals(7),
          reals(8),
          reals(9)};
}

void run(bool is_double, const Sizes& sizes, const Addresses& arrays, int threads,
         std::optional<uintptr_t> stream) {
  const nb::gil_scoped_release released;
  if (!stream) {
    return is_double ? run_on_cpu(mix_of<double>(sizes, arrays), threads)
                     : run_on_cpu(mix_of<float>(sizes, arrays), threads);
  }
  is_double ? cuda_back_end().run_f64(mix_of<double>(sizes, arrays), std::bit_cast<void*>(*stream))
            : cuda_back_end().run_f32(mix_of<float>(sizes, arrays), std::bit_cast<void*>(*stream));
}

}  // namespace
}  // namespace tokenyard::fourier

NB_MODULE(_fourier, module) {  // NOLINT: nanobind's names.
  nanobind::register_exception_translator(tokenyard::ep::python::raise_failure);
  module.def("run", tokenyard::fourier::run);
}
