#include <algorithm>
#include <numeric>
#include <vector>

#include "ep/plugin.h"
#include "fourier/simd.h"
#include "moe/cpu/threads.h"

namespace tokenyard::fourier {
namespace {

template <class Real>
void check_indices(const Mix<Real>& mix) {
  for (int expert = 0; expert <= mix.experts; ++expert) {
    ep::check_range("an expert's offset", mix.offsets[expert],
                    expert > 0 ? mix.offsets[expert - 1] : 0, mix.count);
  }
  for (ptrdiff_t index = 0; index < mix.count; ++index) {
    ep::check_range("a frequency's row", mix.frequencies[2 * index], 0, mix.outputs / 2);
    ep::check_range("a frequency's column", mix.frequencies[2 * index + 1], 0, mix.inputs - 1);
  }
  for (const int64_t expert : std::span(mix.choices, static_cast<size_t>(mix.tokens) * mix.top_k)) {
    ep::check_range("a token's expert", expert, 0, mix.experts - 1);
  }
}

template <class Real>
void run_plainly(const Mix<Real>& mix) {
  clear_results(mix, [](Real* array, size_t reals) { std::fill_n(array, reals, Real{0}); });
  for (size_t choice = 0; choice < static_cast<size_t>(mix.tokens) * mix.top_k; ++choice) {
    run_choice(mix, choice, 0, 1, [](Real* place, Real value) { *place += value; });
  }
}

#ifdef TY_HAS_HIGHWAY

// So that the tokens of a vector mostly want the same experts, and the others' can be skipped.
std::vector<int> sort_by_experts(const Mix<float>& mix) {
  std::vector<uint64_t> sets(mix.tokens);
  for (size_t choice = 0; choice < sets.size() * mix.top_k; ++choice) {
    sets[choice / mix.top_k] |= uint64_t{1} << (mix.choices[choice] % 64);
  }
  std::vector<int> order(mix.tokens);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](int token) { return std::pair(sets[token], token); });
  return order;
}

// Each thread has a fixed part, with a gradient of its own, so that a run can be repeated exactly.
void run_in_lanes(const Mix<float>& mix, int threads) {
  const std::vector<int> order = sort_by_experts(mix);
  std::vector<Term<float>> terms;
  terms.reserve(mix.count);
  for (int index = 0; index < mix.count; ++index) terms.emplace_back(mix, index);
  const size_t part = ep::round_up(ceil_div(mix.tokens, threads), kMostLanes);
  const auto parts = static_cast<int>(ceil_div(mix.tokens, static_cast<int64_t>(part)));
  const size_t gradient = mix.is_backward() ? size_t{2} * mix.count : 0;
  const size_t stride = ep::round_up(gradient + scratch_floats(mix));
  std::vector<float> memory(parts * stride);
  moe::share_out(parts, parts, [&](int task, int /*thread*/) {
    Mix<float> own = mix;
    float* mine = memory.data() + task * stride;
    if (mix.is_backward()) own.coefficients_gradient = mine;
    const auto rest = std::span(order).subspan(task * part);
    run_tokens(own, terms, rest.first(std::min(part, rest.size())), mine + gradient);
  });
  for (size_t i = 0; i < gradient; ++i) {
    float sum = 0;
    for (int task = 0; task < parts; ++task) sum += memory[task * stride + i];
    mix.coefficients_gradient[i] = sum;
  }
}

#endif

}  // namespace

// Doubles are for checking gradients, and a few tokens would leave most lanes empty.
template <class Real>
void run_on_cpu(const Mix<Real>& mix, int threads) {
  ep::check_range("the number of threads", threads, 1, 4096);
  check_indices(mix);
#ifdef TY_HAS_HIGHWAY
  if constexpr (std::is_same_v<Real, float>) {
    if (mix.tokens > 2) return run_in_lanes(mix, threads);
  }
#endif
  run_plainly(mix);
}

template void run_on_cpu(const Mix<float>&, int);
template void run_on_cpu(const Mix<double>&, int);

const CudaBackEnd& cuda_back_end() {
  static const auto entry = reinterpret_cast<decltype(&ty_fourier_plugin_cuda)>(ep::load_plugin(
      "libtokenyard_fourier_cuda.so", "ty_fourier_plugin_cuda", "CUDA", "the CUDA toolkit"));
  return *entry();
}

}  // namespace tokenyard::fourier
