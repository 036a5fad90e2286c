// Convolutions, pooling and the other operators that slide a window.

#include <algorithm>

#include "onnx/rules.h"

namespace tokenyard::onnx {
namespace {

// A window's attributes, with an entry for each spatial axis.
struct Window {
  Window(const Call& call, Shape sizes)
      : kernel(std::move(sizes)),
        strides(call.list("strides", kernel.size(), 1)),
        dilations(call.list("dilations", kernel.size(), 1)),
        pads(call.list("pads", 2 * kernel.size(), 0)),
        same(call.text("auto_pad").starts_with("SAME")),
        rounds_up(call.integer("ceil_mode", 0) != 0 && call.text("auto_pad") != "VALID") {}

  int64_t reach(size_t axis) const { return times(kernel[axis] - 1, dilations[axis]) + 1; }
  int64_t padding(size_t axis) const { return pads[axis] + pads[axis + kernel.size()]; }

  void check_rank(const Shape& extent) const {
    if (extent.size() != kernel.size())
      throw Mismatch(shape_text(kernel) + " is no window for " + shape_text(extent));
  }

  // How many places it takes in an image of this extent.
  Shape places(Shape extent) const {
    check_rank(extent);
    for (size_t axis = 0; axis < extent.size(); ++axis) {
      const int64_t room = extent[axis] + padding(axis) - reach(axis);
      int64_t count = (rounds_up ? over_up : over)(room, strides[axis]) + 1;
      // Rounding up adds no window that would start in the padding.
      if (rounds_up && times(count - 1, strides[axis]) >= extent[axis] + pads[axis]) --count;
      extent[axis] = same ? over_up(extent[axis], strides[axis]) : count;
    }
    return extent;
  }

  // The extent of an image in which it takes these places.
  Shape covered(Shape places) const {
    check_rank(places);
    for (size_t axis = 0; axis < places.size(); ++axis) {
      places[axis] = same ? times(places[axis], strides[axis])
                          : times(places[axis] - 1, strides[axis]) + reach(axis) - padding(axis);
    }
    return places;
  }

  Shape kernel;
  Ints strides;
  Ints dilations;
  Ints pads;
  bool same;
  bool rounds_up;
};

// The first input, whose channels come before its spatial axes unless the node says otherwise.
struct Image {
  explicit Image(const Call& call)
      : channels_last(call.integer("channels_last", 0) != 0 ||
                      call.type.starts_with("com.microsoft.Nhwc")),
        batch(call.dim(0, 0)),
        channels(call.dim(0, channels_last ? -1 : 1)),
        extent(channels_last ? part(call.shape(0), 1, -1) : part(call.shape(0), 2)) {}

  Shape with(int64_t depth, const Shape& size) const {
    return channels_last ? Shape{batch} + size + Shape{depth} : Shape{batch, depth} + size;
  }

