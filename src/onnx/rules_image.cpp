// Operators that resample or regroup images.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "onnx/rules.h"

namespace tokenyard::onnx {
namespace {

// The axes that `count` sizes or scales are for.
Ints resized_axes(const Call& call, size_t count) {
  Ints axes(call.shape(0).size());
  std::iota(axes.begin(), axes.end(), 0);
  if (call.find("axes")) axes = call.list("axes", count, 0);
  if (axes.size() != count) throw Mismatch("there is not one size or scale for each axis");
  for (int64_t& axis : axes) axis = axis_in(axis, call.in(0).rank());
  return axes;
}

void resize_to(Call& call, Ints sizes) {
  const Ints axes = resized_axes(call, sizes.size());
  const std::string policy = call.text("keep_aspect_ratio_policy", "stretch");
  Shape shape = call.shape(0);
  std::vector<double> scales;
  for (size_t i = 0; i < axes.size(); ++i)
    scales.push_back(static_cast<double>(sizes[i]) / static_cast<double>(shape[axes[i]]));
  for (size_t i = 0; i < axes.size() && policy != "stretch"; ++i) {
    const double scale =
        policy == "not_larger" ? std::ranges::min(scales) : std::ranges::max(scales);
    sizes[i] = to_integer(std::round(scale * static_cast<double>(shape[axes[i]])));
  }
  for (size_t i = 0; i < axes.size(); ++i) shape[axes[i]] = sizes[i];
  call.give(shape);
}

void resize_by(Call& call, const std::vector<double>& scales) {
  const Ints axes = resized_axes(call, scales.size());
  Shape shape = call.shape(0);
  for (size_t i = 0; i < axes.size(); ++i) {
    // Runtimes multiply in single precision, where 10 times 0.7 is not below 7.
    const double size = std::clamp(scales[i] * static_cast<double>(shape[axes[i]]), -1e30, 1e30);
    shape[axes[i]] = to_integer(static_cast<float>(size));
  }
  call.give(shape);
}

void resize(Call& call) {
  if (call.has(3) && call.in(3).size() > 0) return resize_to(call, call.integers(3));
  if (call.find("height_scale")) {  // Opset 1.
    std::vector<double> scales = {1, 1};
    for (const char* key : {"height_scale", "width_scale"})
      std::ranges::copy(call.attribute(key).numbers, std::back_inserter(scales));
    return resize_by(call, scales);
  }
  if (call.find("scales")) return resize_by(call, call.attribute("scales").numbers);
  resize_by(call, call.numbers(call.type == "Upsample" || call.opset() < 11 ? 1 : 2));
}

void crop_or_pad(Call& call) { resize_to(call, call.integers(1)); }

void depth_to_space(Call& call) {
  const int64_t block = call.integer("blocksize");
  call.give({call.dim(0, 0), over(call.dim(0, 1), times(block, block)),
             times(call.dim(0, 2), block), times(call.dim(0, 3), block)});
}

void space_to_depth(Call& call) {
  const int64_t block = call.integer("blocksize");
  call.give({call.dim(0, 0), product({call.dim(0, 1), block, block}), over(call.dim(0, 2), block),
             over(call.dim(0, 3), block)});
}

void grid_sample(Call& call) { call.give(part(call.shape(0), 0, 2) + part(call.shape(1), 1, -1)); }

void affine_grid(Call& call) {
  const Shape extent = part(call.integers(1), 2);
  call.give(Shape{call.dim(0, 0)} + extent + Shape{std::ssize(extent)});
}

void pool_regions(Call& call) {
  const Shape extent = call.type == "MaxRoiPool" ? call.list("pooled_shape", 2, 1)
                                                 : Shape{call.integer("output_height", 1),
                                                         call.integer("output_width", 1)};
  call.give(Shape{call.dim(1, 0), call.dim(0, 1)} + extent);
}

constexpr Rule kImageRules[] = {
    {"Resize Upsample", resize},
    {"CenterCropPad", crop_or_pad},
    {"DepthToSpace", depth_to_space},
    {"SpaceToDepth", space_to_depth},
    {"GridSample ms.GridSample", grid_sample},
    {"AffineGrid", affine_grid},
    {"RoiAlign MaxRoiPool", pool_regions},
};

}  // namespace

std::span<const Rule> image_rules() { return kImageRules; }

}  // namespace tokenyard::onnx
