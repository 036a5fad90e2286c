#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/random.h"

namespace tokenyard {

// One LSTM layer, and a linear head on its last state and last input. A new one gives 0.
class Lstm {
 public:
  struct Shape {
    int inputs = 0;
    int hidden = 0;
    int outputs = 0;
  };

  Lstm(Shape shape, Random& random);
  Lstm(Lstm&&) noexcept;
  Lstm& operator=(Lstm&&) noexcept;
  ~Lstm();

  // Reads `batch` sequences, laid out as [step][sequence][input], and gives [sequence][output].
  // The result is valid until the next call.
  std::span<const double> forward(std::span<const double> inputs, int batch);

  // From a loss's slopes in the outputs of the last forward(), to its slopes in the weights.
  std::span<const double> backward(std::span<const double> output_slopes);

  std::span<double> weights() { return weights_; }
  std::span<const double> weights() const { return weights_; }

 private:
  struct Tape;

  Shape shape_;
  std::vector<double> weights_;
  std::vector<double> slopes_;
  std::unique_ptr<Tape> tape_;
};

}  // namespace tokenyard
