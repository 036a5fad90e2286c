#include "moe/suite/layer.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "ep/protocol/numbers.h"

namespace tokenyard::moe::suite {
namespace {

double defined_activation(const Gate& gate, double value) {
  const double x = std::min<double>(value, gate.limit);
  switch (gate.activation) {
    case Activation::kSilu: return x / (1 + std::exp(-gate.slope * x));
    case Activation::kGelu: return x / 2 * (1 + std::erf(x / std::numbers::sqrt2));
    case Activation::kGeluTanh:
      return x / 2 * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
    case Activation::kRelu: return std::max(x, 0.0);
    case Activation::kReluSquared: break;
  }
  return std::max(x, 0.0) * std::max(x, 0.0);
}

}  // namespace

Layer::Layer(Rank& rank, const Form& form, int experts, bool has_bias, int tokens, int top_k)
    : rank_(rank), form_(form), tokens_(tokens), top_k_(top_k) {
  const size_t hidden = form.hidden;
  for (int i = 0; i < experts; ++i) {
    const Expert& expert = experts_.emplace_back(
        Expert{draw(hidden * form.up_outputs(), 1 / std::sqrt(form.hidden)),
               draw(hidden * form.inner, 1 / std::sqrt(form.inner)),
               draw(has_bias ? form.up_outputs() : 0, 1), draw(has_bias ? hidden : 0, 1)});
    weights_.push_back({place(expert.up, form.type), place(expert.down, form.type),
                        place(expert.up_bias, form.type), place(expert.down_bias, form.type)});
  }
  input = draw(hidden * tokens, 2);
  scales_ = draw(static_cast<size_t>(tokens) * top_k, 1);
  // With both ids for none, and some experts twice.
  while (choices.size() < scales_.size()) choices.push_back(rank.between(-1, experts));
}

std::vector<std::byte> Layer::run(Experts& experts, int threads) {
  // Experts that nobody chose must not be read.
  std::vector<Weights> chosen(weights_.size());
  for (const int64_t choice : choices) {
    if (choice >= 0 && choice < std::ssize(chosen)) chosen[choice] = weights_[choice];
  }
  auto* output = const_cast<std::byte*>(place(std::vector<double>(input.size(), NAN), form_.type));
  const Batch batch{tokens_,
                    top_k_,
                    place(input, form_.type),
                    choices.data(),
                    reinterpret_cast<const float*>(place(scales_, TY_EP_F32)),
                    output};
  experts.run(form_, chosen, batch, {threads, rank_.device.stream()});
  std::vector<std::byte> bytes(input.size() * ep::bytes_of(form_.type));
  if (!bytes.empty()) rank_.device.copy(bytes.data(), output, bytes.size());
  rank_.device.wait();
  return bytes;
}

void Layer::check(const std::vector<std::byte>& output) const {
  const double tolerance = form_.type == TY_EP_BF16 ? 0.02 : 2e-5;
  for (int token = 0; token < tokens_; ++token) {
    const auto start = input.begin() + ptrdiff_t{token} * form_.hidden;
    std::vector<double> wanted(form_.hidden), size(form_.hidden);
    for (int choice = token * top_k_; choice < (token + 1) * top_k_; ++choice) {
      if (choices[choice] < 0 || choices[choice] == std::ssize(experts_)) continue;
      const Expert& expert = experts_[choices[choice]];
      const auto inner = between(project(expert.up, expert.up_bias, {start, start + form_.hidden}));
      const auto row = project(expert.down, expert.down_bias, inner);
      double squares = 0;
      for (const double value : inner) squares += value * value;
      for (int i = 0; i < form_.hidden; ++i) {
        wanted[i] += scales_[choice] * row[i];
        size[i] +=
            std::abs(scales_[choice]) * (1 + std::abs(row[i]) + std::sqrt(squares / form_.inner));
      }
    }
    ep::with_format(form_.type, [&]<class Format>(Format) {
      for (int i = 0; i < form_.hidden; ++i) {
        const float found = ep::value_at<Format>(output.data(), token * form_.hidden + i);
        if (std::isnan(wanted[i]) ? std::isnan(found)
                                  : std::abs(found - wanted[i]) <= tolerance * size[i])
          continue;
        expect(false, description(), ": token ", token, ", column ", i, " is ", found, ", not ",
               wanted[i]);
      }
    });
  }
}

// Values that the type holds exactly.
std::vector<double> Layer::draw(size_t count, double deviation) {
  std::vector<double> values(count);
  ep::with_format(form_.type, [&]<class Format>(Format) {
    for (double& value : values) {
      const double even = (2 * rank_.random.uniform() - 1) * std::numbers::sqrt3 * deviation;
      value = Format::widen(Format::narrow(static_cast<float>(even)));
    }
  });
  return values;
}

// With no room to spare, so that the sanitizer sees a stray access.
const std::byte* Layer::place(const std::vector<double>& values, int type) {
  if (values.empty()) return nullptr;
  std::byte* to =
      arrays_.emplace_back(rank_.device.allocate(values.size() * ep::bytes_of(type))).get();
  ep::with_format(type, [&]<class Format>(Format) {
    std::vector<typename Format::Stored> stored(values.size());
    std::ranges::transform(values, stored.begin(),
                           [](double value) { return Format::narrow(value); });
    rank_.device.copy(to, stored.data(), stored.size() * sizeof(stored[0]));
    rank_.device.wait();
  });
  return to;
}

std::vector<double> Layer::project(const std::vector<double>& matrix,
                                   const std::vector<double>& bias,
                                   const std::vector<double>& row) const {
  const size_t inputs = row.size(), outputs = matrix.size() / inputs;
  std::vector<double> result = bias.empty() ? std::vector<double>(outputs) : bias;
  for (size_t output = 0; output < outputs; ++output) {
    for (size_t i = 0; i < inputs; ++i) {
      result[output] +=
          row[i] * matrix[form_.is_transposed ? i * outputs + output : output * inputs + i];
    }
  }
  return result;
}

std::vector<double> Layer::between(const std::vector<double>& projected) const {
  const Gate& gate = form_.gate;
  const bool is_interleaved = form_.gating == Gating::kInterleaved;
  std::vector<double> inner(form_.inner);
  for (size_t i = 0; i < inner.size(); ++i) {
    inner[i] = defined_activation(gate, projected[is_interleaved ? 2 * i : i]);
    if (form_.gating == Gating::kNone) continue;
    const double up = projected[is_interleaved ? 2 * i + 1 : inner.size() + i];
    inner[i] *= std::clamp<double>(up, -gate.limit, gate.limit) + gate.shift;
  }
  return inner;
}

std::string Layer::description() const {
  return ep::words("type ", form_.type, ", ", form_.hidden, " by ", form_.inner, ", gating ",
                   static_cast<int>(form_.gating), ", transposed ", form_.is_transposed,
                   ", activation ", static_cast<int>(form_.gate.activation), ", ", tokens_,
                   " tokens");
}

}  // namespace tokenyard::moe::suite
