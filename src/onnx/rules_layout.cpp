// Operators that arrange the same values in another shape.

#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "onnx/rules.h"

namespace tokenyard::onnx {
namespace {

void identity(Call& call) {
  if (call.in(0).form == Value::Form::kTensor) {
    call.give_reshaped(call.shape(0));
  } else {
    call.outputs.push_back(call.in(0));
    call.hands_on = true;
  }
}

void reshape(Call& call) {
  Shape shape = call.setting("shape", 1);
  const bool copies_zeros = call.integer("allowzero", 0) == 0;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 0 && copies_zeros) shape[axis] = call.dim(0, axis);
  }
  if (const auto rest = std::ranges::find(shape, -1); rest != shape.end()) {
    *rest = 1;
    const int64_t others = product(shape);
    if (others > 0 && call.in(0).size() % others != 0 && call.exact()) {
      *rest = -1;
      throw Mismatch(shape_text(call.shape(0)) + " cannot be reshaped to " + shape_text(shape));
    }
    *rest = others > 0 ? call.in(0).size() / others : 0;
  }
  call.give_reshaped(shape);
}

void flatten(Call& call) {
  const Shape& shape = call.shape(0);
  const int64_t axis =
      call.integer("axis", 1) == std::ssize(shape) ? std::ssize(shape) : call.axis(1);
  call.give_reshaped({product(part(shape, 0, axis)), product(part(shape, axis))});
}

void squeeze(Call& call) {
  Ints axes = call.setting("axes", 1);
  for (int64_t& axis : axes) axis = axis_in(axis, call.in(0).rank());
  Shape shape;
  for (int64_t axis = 0; axis < call.in(0).rank(); ++axis) {
    const int64_t size = call.dim(0, axis);
    if (axes.empty() ? size != 1 : std::ranges::count(axes, axis) == 0) shape.push_back(size);
  }
  call.give_reshaped(shape);
}

void unsqueeze(Call& call) {
  Ints axes = call.setting("axes", 1);
  Shape shape = call.shape(0);
  for (int64_t& axis : axes) axis = axis_in(axis, std::ssize(shape) + std::ssize(axes));
  std::ranges::sort(axes);
  if (std::ranges::adjacent_find(axes) != axes.end()) throw Mismatch("an axis is given twice");
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, 1);
  call.give_reshaped(shape);
}

void transpose(Call& call) {
  const int64_t rank = call.in(0).rank();
  Ints axes(rank);
  std::iota(axes.rbegin(), axes.rend(), 0);
  const Ints order = call.find("perm") ? call.list("perm", rank, 0) : axes;
  if (!std::is_permutation(order.begin(), order.end(), axes.begin()))
    throw Mismatch(shape_text(order) + " is not an order of the axes");
  Shape shape;
  for (const int64_t axis : order) shape.push_back(call.dim(0, axis));
  call.give_rearranged(shape);
  call.fold([&](const Ints& index) {
    for (int64_t axis = 0; axis < rank; ++axis) axes[order[axis]] = index[axis];
    return call.in(0).at(axes);
  });
}

void expand(Call& call) {
  call.give_rearranged(call.broadcast(call.shape(0), call.integers(1)));
  call.fold([&](const Ints& index) { return call.in(0).at(index); });
}

void tile(Call& call) {
  Shape shape = call.shape(0);
  Ints repeats = call.integers(1);
  if (call.has(2)) {  // Opset 1 repeats one axis.
    repeats.assign(shape.size(), 1);
    repeats[axis_in(to_integer(call.scalar(2)), std::ssize(shape))] = to_integer(call.scalar(1));
  }
  if (repeats.size() != shape.size()) throw Mismatch("there is not one repeat for each axis");
  for (size_t axis = 0; axis < shape.size(); ++axis)
    shape[axis] = times(shape[axis], repeats[axis]);
  call.give_rearranged(shape);
  call.fold([&](Ints index) {
    for (size_t axis = 0; axis < index.size(); ++axis) index[axis] %= call.shape(0)[axis];
    return call.in(0).at(index);
  });
}

void concat(Call& call) {
  const int64_t axis = call.axis(1);
  Shape shape = call.shape(0);
  shape[axis] = 0;
  for (size_t slot = 0; slot < call.inputs.size(); ++slot) {
    Shape piece = call.shape(slot, axis + 1);
    const int64_t length = std::exchange(piece[axis], shape[axis]);
    if (piece != shape && length > 0 && call.exact())
      throw Mismatch(shape_text(call.shape(0)) + " cannot join " + shape_text(call.shape(slot)));
    shape[axis] = plus(shape[axis], length);
  }
  call.give(shape);
  call.fold([&](Ints index) {
    size_t slot = 0;
    while (index[axis] >= call.dim(slot, axis)) index[axis] -= call.dim(slot++, axis);
    return call.in(slot).at(index);
  });
}

void split_tensor(Call& call) {
  const int64_t axis = call.axis(0);
  const int64_t length = call.dim(0, axis);
  const int64_t count = std::ssize(call.output_names);
  Ints sizes = call.setting("split", 1);
  if (sizes.empty()) {
    const int64_t most = over_up(length, count);
    for (int64_t i = 0; i < count; ++i)
      sizes.push_back(std::clamp<int64_t>(length - i * most, 0, most));
  }
  if (std::ssize(sizes) != count) throw Mismatch("there is not one size for each output");
  int64_t start = 0;
  for (const int64_t size : sizes) {
    Shape shape = call.shape(0);
    shape[axis] = size;
    call.give_rearranged(shape);
    call.fold([&](Ints index) {
      index[axis] += start;
      return call.in(0).at(index);
    });
    start = plus(start, size);
  }
  call.agree(start, length, "the lengths of the pieces and the whole");
}

void pad(Call& call) {
  const Ints pads = call.setting(call.find("paddings") ? "paddings" : "pads", 1);
  Shape shape = call.shape(0);
  Ints axes(shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  if (call.has(3)) axes = call.integers(3);
  if (pads.size() != 2 * axes.size())
    throw Mismatch(fmt::format("there are {} pads for {} axes", pads.size(), axes.size()));
  for (size_t i = 0; i < axes.size(); ++i) {
    int64_t& size = shape[axis_in(axes[i], std::ssize(shape))];
    size = plus(size, pads[i] + pads[i + axes.size()]);
  }
  call.give(shape);
}

constexpr Rule kLayoutRules[] = {
    {"Identity", identity, Kind::kView},
    {"Reshape", reshape, Kind::kView},
    {"Flatten", flatten, Kind::kView},
    {"Squeeze", squeeze, Kind::kView},
    {"Unsqueeze ms.ExpandDims", unsqueeze, Kind::kView},
    {"Expand", expand, Kind::kView},
    {"Split", split_tensor, Kind::kView},
    {"Transpose", transpose},
    {"Tile", tile},
    {"Concat", concat, Kind::kElementwise, "a*"},
    {"Pad ms.Pad", pad},
};

}  // namespace

std::span<const Rule> layout_rules() { return kLayoutRules; }

}  // namespace tokenyard::onnx
