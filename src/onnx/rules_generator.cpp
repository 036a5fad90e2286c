// Operators that make a tensor out of attributes and sizes.

#include <algorithm>
#include <cmath>

#include "onnx/rules.h"

namespace tokenyard::onnx {
namespace {

void constant(Call& call) {
  if (call.attributes().empty()) throw Mismatch("it has no value");
  const auto& [key, attribute] = *call.attributes().begin();
  call.holder = attribute;
  if (const Stored* tensor = attribute->tensor.get()) {
    call.give(tensor->type, tensor->shape).numbers = tensor->numbers;
    call.blank = tensor->corners == std::array<double, 4>{};
    return;
  }
  const bool integral = key.starts_with("value_int");
  std::vector<double> numbers = attribute->numbers;
  if (integral) {
    for (const int64_t value : call.setting(key, 0)) numbers.push_back(static_cast<double>(value));
  }
  const bool is_list = key.ends_with('s');
  if (!is_list) numbers.resize(1);
  const Type real_or_text = key.starts_with("value_float") ? Type::kFloat32 : Type::kString;
  const int64_t length = integral ? std::ssize(numbers) : attribute->length;
  const Value& output =
      call.give(integral ? Type::kInt64 : real_or_text, is_list ? Shape{length} : Shape());
  if (output.size() == std::ssize(numbers))
    call.fold([&](const Ints& index) { return numbers[is_list ? index[0] : 0]; });
}

void constant_of_shape(Call& call) {
  const Stored* value = call.find("value") ? call.find("value")->tensor.get() : nullptr;
  std::optional<double> fill = 0;
  if (value) fill = Value{.numbers = value->numbers}.scalar();
  Value& output = call.give(value ? value->type : Type::kFloat32, call.integers(0));
  if (!fill) return;
  output.spread.density = *fill != 0;
  call.fold([&](const Ints&) { return *fill; });

  // Files that are stripped of their weights rebuild them from stored sizes. A tensor whose sizes
  // are computed follows the input, and so is no weight.
  constexpr double kMaskingValue = 1e4;
  call.filled = !call.in(0).sources.empty();
  call.blank = *fill == 0 || *fill == 1 || std::abs(*fill) >= kMaskingValue;
}

void shape_of(Call& call) {
  const Shape sizes = part(call.shape(0), call.integer("start", 0), call.integer("end", kHuge));
  call.give(Type::kInt64, {std::ssize(sizes)});
  call.fold([&](const Ints& index) { return static_cast<double>(sizes[index[0]]); });
}

void size_of(Call& call) {
  call.give(Type::kInt64, {});
  call.fold([&](const Ints&) { return static_cast<double>(call.in(0).size()); });
}

void range(Call& call) {
  const double start = call.scalar(0);
  const double step = call.has(2) ? call.scalar(2) : 1;
  if (step == 0) throw Mismatch("its step is 0");
  call.give({std::max<int64_t>(to_integer(std::ceil((call.scalar(1) - start) / step)), 0)});
  call.fold([&](const Ints& index) { return start + step * static_cast<double>(index[0]); });
}

void like_input(Call& call) { call.give(call.type_in("dtype", call.in(0).type), call.shape(0)); }

void random_tensor(Call& call) {
  call.give(call.type_in("dtype", Type::kFloat32), call.setting("shape", 0));
}

void multinomial(Call& call) {
  const Shape shape = {call.dim(0, 0), call.integer("sample_size", 1)};
  call.give(call.type_in("dtype", Type::kInt32), shape).spread.choices = call.dim(0, 1);
}

void signal_window(Call& call) {
  call.give(call.type_in("output_datatype", Type::kFloat32), {to_integer(call.scalar(0))});
}

void mel_matrix(Call& call) {
  call.give(call.type_in("output_datatype", Type::kFloat32),
            {to_integer(call.scalar(1)) / 2 + 1, to_integer(call.scalar(0))});
}

constexpr Rule kGeneratorRules[] = {
    {"Constant", constant},
    {"ConstantOfShape", constant_of_shape, Kind::kElementwise, "-"},
    {"Shape", shape_of, Kind::kView, "t"},
    {"Size", size_of, Kind::kView, "t"},
    {"Range ms.Range", range, Kind::kElementwise, "-"},
    {"EyeLike RandomNormalLike RandomUniformLike", like_input, Kind::kElementwise, "t"},
    {"RandomNormal RandomUniform", random_tensor},
    {"Multinomial", multinomial},
    {"BlackmanWindow HammingWindow HannWindow", signal_window, Kind::kElementwise, "-"},
    {"MelWeightMatrix", mel_matrix, Kind::kElementwise, "-"},
};

}  // namespace

std::span<const Rule> generator_rules() { return kGeneratorRules; }

}  // namespace tokenyard::onnx
