// Operators that treat each value alone, and the arithmetic that shapes are computed with.

#include <algorithm>
#include <cmath>

#include "onnx/rules.h"

namespace tokenyard::onnx {
namespace {

struct Formula {
  std::string_view type;
  double (*apply)(double a, double b);  // One with a single input ignores `b`.
};

constexpr Formula kFormulas[] = {
    {"Abs", [](double a, double) { return std::abs(a); }},
    {"Ceil", [](double a, double) { return std::ceil(a); }},
    {"Floor", [](double a, double) { return std::floor(a); }},
    {"Neg", [](double a, double) { return -a; }},
    {"Not", [](double a, double) -> double { return a == 0; }},
    {"Reciprocal", [](double a, double) { return 1 / a; }},
    {"Relu", [](double a, double) { return std::max(a, 0.0); }},
    {"Round", [](double a, double) { return std::nearbyint(a); }},
    {"Sign", [](double a, double) -> double { return (a > 0) - (a < 0); }},
    {"Sqrt", [](double a, double) { return std::sqrt(a); }},
    {"Exp", [](double a, double) { return std::exp(a); }},
    {"Log", [](double a, double) { return std::log(a); }},
    {"Add", [](double a, double b) { return a + b; }},
    {"Sum", [](double a, double b) { return a + b; }},
    {"Sub", [](double a, double b) { return a - b; }},
    {"Mul", [](double a, double b) { return a * b; }},
    {"Div", [](double a, double b) { return a / b; }},
    {"Pow", [](double a, double b) { return std::pow(a, b); }},
    {"Min", [](double a, double b) { return std::min(a, b); }},
    {"Max", [](double a, double b) { return std::max(a, b); }},
    {"And", [](double a, double b) -> double { return a != 0 && b != 0; }},
    {"Or", [](double a, double b) -> double { return a != 0 || b != 0; }},
    {"Xor", [](double a, double b) -> double { return (a != 0) != (b != 0); }},
    {"Equal", [](double a, double b) -> double { return a == b; }},
    {"Less", [](double a, double b) -> double { return a < b; }},
    {"LessOrEqual", [](double a, double b) -> double { return a <= b; }},
    {"Greater", [](double a, double b) -> double { return a > b; }},
    {"GreaterOrEqual", [](double a, double b) -> double { return a >= b; }},
};

const Formula* formula_for(const Call& call) {
  const Formula* found = std::ranges::find(kFormulas, call.type, &Formula::type);
  return found == std::end(kFormulas) ? nullptr : found;
}

// Before opset 7 the second input was fitted to the first, from an axis of its choice.
bool broadcasts_one_way(const Call& call) { return call.opset() < 7 && call.find("broadcast"); }

Shape common_shape(const Call& call) {
  Shape shape = call.shape(0);
  for (size_t slot = 1; slot < call.inputs.size() && !broadcasts_one_way(call); ++slot)
    shape = call.broadcast(shape, call.shape(slot));
  return shape;
}

// The share of values that pass a test. Those that are not indices are taken to be zero or one.
std::optional<double> share_satisfying(const Spread& spread,
                                       const std::function<bool(double)>& test) {
  if (spread.choices > 0 && spread.choices <= kMaxListLength) {
    int64_t count = 0;
    for (int64_t index = 0; index < spread.choices; ++index)
      count += test(static_cast<double>(index));
    return static_cast<double>(count) / static_cast<double>(spread.choices);
  }
  if (!spread.density) return std::nullopt;
  return *spread.density * test(1) + (1 - *spread.density) * test(0);
}

std::optional<double> density_of_test(const Call& call, const Formula& formula) {
  const Value& a = call.in(0);
  const Value& b = call.in(call.has(1));
  call.budget().spend(std::min(std::max(a.spread.choices, b.spread.choices), kMaxListLength) / 8);
  if (call.type == "Not") return share_satisfying(a.spread, [](double x) { return x == 0; });
  if (const auto fixed = b.scalar())
    return share_satisfying(a.spread, [&](double x) { return formula.apply(x, *fixed) != 0; });
  if (const auto fixed = a.scalar())
    return share_satisfying(b.spread, [&](double x) { return formula.apply(*fixed, x) != 0; });
  const int64_t choices = std::max(a.spread.choices, b.spread.choices);
  if (call.type == "Equal" && choices > 0) return 1 / static_cast<double>(choices);
  if (!a.spread.density || !b.spread.density) return std::nullopt;
  if (call.type == "And") return *a.spread.density * *b.spread.density;
  if (call.type == "Or") return std::min(*a.spread.density + *b.spread.density, 1.0);
  return std::nullopt;
}

void fold_formula(Call& call) {
  const Formula* formula = formula_for(call);
  if (!formula || broadcasts_one_way(call)) return;
  const bool variadic = call.type == "Sum" || call.type == "Min" || call.type == "Max";
  call.fold([&](const Ints& index) {
    double result = call.in(0).at(index);
    if (call.inputs.size() == 1 && !variadic) return formula->apply(result, 0);
    for (size_t slot = 1; slot < call.inputs.size(); ++slot)
      result = formula->apply(result, call.in(slot).at(index));
    return result;
  });
}

void arithmetic(Call& call) {
  Value& output = call.give(common_shape(call));
  fold_formula(call);
  if (call.type != "Mul") return;
  for (const Value* input : call.inputs) {
    if (input && input->spread.density)
      output.spread.density = output.spread.density.value_or(1) * *input->spread.density;
  }
}

void predicate(Call& call) {
  Value& output = call.give(Type::kBool, common_shape(call));
  fold_formula(call);
  if (const Formula* formula = formula_for(call))
    output.spread.density = density_of_test(call, *formula);
}

void modulo(Call& call) {
  call.give(common_shape(call));
  const bool truncates = call.integer("fmod", 0) != 0;
  call.fold([&](const Ints& index) {
    const double divisor = call.in(1).at(index);
    const double rest = std::fmod(call.in(0).at(index), divisor);
    return truncates || rest == 0 || (rest < 0) == (divisor < 0) ? rest : rest + divisor;
  });
}

void where(Call& call) {
  Value& output = call.give(call.in(1).type, common_shape(call));
  // Exporters wrap negative indices this way, which leaves a router's choices as they were.
  output.spread.choices = std::max(call.in(1).spread.choices, call.in(2).spread.choices);
  call.fold(
      [&](const Ints& index) { return call.in(call.in(0).at(index) != 0 ? 1 : 2).at(index); });
}

void clip(Call& call) {
  call.give(call.shape(0)).spread.choices = call.in(0).spread.choices;
  const auto bound = [&](std::string_view key, size_t slot, double fallback) {
    if (call.has(slot)) return call.in(slot).scalar().value_or(fallback);
    return call.find(key) && !call.find(key)->numbers.empty() ? call.find(key)->numbers[0]
                                                              : fallback;
  };
  const double low = bound("min", 1, -HUGE_VAL);
  const double high = bound("max", 2, HUGE_VAL);
  call.fold([&](const Ints& index) { return std::min(std::max(call.in(0).at(index), low), high); });
}

void cast(Call& call) {
  const Type type = call.type == "Cast" ? call.type_in("to", Type::kUnknown) : call.in(1).type;
  call.give_rearranged(call.shape(0)).type = type;
  if (type == call.in(0).type) call.kind = Kind::kView;
  call.fold([&](const Ints& index) { return call.in(0).at(index); });
}

void retype(Call& call) {
  call.give(call.type_in(call.type == "BitCast" ? "to" : "dtype", call.in(0).type), call.shape(0));
}

void dropout(Call& call) {
  call.give_reshaped(call.shape(0));
  call.give(call.opset() < 10 ? call.in(0).type : Type::kBool, call.shape(0));
  if (call.has(2) && call.in(2).scalar() != 0) call.kind = Kind::kElementwise;
}

void cumulative_sum(Call& call) {
  same_shape(call);
  if (call.integer("exclusive", 0) != 0 || call.integer("reverse", 0) != 0) return;
  call.fold([&](Ints index) {
    const int64_t axis = axis_in(to_integer(call.scalar(1)), call.in(0).rank());
    double sum = 0;
    for (; index[axis] >= 0; --index[axis]) sum += call.in(0).at(index);
    return sum;
  });
}

// The input holds the gate and the value side by side, unless they come apart.
void gated(Call& call) {
  const bool apart = call.has(1) && call.type != "com.microsoft.BiasSplitGelu";
  if (apart) return arithmetic(call);
  call.give(part(call.shape(0), 0, -1) + Shape{call.dim(0, -1) / 2});
}

constexpr Rule kElementwiseRules[] = {
    {"Abs Acos Acosh Asin Asinh Atan Atanh BitwiseNot Ceil Celu Cos Cosh Elu Erf Exp Expm1 Floor "
     "Gelu HardSigmoid HardSwish LeakyRelu Log Log1p Mish Neg Reciprocal Relu Round Selu Shrink "
     "Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Swish Tan Tanh ThresholdedRelu ms.Gelu "
     "ms.QuickGelu",
     arithmetic},
    {"Add Sub Mul Div Max Min Mean Sum BitShift BitwiseAnd BitwiseOr BitwiseXor StringConcat",
     arithmetic, Kind::kElementwise, "a*"},
    {"Pow", arithmetic},
    {"And Or Xor Not Equal Greater GreaterOrEqual Less LessOrEqual IsInf IsNaN RegexFullMatch",
     predicate, Kind::kElementwise, "-"},
    {"Mod", modulo},
    {"Where", where, Kind::kElementwise, "-aa"},
    {"Clip", clip},
    {"Cast CastLike", cast, Kind::kElementwise, "at"},
    {"BitCast Bernoulli", retype},
    {"Dropout", dropout, Kind::kView},
    {"CumSum", cumulative_sum},
    {"CumProd LogCumSumExp Trilu ReverseSequence ms.Trilu ms.Inverse", same_shape},
    {"Affine ImageScaler ParametricSoftplus Scale ScaledTanh", same_shape},  // Withdrawn.
    {"PRelu ms.BiasGelu ms.FastGelu ms.BiasAdd", same_shape, Kind::kElementwise, "aw"},
    {"GeGLU SwiGLU ms.BiasSplitGelu", gated, Kind::kElementwise, "aw"},
};

}  // namespace

std::span<const Rule> elementwise_rules() { return kElementwiseRules; }

}  // namespace tokenyard::onnx
