#include "onnx/einsum.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"

namespace tokenyard::onnx {
namespace {

// A letter for each axis. Those under an ellipsis are numbered from the right: -1, -2 and so on.
using Labels = std::vector<int>;

constexpr std::string_view kEllipsis = "...";

Labels labels_of(std::string_view term, int64_t hidden_axes) {
  Labels labels;
  const size_t dots = term.find(kEllipsis);
  for (size_t at = 0; at < term.size(); ++at) {
    if (at != dots) {
      labels.push_back(static_cast<unsigned char>(term[at]));
      continue;
    }
    for (int64_t axis = -hidden_axes; axis < 0; ++axis) labels.push_back(static_cast<int>(axis));
    at += kEllipsis.size() - 1;
  }
  return labels;
}

// Without an arrow, the result has the ellipsis and then the letters that appear once, in order.
Labels implied_result(const std::vector<Labels>& operands) {
  std::map<int, int> counts;
  for (const Labels& operand : operands) {
    for (const int label : operand) ++counts[label];
  }
  Labels result;
  for (const auto& [label, count] : counts) {
    if (label < 0 || count == 1) result.push_back(label);
  }
  return result;
}

// A pair that shares no summed label is only multiplied, value by value, and counts nothing.
double contraction_flops(const std::vector<Labels>& operands, const Labels& result,
                         const std::map<int, int64_t>& sizes) {
  double flops = 0;
  std::set<int> left(operands[0].begin(), operands[0].end());
  for (size_t next = 1; next < operands.size(); ++next) {
    std::set<int> needed(result.begin(), result.end());
    for (size_t later = next + 1; later < operands.size(); ++later)
      needed.insert(operands[later].begin(), operands[later].end());
    const std::set<int> right(operands[next].begin(), operands[next].end());
    std::set<int> kept;
    double products = 1;
    bool sums = false;
    for (const auto& [label, size] : sizes) {
      const int holders = left.contains(label) + right.contains(label);
      const bool keeps = holders > 0 && needed.contains(label);
      if (keeps) kept.insert(label);
      if (keeps || holders == 2) products *= static_cast<double>(size);
      sums |= holders == 2 && !keeps;
    }
    if (sums) flops += 2 * products;
    left = kept;
  }
  return flops;
}

}  // namespace

void einsum(Call& call) {
  std::string equation = call.text("equation");
  call.budget().spend(std::ssize(equation) * std::ssize(call.inputs));
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  const auto terms = split(std::string_view(equation).substr(0, arrow), ',');
  const auto unfit = [&] { return Mismatch(quote(equation) + " does not fit its inputs"); };
  check_limit(std::ssize(terms), kMaxRank, "operands of an Einsum");
  if (terms.size() != call.inputs.size()) throw unfit();

  std::vector<Labels> operands;
  std::map<int, int64_t> sizes;
  int64_t most_hidden = 0;
  for (size_t slot = 0; slot < terms.size(); ++slot) {
    const Shape& shape = call.shape(slot);
    const int64_t hidden = std::ssize(shape) - std::ssize(labels_of(terms[slot], 0));
    most_hidden = std::max(most_hidden, hidden);
    const Labels& labels = operands.emplace_back(labels_of(terms[slot], hidden));
    if (labels.size() != shape.size()) throw unfit();
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      int64_t& size = sizes.emplace(labels[axis], 1).first->second;
      size = call.broadcast({size}, {shape[axis]}).front();
    }
  }

  const Labels result = arrow == std::string::npos
                            ? implied_result(operands)
                            : labels_of(std::string_view(equation).substr(arrow + 2), most_hidden);
  Shape shape;
  for (const int label : result) {
    if (!sizes.contains(label)) throw unfit();
    shape.push_back(sizes[label]);
  }
  call.give(shape);
  call.flops = contraction_flops(operands, result, sizes);
  if (call.flops > 1e40) throw Mismatch("its number of products overflows");
  if (call.flops == 0) call.kind = Kind::kElementwise;
}

}  // namespace tokenyard::onnx
