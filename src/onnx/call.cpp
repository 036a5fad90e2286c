#include "onnx/call.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

namespace tokenyard::onnx {
namespace {

// NaN for an integer that has no value, as after a division by zero.
double held_as(Type type, double number) {
  if (type == Type::kBool) return number != 0;
  if (is_integer(type)) return std::isfinite(number) ? std::trunc(number) : NAN;
  if (type == Type::kFloat32 && std::abs(number) <= std::numeric_limits<float>::max())
    return static_cast<float>(number);
  return number;
}

}  // namespace

int64_t Apportioner::round(double expected, int tensor) {
  if (tensor >= 0 && counts_.contains({tensor, expected})) return counts_[{tensor, expected}];
  const int64_t count = std::max<int64_t>(to_integer(std::floor(owed_ + expected + 0.5)), 0);
  owed_ += expected - static_cast<double>(count);
  return counts_[{tensor, expected}] = count;
}

const Value& Call::in(size_t slot) const {
  if (!has(slot)) throw Mismatch(fmt::format("input {} is missing", slot));
  return *inputs[slot];
}

const Shape& Call::shape(size_t slot, int64_t least_rank) const {
  const Value& value = in(slot);
  if (value.rank() >= least_rank) return value.shape;
  throw Mismatch(fmt::format("input {} has the shape {}, but needs at least {} dimensions", slot,
                             shape_text(value.shape), least_rank));
}

int64_t Call::dim(size_t slot, int64_t axis) const {
  return shape(slot)[axis_in(axis, in(slot).rank())];
}

bool Call::exact() const {
  return std::ranges::all_of(
      inputs, [](const Value* input) { return !input || input->trust == Value::Trust::kExact; });
}

const std::vector<double>& Call::numbers(size_t slot) const {
  static const std::vector<double> none;
  if (in(slot).size() == 0) return none;
  if (!in(slot).numbers) throw Undecided();
  budget_.spend(in(slot).size());
  return *in(slot).numbers;
}

Ints Call::integers(size_t slot) const {
  Ints result;
  for (const double number : numbers(slot)) result.push_back(to_integer(number));
  return result;
}

double Call::scalar(size_t slot) const {
  if (in(slot).size() != 1) throw Mismatch(fmt::format("input {} is not one number", slot));
  return numbers(slot).front();
}

const Attribute* Call::find(std::string_view key) const {
  const auto found = attributes_.find(key);
  return found == attributes_.end() ? nullptr : found->second;
}

const Attribute& Call::attribute(std::string_view key) const {
  if (const Attribute* found = find(key)) return *found;
  throw Mismatch(fmt::format("the attribute '{}' is missing", key));
}

int64_t Call::integer(std::string_view key) const {
  const Ints& values = attribute(key).integers;
  return values.empty() ? 0 : values.front();  // Some writers leave out a zero.
}

int64_t Call::integer(std::string_view key, int64_t fallback) const {
  return find(key) ? integer(key) : fallback;
}

std::string Call::text(std::string_view key, std::string_view fallback) const {
  return find(key) ? find(key)->text : std::string(fallback);
}

Type Call::type_in(std::string_view key, Type fallback) const {
  const int64_t code = integer(key, 0);
  return code == 0 ? fallback : type_of(code);
}

int64_t Call::axis(int64_t fallback) const {
  return axis_in(integer("axis", fallback), in(0).rank());
}

Ints Call::list(std::string_view key, size_t length, int64_t fallback) const {
  Ints values = find(key) ? find(key)->integers : Ints();
  if (values.empty()) values.assign(length, fallback);
  if (values.size() == length) return values;
  throw Mismatch(fmt::format("'{}' has {} values, not {}", key, values.size(), length));
}

Ints Call::setting(std::string_view key, size_t slot) const {
  if (!find(key)) return has(slot) ? integers(slot) : Ints();
  const Ints& values = find(key)->integers;
  check_limit(std::ssize(values), kMaxListLength, "values in an attribute");
  budget_.spend(std::ssize(values));
  return values;
}

void Call::agree(int64_t a, int64_t b, std::string_view what) const {
  if (a != b && exact()) throw Mismatch(fmt::format("{} differ: {} and {}", what, a, b));
}

Shape Call::broadcast(const Shape& a, const Shape& b) const {
  if (a.size() < b.size()) return broadcast(b, a);
  Shape result = a;
  for (size_t axis = 0; axis < b.size(); ++axis) {
    int64_t& size = result[a.size() - b.size() + axis];
    if (size == b[axis] || b[axis] == 1) continue;
    if (size != 1 && exact())
      throw Mismatch(shape_text(a) + " and " + shape_text(b) + " cannot be broadcast together");
    size = size == 1 ? b[axis] : std::max(size, b[axis]);
  }
  return result;
}

Value& Call::give(Type element, Shape sizes) {
  check_shape(sizes);
  budget_.spend(1 + std::ssize(sizes));
  return outputs.emplace_back(Value{element, std::move(sizes)});
}

Value& Call::give_rearranged(Shape sizes) {
  Value& output = give(std::move(sizes));
  output.spread = in(0).spread;
  return output;
}

Value& Call::give_reshaped(Shape sizes) {
  Value& output = give_rearranged(std::move(sizes));
  if (output.size() == in(0).size()) {
    output.numbers = in(0).numbers;
  } else if (exact()) {
    throw Mismatch(shape_text(shape(0)) + " cannot be reshaped to " + shape_text(output.shape));
  }
  return output;
}

void Call::fold(const std::function<double(const Ints&)>& value_at) {
  for (size_t slot = 0; slot < inputs.size(); ++slot) {
    const bool read = has(slot) && role_at(roles, slot) != Role::kTemplate;
    if (read && !in(slot).numbers && in(slot).size() > 0) return;
  }
  Value& output = outputs.back();
  if (output.type == Type::kString || !budget_.may_fold(output.size())) return;
  budget_.spend(output.size() * std::ssize(inputs));
  std::vector<double> values;
  for_each_index(output.shape, [&](const Ints& index) {
    values.push_back(held_as(output.type, value_at(index)));
  });
  if (std::ranges::none_of(values, [](double number) { return std::isnan(number); }))
    output.numbers = std::make_shared<const std::vector<double>>(std::move(values));
}

}  // namespace tokenyard::onnx