  bool channels_last;
  int64_t batch;
  int64_t channels;
  Shape extent;
};

void convolve(Call& call, size_t filter_slot, Type type) {
  const Image image(call);
  const Shape& filters = call.shape(filter_slot, 3);
  // Only NhwcConv keeps its filters' channels last as well.
  const bool last = call.type == "com.microsoft.NhwcConv";
  const Window window(call, last ? part(filters, 1, -1) : part(filters, 2));
  call.agree(image.channels, times(last ? filters.back() : filters[1], call.integer("group", 1)),
             "the channels of the input and the filters");
  const Value& output = call.give(type, image.with(filters[0], window.places(image.extent)));
  call.count_products(output.size(), product(part(filters, 1)));
}

void conv(Call& call) { convolve(call, 1, call.in(0).type); }
void conv_integer(Call& call) { convolve(call, 1, Type::kInt32); }
void conv_quantized(Call& call) { convolve(call, 3, call.in(7).type); }

void conv_transpose(Call& call) {
  const Image image(call);
  const Shape& filters = call.shape(1, 3);
  const Window window(call, part(filters, 2));
  call.agree(image.channels, filters[0], "the channels of the input and the filters");
  Shape extent = window.covered(image.extent);
  const Ints extra = call.list("output_padding", extent.size(), 0);
  for (size_t axis = 0; axis < extent.size() && !window.same; ++axis) extent[axis] += extra[axis];
  if (call.find("output_shape"))
    extent = part(call.attribute("output_shape").integers, -std::ssize(extent));
  call.give(image.with(times(filters[1], call.integer("group", 1)), extent));
  call.count_products(call.in(0).size(), product(part(filters, 1)));
}

void causal_conv(Call& call) {
  const int64_t taps = call.dim(1, -1);
  same_shape(call);
  call.give(part(call.shape(0), 0, 2) + Shape{times(taps - 1, call.integer("dilation", 1))});
  call.count_products(call.in(0).size(), taps);
}

void pool(Call& call) {
  const Image image(call);
  const Window window(call, call.list("kernel_shape", image.extent.size(), 1));
  const Shape shape = image.with(image.channels, window.places(image.extent));
  call.give(shape);
  call.give(Type::kInt64, shape);
}

void global_pool(Call& call) {
  const Image image(call);
  call.give(image.with(image.channels, Shape(image.extent.size(), 1)));
}

void unpool(Call& call) {
  const Image image(call);
  const Window window(call, call.list("kernel_shape", image.extent.size(), 1));
  call.give(call.has(2) ? call.integers(2)
                        : image.with(image.channels, window.covered(image.extent)));
}

void columns_to_image(Call& call) {
  const int64_t channels = over(call.dim(0, 1), product(call.integers(2)));
  call.give(Shape{call.dim(0, 0), channels} + call.integers(1));
}

void fourier(Call& call) {
  Shape shape = call.shape(0, 2);
  const int64_t given = call.has(2) ? to_integer(call.scalar(2)) : -2;
  const int64_t axis =
      axis_in(call.opset() < 20 ? call.integer("axis", 1) : given, std::ssize(shape));
  const bool one_sided = call.integer("onesided", 0) != 0;
  const bool to_real = one_sided && call.integer("inverse", 0) != 0;
  if (to_real) shape[axis] = 2 * (shape[axis] - 1);
  if (call.has(1)) shape[axis] = to_integer(call.scalar(1));
  if (one_sided && !to_real) shape[axis] = shape[axis] / 2 + 1;
  shape.back() = to_real ? 1 : 2;
  call.give(shape);
}

void short_time_fourier(Call& call) {
  int64_t length = call.has(2) ? call.dim(2, 0) : call.dim(0, 1);
  if (call.has(3)) length = to_integer(call.scalar(3));
  const int64_t frames = over(call.dim(0, 1) - length, to_integer(call.scalar(1))) + 1;
  call.give(
      {call.dim(0, 0), frames, call.integer("onesided", 1) != 0 ? length / 2 + 1 : length, 2});
}

constexpr Rule kWindowRules[] = {
    {"Conv ms.FusedConv ms.NhwcConv ms.NhwcFusedConv", conv, Kind::kConvolution, "aww"},
    {"DeformConv", conv, Kind::kConvolution, "aw-w"},
    {"ConvInteger", conv_integer, Kind::kConvolution, "aw-q"},
    {"QLinearConv ms.QLinearConv", conv_quantized, Kind::kConvolution, "a--wqq--w"},
    {"ConvTranspose", conv_transpose, Kind::kConvolution, "aww"},
    {"CausalConvWithState ms.CausalConvWithState", causal_conv, Kind::kConvolution, "aww"},
    {"AveragePool LpPool MaxPool ms.NhwcMaxPool ms.QLinearAveragePool", pool},
    {"GlobalAveragePool GlobalLpPool GlobalMaxPool ms.QLinearGlobalAveragePool", global_pool},
    {"MaxUnpool", unpool},
    {"Col2Im", columns_to_image},
    {"DFT", fourier},
    {"STFT", short_time_fourier},
};

}  // namespace

std::span<const Rule> window_rules() { return kWindowRules; }

}  // namespace tokenyard::onnx
