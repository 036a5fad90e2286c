#include "fourier/mix.h"

#ifdef TY_HAS_HIGHWAY
#include <hwy/targets.h>
#endif

#include <algorithm>
#include <cmath>
#include <complex>
#include <vector>

#include "ep/suite/suite.h"

namespace tokenyard::fourier::suite {
namespace {

using ep::suite::Case;
using ep::suite::expect;
using ep::suite::Rank;
using Complex = std::complex<double>;
using Reals = std::vector<double>;

struct Problem {
  explicit Problem(Rank& rank)
      : tokens(rank.between(0, rank.toss() ? 3 : 50)),
        inputs(rank.between(1, rank.toss() ? 6 : 150)),
        outputs(rank.between(1, rank.toss() ? 6 : 150)),
        top_k(rank.between(1, 3)) {
    for (int expert = rank.between(1, 5); expert > 0; --expert) {
      for (int i = rank.between(offsets.size() == 1 ? 1 : 0, rank.toss() ? 9 : 200); i > 0; --i) {
        frequencies.insert(frequencies.end(),
                           {rank.between(0, outputs / 2), rank.between(0, inputs - 1)});
      }
      offsets.push_back(static_cast<int>(frequencies.size() / 2));
    }
    while (std::ssize(choices) < int64_t{tokens} * top_k)
      choices.push_back(rank.between(0, experts() - 1));
    const auto draw = [&](size_t count) {
      Reals values(count);
      for (double& value : values) value = rank.between(-64, 64) / 64.0;
      return values;
    };
    coefficients = draw(frequencies.size());
    spectra = draw(size_t{2} * tokens * bins_of(inputs));
    gates = draw(choices.size());
    upstream = draw(size_t{2} * tokens * bins_of(outputs));
  }

  int experts() const { return static_cast<int>(offsets.size()) - 1; }

  // With the whole spectrum of a token, and both of each coefficient's images.
  Reals defined_updates() const {
    Reals updates(upstream.size());
    for (size_t choice = 0; choice < choices.size(); ++choice) {
      const size_t token = choice / top_k;
      const auto whole = [&](int column) {
        const size_t at = 2 * (token * bins_of(inputs) + std::min(column, inputs - column));
        return Complex(spectra[at], 2 * column > inputs ? -spectra[at + 1] : spectra[at + 1]);
      };
      for (ptrdiff_t i = offsets[choices[choice]]; i < offsets[choices[choice] + 1]; ++i) {
        const int row = frequencies[2 * i], column = frequencies[2 * i + 1];
        const Complex value(coefficients[2 * i], coefficients[2 * i + 1]);
        Complex sum = value * std::conj(whole(column));
        if (2 * row % outputs == 0) {
          sum = 2 * column % inputs == 0
                    ? sum.real()
                    : sum + std::conj(value) * std::conj(whole(inputs - column));
        }
        updates[2 * (token * bins_of(outputs) + row)] += gates[choice] * sum.real();
        updates[2 * (token * bins_of(outputs) + row) + 1] += gates[choice] * sum.imag();
      }
    }
    return updates;
  }

  // The updates are linear in each input, so a difference is the exact derivative.
  double derivative(double& input) {
    const Reals before = defined_updates();
    input += 1;
    const Reals after = defined_updates();
    input -= 1;
    double sum = 0;
    for (size_t i = 0; i < after.size(); ++i) sum += upstream[i] * (after[i] - before[i]);
    return sum;
  }

  int tokens, inputs, outputs, top_k;
  std::vector<int32_t> offsets = {0}, frequencies;
  std::vector<int64_t> choices;
  Reals coefficients, spectra, gates, upstream;
};

template <class Real>
class Runner {
 public:
  Runner(Rank& rank, const Problem& p)
      : rank_(rank),
        mix_{p.tokens,
             p.inputs,
             p.outputs,
             p.experts(),
             p.top_k,
             p.offsets.back(),
             place<int32_t>(p.offsets),
             place<int32_t>(p.frequencies),
             place<Real>(p.coefficients),
             place<Real>(p.spectra),
             place<int64_t>(p.choices),
             place<Real>(p.gates),
             place<Real>(p.upstream)} {}

