// Operators that read or write at given positions.

#include <algorithm>
#include <cmath>

#include "onnx/rules.h"

namespace tokenyard::onnx {
namespace {

int64_t position_in(double index, int64_t length) {
  const int64_t position = to_integer(index);
  return position < 0 ? position + length : position;
}

void slice(Call& call) {
  const Ints starts = call.setting("starts", 1);
  const Ints ends = call.setting("ends", 2);
  const Ints axes = call.setting("axes", 3);
  const Ints steps = call.setting("steps", 4);
  for (const Ints* list : {&ends, &axes, &steps}) {
    if (list->size() != starts.size() && (list == &ends || !list->empty()))
      throw Mismatch("its starts, ends, axes and steps differ in number");
  }
  Shape shape = call.shape(0);
  Ints first(shape.size(), 0);
  Ints stride(shape.size(), 1);
  for (int64_t i = 0; i < std::ssize(starts); ++i) {
    const int64_t axis = axis_in(axes.empty() ? i : axes[i], std::ssize(shape));
    const int64_t length = call.dim(0, axis);
    const int64_t step = steps.empty() ? 1 : steps[i];
    const auto place = [&](int64_t at, int64_t low) {
      return std::min(std::max(at < 0 ? at + length : at, low), step < 0 ? length - 1 : length);
    };
    first[axis] = place(starts[i], 0);
    stride[axis] = step;
    const int64_t span =
        step < 0 ? first[axis] - place(ends[i], -1) : place(ends[i], 0) - first[axis];
    shape[axis] = std::max<int64_t>(over_up(span, std::abs(step)), 0);
  }
  call.give_rearranged(shape);
  call.fold([&](Ints index) {
    for (size_t axis = 0; axis < index.size(); ++axis)
      index[axis] = first[axis] + index[axis] * stride[axis];
    return call.in(0).at(index);
  });
}

void gather(Call& call) {
  const int64_t axis = call.axis(0);
  const Shape& shape = call.shape(0);
  const int64_t after = axis + call.in(1).rank();
  call.give_rearranged(part(shape, 0, axis) + call.shape(1) + part(shape, axis + 1));
  call.fold([&](const Ints& index) {
    const int64_t at = position_in(call.in(1).at(part(index, axis, after)), shape[axis]);
    return call.in(0).at(part(index, 0, axis) + Ints{at} + part(index, after));
  });
}

void gather_elements(Call& call) {
  const int64_t axis = call.axis(0);
  call.give_rearranged(call.shape(1, call.in(0).rank()));
  call.fold([&](Ints index) {
    index[axis] = position_in(call.in(1).at(index), call.dim(0, axis));
    return call.in(0).at(index);
  });
}

void gather_nd(Call& call) {
  const int64_t indexed = call.integer("batch_dims", 0) + call.dim(1, -1);
  if (indexed < 0 || indexed > call.in(0).rank())
    throw Mismatch("its indices have more coordinates than the data has dimensions");
  call.give_rearranged(part(call.shape(1), 0, -1) + part(call.shape(0), indexed));
}

// A router may mark its choices by scattering them into zeros.
void scatter(Call& call) {
  Value& output = call.give(call.shape(0));
  if (call.in(0).spread.density != 0 || output.size() == 0) return;
  const double share = static_cast<double>(call.in(2).size()) / static_cast<double>(output.size());
  output.spread.density = std::min(share, 1.0);
}

// Assigning to an entry of a list of sizes is exported this way.
void scatter_nd(Call& call) {
  scatter(call);
  if (call.in(0).rank() != 1 || call.in(1).size() != call.in(2).size() ||
      call.in(1).size() > kMaxRank || call.text("reduction", "none") != "none") {
    return;
  }
  call.fold([&](const Ints& index) {
    double value = call.in(0).at(index);
    for (int64_t i = 0; i < call.in(1).size(); ++i) {
      if (position_in((*call.in(1).numbers)[i], call.dim(0, 0)) == index[0])
        value = (*call.in(2).numbers)[i];
    }
    return value;
  });
}

void one_hot(Call& call) {
  const int64_t depth = to_integer(call.scalar(1));
  Shape shape = call.shape(0);
  const int64_t axis = axis_in(call.integer("axis", -1), std::ssize(shape) + 1);
  shape.insert(shape.begin() + axis, depth);
  Value& output = call.give(call.in(2).type, shape);
  call.fold([&](const Ints& index) {
    const double hot = call.in(0).at(part(index, 0, axis) + part(index, axis + 1));
    return call.in(2).at({position_in(hot, depth) == index[axis]});
  });
  // A spare class beyond the real choices stays empty, and is not the one that is looked at.
  const int64_t choices = call.in(0).spread.choices;
  const bool zero_when_off =
      call.in(2).size() == 2 && call.in(2).numbers && call.numbers(2)[0] == 0;
  if (zero_when_off && depth > 0)
    output.spread.density = 1 / static_cast<double>(choices > 0 ? choices : depth);
}

constexpr Rule kIndexingRules[] = {
    {"Slice", slice, Kind::kView},
    {"Gather", gather, Kind::kLookup, "w"},
    {"GatherElements", gather_elements, Kind::kLookup},
    {"GatherND ms.GatherND", gather_nd, Kind::kLookup},
    {"Scatter ScatterElements", scatter, Kind::kElementwise, "-"},
    {"ScatterND", scatter_nd, Kind::kElementwise, "-"},
    {"TensorScatter", same_shape, Kind::kElementwise, "-"},
    {"OneHot", one_hot, Kind::kElementwise, "-"},
};

}  // namespace

std::span<const Rule> indexing_rules() { return kIndexingRules; }

}  // namespace tokenyard::onnx
