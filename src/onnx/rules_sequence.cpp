// Sequences and optionals. Most of their operators only hand on tensors that exist already.

#include <fmt/core.h>

#include <algorithm>

#include "onnx/rules.h"

namespace tokenyard::onnx {
namespace {

void hand_on(Call& call, Value value) {
  check_limit(std::ssize(value.items), kMaxListLength, "tensors in a sequence");
  call.outputs.push_back(std::move(value));
  call.hands_on = true;
}

const Value& item_in(const Call& call, size_t slot) {
  if (call.in(slot).form != Value::Form::kTensor) throw Mismatch("a sequence holds only tensors");
  return call.in(slot);
}

// Of `count` places, the one that an input names; without that input, the last.
int64_t place_in(Call& call, size_t slot, int64_t count) {
  const auto given = call.has(slot) ? call.in(slot).scalar() : std::nullopt;
  if (call.has(slot) && !given)
    call.assume("a position in a sequence depends on run-time values, and is taken as the last");
  int64_t place = given ? to_integer(*given) : count - 1;
  if (given && place < 0) place += std::ssize(call.in(0).items);
  if (place >= 0 && place < count) return place;
  throw Mismatch(fmt::format("a sequence of {} has no place {}", call.in(0).items.size(), place));
}

void construct(Call& call) {
  std::vector<Value> items;
  for (size_t slot = 0; slot < call.inputs.size(); ++slot) items.push_back(item_in(call, slot));
  hand_on(call, sequence_of(std::move(items)));
}

void insert_item(Call& call) {
  std::vector<Value> items = call.in(0).items;
  items.insert(items.begin() + place_in(call, 2, std::ssize(items) + 1), item_in(call, 1));
  hand_on(call, sequence_of(std::move(items)));
}

void erase_item(Call& call) {
  std::vector<Value> items = call.in(0).items;
  items.erase(items.begin() + place_in(call, 1, std::ssize(items)));
  hand_on(call, sequence_of(std::move(items)));
}

void item_at(Call& call) {
  const std::vector<Value>& items = call.in(0).items;
  hand_on(call, items[place_in(call, 1, std::ssize(items))]);
  if (!call.assumptions.empty()) call.outputs[0].numbers = nullptr;
}

void count_items(Call& call) {
  hand_on(call, scalar_value(Type::kInt64, static_cast<double>(call.in(0).items.size())));
}

void split_to_sequence(Call& call) {
  const int64_t axis = call.axis(0);
  const int64_t length = call.dim(0, axis);
  Ints sizes = call.has(1) ? call.integers(1) : Ints{1};
  if (!call.has(1) || call.in(1).rank() == 0) {
    const int64_t most = sizes.front();
    check_limit(over_up(length, most), kMaxListLength, "tensors in a sequence");
    sizes.assign(length / most, most);
    if (length % most != 0) sizes.push_back(length % most);
  }
  call.budget().spend(32 * std::ssize(sizes));
  int64_t start = 0;
  for (const int64_t size : sizes) {
    Shape shape = call.shape(0);
    shape[axis] = size;
    Value& item = call.give_rearranged(shape);
    call.fold([&](Ints index) {
      index[axis] += start;
      return call.in(0).at(index);
    });
    start = plus(start, size);
    if (!call.has(1) && call.integer("keepdims", 1) == 0)
      item.shape.erase(item.shape.begin() + axis);
  }
  call.outputs = {sequence_of({call.outputs.begin(), call.outputs.end()})};
}

void join_sequence(Call& call) {
  const std::vector<Value>& items = call.in(0).items;
  if (items.empty()) throw Mismatch("the sequence is empty");
  Shape shape = items[0].shape;
  const bool stacks = call.integer("new_axis", 0) != 0;
  const int64_t axis = axis_in(call.integer("axis"), std::ssize(shape) + stacks);
  int64_t length = 0;
  for (const Value& item : items)
    length = plus(length, stacks ? 1 : item.shape[axis_in(axis, item.rank())]);
  if (stacks) shape.insert(shape.begin() + axis, 0);
  shape[axis] = length;
  call.give(items[0].type, shape);
}

void pass_optional(Call& call) {
  hand_on(call, call.has(0) ? call.in(0) : Value{.form = Value::Form::kAbsent});
}

void has_element(Call& call) { hand_on(call, scalar_value(Type::kBool, call.has(0))); }

constexpr Rule kSequenceRules[] = {
    {"SequenceConstruct SequenceEmpty", construct, Kind::kView},
    {"SequenceInsert", insert_item, Kind::kView},
    {"SequenceErase", erase_item, Kind::kView},
    {"SequenceAt", item_at, Kind::kView},
    {"SequenceLength", count_items, Kind::kView},
    {"SplitToSequence", split_to_sequence, Kind::kView},
    {"ConcatFromSequence", join_sequence},
    {"Optional OptionalGetElement", pass_optional, Kind::kView},
    {"OptionalHasElement", has_element, Kind::kView},
};

}  // namespace

std::span<const Rule> sequence_rules() { return kSequenceRules; }

}  // namespace tokenyard::onnx
