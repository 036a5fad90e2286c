#include <algorithm>
#include <cmath>

#include "onnx/rules.h"

namespace tokenyard::onnx {
namespace {

// `kept` is the input's shape with 1 for each reduced axis.
void fold_reduction(Call& call, const Shape& kept) {
  const std::string& type = call.type;
  const bool sums = type == "ReduceSum";
  const bool multiplies = type == "ReduceProd";
  if (!sums && !multiplies && type != "ReduceMin" && type != "ReduceMax") return;
  if (!call.in(0).numbers || call.in(0).size() == 0) return;
  const auto combine = [&](double a, double b) {
    if (sums || multiplies) return sums ? a + b : a * b;
    return type == "ReduceMin" ? std::min(a, b) : std::max(a, b);
  };
  call.budget().spend(call.in(0).size());
  std::vector<std::optional<double>> results(product(kept));
  for_each_index(call.shape(0), [&](const Ints& index) {
    std::optional<double>& result = results[offset_in(kept, index)];
    result = result ? combine(*result, call.in(0).at(index)) : call.in(0).at(index);
  });
  const Shape& shape = call.outputs.back().shape;
  call.fold([&](const Ints& index) { return *results[offset_in(shape, index)]; });
}

Value& reduce_over(Call& call, Type type, const Ints& axes) {
  std::vector<bool> reduced(call.shape(0).size(), axes.empty());
  for (const int64_t axis : axes) reduced[axis_in(axis, call.in(0).rank())] = true;
  Shape kept;
  Shape dropped;
  for (int64_t axis = 0; axis < call.in(0).rank(); ++axis) {
    kept.push_back(reduced[axis] ? 1 : call.dim(0, axis));
    if (!reduced[axis]) dropped.push_back(kept.back());
  }
  Value& output = call.give(type, call.integer("keepdims", 1) != 0 ? kept : dropped);
  fold_reduction(call, kept);
  return output;
}

void reduce(Call& call) {
  const Ints axes = call.setting("axes", 1);
  if (axes.empty() && call.integer("noop_with_empty_axes", 0) != 0) return same_shape(call);
  Value& output = reduce_over(call, call.in(0).type, axes);

  // A token chooses no expert twice, so the marks that are merged do not overlap.
  const auto density = call.in(0).spread.density;
  if (density && output.size() > 0 && (call.type == "ReduceSum" || call.type == "ReduceMax")) {
    const int64_t merged = call.in(0).size() / output.size();
    output.spread.density = std::min(*density * static_cast<double>(merged), 1.0);
  }
}

void arg_extreme(Call& call) {
  const int64_t axis = call.axis(0);
  reduce_over(call, Type::kInt64, {axis}).spread.choices = call.dim(0, axis);
}

void top_k(Call& call) {
  const int64_t axis = call.axis(-1);
  Shape shape = call.shape(0);
  shape[axis] = call.find("k") ? call.integer("k") : to_integer(call.scalar(1));
  if (shape[axis] > call.dim(0, axis) && call.exact()) throw Mismatch("k is longer than the axis");
  call.give_rearranged(shape);
  call.give(Type::kInt64, shape).spread.choices = call.dim(0, axis);
}

void determinant(Call& call) { call.give(part(call.shape(0, 2), 0, -2)); }

constexpr Rule kReductionRules[] = {
    {"ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd "
     "ReduceSum ReduceSumSquare",
     reduce},
    {"ArgMax ArgMin", arg_extreme},
    {"TopK", top_k},
    {"Det", determinant},
};

}  // namespace

std::span<const Rule> reduction_rules() { return kReductionRules; }

}  // namespace tokenyard::onnx
