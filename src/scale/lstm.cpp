#include "scale/lstm.h"

#include <Eigen/Core>

#include "base/error.h"

namespace tokenyard {
namespace {

using Matrix = Eigen::MatrixXd;
using Index = Eigen::Index;

// The gates, in the order of their rows.
enum Gate { kInputGate, kForgetGate, kOutputGate, kCandidate, kGates };

// Both layers read a column of the state, then the input, then 1.
struct Layers {
  Layers(const Lstm::Shape& shape, double* data)
      : gates(data, Index{kGates} * shape.hidden, width(shape)),
        head(data + gates.size(), shape.outputs, width(shape)) {}

  static Index width(const Lstm::Shape& shape) { return shape.hidden + shape.inputs + 1; }

  Eigen::Map<Matrix> gates;
  Eigen::Map<Matrix> head;
};

// Eigen has SIMD for exp() of doubles, but not for tanh().
template <typename Values>
auto sigmoid(const Values& x) {
  return 1 / (1 + (-x).exp());
}

}  // namespace

// What backward() needs of forward(), with a block of columns for each step.
struct Lstm::Tape {
  Index batch = 0;
  Index steps = 0;
  Matrix columns;  // One more block than the steps, for the head.
  Matrix gates;
  Matrix cells;  // Likewise one more, of zeros, at the start.
  Matrix squashed_cells;
  Matrix outputs;
  Matrix gate_slopes;

  auto at(Matrix& matrix, Index step) const { return matrix.middleCols(step * batch, batch); }
  auto gate(Matrix& matrix, Gate which, Index step) const {
    return matrix.block(which * cells.rows(), step * batch, cells.rows(), batch).array();
  }
};

Lstm::Lstm(Shape shape, Random& random)
    : shape_(shape),
      weights_((kGates * shape.hidden + shape.outputs) * Layers::width(shape)),
      slopes_(weights_.size()),
      tape_(std::make_unique<Tape>()) {
  Layers layers(shape, weights_.data());
  const double deviation = 1 / std::sqrt(static_cast<double>(Layers::width(shape)));
  for (double& weight : std::span(weights_).first(layers.gates.size()))
    weight = deviation * random.normal();
  // It starts out remembering.
  layers.gates.rightCols<1>().segment(Index{kForgetGate} * shape.hidden, shape.hidden).setOnes();
}

Lstm::Lstm(Lstm&&) noexcept = default;
Lstm& Lstm::operator=(Lstm&&) noexcept = default;
Lstm::~Lstm() = default;

std::span<const double> Lstm::forward(std::span<const double> inputs, int batch) {
  const Layers layers(shape_, weights_.data());
  const Index hidden = shape_.hidden;
  const Index count = std::ssize(inputs) / shape_.inputs;
  Tape& t = *tape_;
  t.batch = batch;
  t.steps = count / batch;
  TY_CHECK(t.steps > 0 && t.steps * batch * shape_.inputs == std::ssize(inputs));

  const Eigen::Map<const Matrix> given(inputs.data(), shape_.inputs, count);
  t.columns.setZero(Layers::width(shape_), count + batch);
  t.columns.block(hidden, 0, shape_.inputs, count) = given;
  t.columns.block(hidden, count, shape_.inputs, batch) = given.rightCols(batch);
  t.columns.bottomRows<1>().setOnes();
  t.gates.resize(kGates * hidden, count);
  t.cells.setZero(hidden, count + batch);
  t.squashed_cells.resize(hidden, count);

  for (Index step = 0; step < t.steps; ++step) {
    const auto gate = [&](Gate which) { return t.gate(t.gates, which, step); };
    auto gates = t.at(t.gates, step);
    gates.noalias() = layers.gates * t.at(t.columns, step);
    gate(kCandidate) *= 2;  // tanh(x) = 2 sigmoid(2x) - 1.
    gates = sigmoid(gates.array());
    gate(kCandidate) = 2 * gate(kCandidate) - 1;

    auto cell = t.at(t.cells, step + 1).array();
    auto squashed = t.at(t.squashed_cells, step).array();
    cell = gate(kForgetGate) * t.at(t.cells, step).array() + gate(kInputGate) * gate(kCandidate);
    squashed = 2 * sigmoid(2 * cell) - 1;
    t.at(t.columns, step + 1).topRows(hidden) = gate(kOutputGate) * squashed;
  }
  t.outputs = layers.head.lazyProduct(t.at(t.columns, t.steps));
  return {t.outputs.data(), static_cast<size_t>(t.outputs.size())};
}

std::span<const double> Lstm::backward(std::span<const double> output_slopes) {
  const Layers layers(shape_, weights_.data());
  Layers slopes(shape_, slopes_.data());
  Tape& t = *tape_;
  TY_CHECK(std::ssize(output_slopes) == t.outputs.size());
  const Eigen::Map<const Matrix> given(output_slopes.data(), shape_.outputs, t.batch);
  slopes.head = given.lazyProduct(t.at(t.columns, t.steps).transpose());

  Matrix state_slopes = layers.head.leftCols(shape_.hidden).transpose().lazyProduct(given);
  Eigen::ArrayXXd cell_slopes = Eigen::ArrayXXd::Zero(shape_.hidden, t.batch);
  t.gate_slopes.resize(t.gates.rows(), t.gates.cols());
  for (Index step = t.steps - 1; step >= 0; --step) {
    const auto gate = [&](Gate which) { return t.gate(t.gates, which, step); };
    const auto slope = [&](Gate which) { return t.gate(t.gate_slopes, which, step); };
    const auto bend = [&](Gate which) { return gate(which) * (1 - gate(which)); };
    const auto squashed = t.at(t.squashed_cells, step).array();

    cell_slopes += state_slopes.array() * gate(kOutputGate) * (1 - squashed.square());
    slope(kOutputGate) = state_slopes.array() * squashed * bend(kOutputGate);
    slope(kInputGate) = cell_slopes * gate(kCandidate) * bend(kInputGate);
    slope(kForgetGate) = cell_slopes * t.at(t.cells, step).array() * bend(kForgetGate);
    slope(kCandidate) = cell_slopes * gate(kInputGate) * (1 - gate(kCandidate).square());
    cell_slopes *= gate(kForgetGate);
    state_slopes.noalias() =
        layers.gates.leftCols(shape_.hidden).transpose() * t.at(t.gate_slopes, step);
  }
  slopes.gates.noalias() = t.gate_slopes * t.columns.leftCols(t.gates.cols()).transpose();
  return slopes_;
}

}  // namespace tokenyard