  void check(Problem& problem) {
    Mix<Real> forward = mix_, backward = mix_;
    const auto poisoned = [&](const Reals& like) { return place<Real>(Reals(like.size(), NAN)); };
    forward.updates = poisoned(problem.upstream);
    run(forward);
    const Reals wanted = problem.defined_updates();
    const std::vector<Real> updates = fetch(forward.updates, wanted.size());
    for (size_t i = 0; i < wanted.size(); ++i) compare("update", i, updates[i], wanted[i]);

    backward.spectra_gradient = poisoned(problem.spectra);
    backward.gates_gradient = poisoned(problem.gates);
    backward.coefficients_gradient = poisoned(problem.coefficients);
    run(backward);
    for (const auto& [name, inputs, gradient] :
         {std::tuple{"spectrum's gradient", &problem.spectra, backward.spectra_gradient},
          {"gate's gradient", &problem.gates, backward.gates_gradient},
          {"coefficient's gradient", &problem.coefficients, backward.coefficients_gradient}}) {
      const std::vector<Real> found = fetch(gradient, inputs->size());
      for (size_t i = rank_.between(0, 3); i < found.size(); i += 1 + found.size() / 6) {
        compare(name, i, found[i], problem.derivative((*inputs)[i]));
      }
    }
  }

  void run(const Mix<Real>& mix) const {
    if (ep::Device::kind() == TY_EP_CPU) return run_on_cpu(mix, rank_.between(1, 3));
    if constexpr (std::is_same_v<Real, float>) {
      cuda_back_end().run_f32(mix, rank_.device.stream());
    } else {
      cuda_back_end().run_f64(mix, rank_.device.stream());
    }
  }

  const Mix<Real>& mix() const { return mix_; }

 private:
  static void compare(const char* name, size_t index, double found, double wanted) {
    const double tolerance = std::is_same_v<Real, float> ? 1e-4 : 1e-10;
    expect(std::abs(found - wanted) <= tolerance * (1 + std::abs(wanted)), name, ' ', index, " is ",
           found, ", not ", wanted);
  }

  template <class T, class Given>
  T* place(const std::vector<Given>& given) {
    if (given.empty()) return nullptr;
    const std::vector<T> values(given.begin(), given.end());
    void* to = arrays_.emplace_back(rank_.device.allocate(values.size() * sizeof(T))).get();
    rank_.device.copy(to, values.data(), values.size() * sizeof(T));
    rank_.device.wait();
    return static_cast<T*>(to);
  }

  std::vector<Real> fetch(const Real* from, size_t count) const {
    std::vector<Real> values(count);
    if (count > 0) rank_.device.copy(values.data(), from, count * sizeof(Real));
    rank_.device.wait();
    return values;
  }

  Rank& rank_;
  std::vector<std::shared_ptr<std::byte>> arrays_;
  Mix<Real> mix_;
};

void check_random_problems(Rank& rank) {
  for (int round = 0; round < rank.rounds(60); ++round) {
    Problem problem(rank);
    round % 4 == 0 ? Runner<double>(rank, problem).check(problem)
                   : Runner<float>(rank, problem).check(problem);
  }
}

const Case definition("both_passes_match_the_definition", [](Rank& rank) {
  check_random_problems(rank);
#ifdef TY_HAS_HIGHWAY
  if (ep::Device::kind() != TY_EP_CPU) return;
  for (int64_t targets = hwy::SupportedTargets(); targets != 0; targets &= targets - 1) {
    hwy::SetSupportedTargetsForTest(targets & -targets);
    check_random_problems(rank);
  }
  hwy::SetSupportedTargetsForTest(0);
#endif
});

const Case strays("a_stray_frequency_is_refused_or_skipped", [](Rank& rank) {
  Problem problem(rank);
  problem.frequencies[1] = 1 << 30;
  const Runner<float> runner(rank, problem);
  if (ep::Device::kind() == TY_EP_CPU) {
    ep::suite::expect_failure(TY_EP_INVALID, "column is 1073741824",
                              [&] { runner.run(runner.mix()); });
  } else {
    runner.run(runner.mix());
    rank.device.wait();  // Throws after a stray access.
  }
});

}  // namespace
}  // namespace tokenyard::fourier::suite
