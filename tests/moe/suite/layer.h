// A random layer and batch on the suite's device, and the slow, plain reference for them.
#pragma once

#include <vector>

#include "ep/suite/suite.h"
#include "moe/experts.h"

namespace tokenyard::moe::suite {

using ep::suite::expect;
using ep::suite::Rank;

class Layer {
 public:
  Layer(Rank& rank, const Form& form, int experts, bool has_bias, int tokens, int top_k);

  // The output's bytes.
  std::vector<std::byte> run(Experts& experts, int threads = 1);

  // Throws unless each value is within rounding of the definition's, in double precision.
  void check(const std::vector<std::byte>& output) const;

  std::vector<int64_t> choices;
  std::vector<double> input;

 private:
  struct Expert {
    std::vector<double> up, down, up_bias, down_bias;
  };

  std::vector<double> draw(size_t count, double deviation);
  const std::byte* place(const std::vector<double>& values, int type);
  std::vector<double> project(const std::vector<double>& matrix, const std::vector<double>& bias,
                              const std::vector<double>& row) const;
  std::vector<double> between(const std::vector<double>& projected) const;
  std::string description() const;

  Rank& rank_;
  Form form_;
  int tokens_, top_k_;
  std::vector<Expert> experts_;
  std::vector<double> scales_;
  std::vector<Weights> weights_;
  std::vector<std::shared_ptr<std::byte>> arrays_;
};

}  // namespace tokenyard::moe::suite
