// Written as ONNX here, and not exported, so that a prediction needs no framework.

#include "vision/networks.h"

#include <fmt/core.h>

#include "onnx/onnx.h"
#include "vision/onnx_writer.h"

namespace tokenyard::vision {
namespace {

constexpr int kClasses = 400;

struct Value {
  std::string name;
  int width = 0;  // Its channels.
};

struct Window {
  int size = 3;
  int stride = 1;
  int margin = 0;
};

// One pass through a network. Passes with the same name share their weights.
class Pass {
 public:
  Pass(OnnxWriter& onnx, std::string name) : onnx_(onnx), name_(std::move(name)) {}

  Value conv6(Value x) {
    x = averaged(stages(x, {{32, 2}, {64, 2}, {128, 2}}));
    return dense(relu(dense(x, 256)), kClasses);
  }

  Value vgg16(Value x, int image_size) {
    x = apply("Flatten", stages(x, {{64, 2}, {128, 2}, {256, 3}, {512, 3}, {512, 3}}));
    x.width *= (image_size / 32) * (image_size / 32);
    return dense(relu(dense(relu(dense(x, 4096)), 4096)), kClasses);
  }

  Value resnet18(Value x) {
    x = pool(relu(normed(x, 64, {7, 2, 3})), {3, 2, 1});
    for (const int width : {64, 64, 128, 128, 256, 256, 512, 512}) {
      const int stride = width / x.width;
      const Value body = normed(relu(normed(x, width, {3, stride, 1})), width, {3, 1, 1});
      x = relu(add(body, stride > 1 ? normed(x, width, {1, stride}) : x));
    }
    return dense(averaged(x), kClasses);
  }

  Value generator(Value x) {
    x = relu(instance_norm(mirrored(x, 32, 7)));
    for (const int width : {64, 128}) x = relu(instance_norm(convolve(x, width, {3, 2, 1})));
    for (int block = 0; block < 3; ++block)
      x = add(instance_norm(mirrored(relu(instance_norm(mirrored(x, 128, 3))), 128, 3)), x);
    for (const int width : {64, 32}) {
      auto attributes = attributes_of({3, 2, 1});
      attributes["output_padding"] = {1, 1};
      x = {onnx_.node("ConvTranspose", {x.name, weight({x.width, width, 3, 3}), weight({width})},
                      attributes),
           width};
      x = relu(instance_norm(x));
    }
    return apply("Tanh", mirrored(x, 3, 7));
  }

  Value critic(Value x) {
    x = apply("LeakyRelu", convolve(x, 32, {4, 2, 1}));
    for (const int width : {48, 64})
      x = apply("LeakyRelu", instance_norm(convolve(x, width, {4, 2, 1})));
    return convolve(x, 1, {4, 1, 1});
  }

 private:
  static std::map<std::string, OnnxWriter::Ints> attributes_of(Window window) {
    return {{"kernel_shape", {window.size, window.size}},
            {"strides", {window.stride, window.stride}},
            {"pads", OnnxWriter::Ints(4, window.margin)}};
  }

  std::string weight(const OnnxWriter::Ints& shape) {
    return onnx_.weight(fmt::format("{}.{}", name_, weights_++), shape);
  }
  Value apply(const std::string& type, const Value& x) {
    return {onnx_.node(type, {x.name}), x.width};
  }
  Value relu(const Value& x) { return apply("Relu", x); }
  Value averaged(const Value& x) { return apply("Flatten", apply("GlobalAveragePool", x)); }
  Value add(const Value& x, const Value& y) {
    return {onnx_.node("Add", {x.name, y.name}), x.width};
  }
  Value pool(const Value& x, Window window) {
    return {onnx_.node("MaxPool", {x.name}, attributes_of(window)), x.width};
  }

  Value convolve(const Value& x, int width, Window window, bool biased = true) {
    std::vector<std::string> inputs = {x.name, weight({width, x.width, window.size, window.size})};
    if (biased) inputs.push_back(weight({width}));
    return {onnx_.node("Conv", inputs, attributes_of(window)), width};
  }

  Value dense(const Value& x, int width) {
    return {onnx_.node("Gemm", {x.name, weight({x.width, width}), weight({width})}), width};
  }

  Value normed(const Value& x, int width, Window window) {
    std::vector<std::string> inputs = {convolve(x, width, window, false).name};
    for (int vector = 0; vector < 4; ++vector) inputs.push_back(weight({width}));
    return {onnx_.node("BatchNormalization", inputs), width};
  }

  // Without the scale and bias that InstanceNormalization must have.
  Value instance_norm(const Value& x) {
    return {onnx_.node("MeanVarianceNormalization", {x.name}, {{"axes", {2, 3}}}), x.width};
  }

  Value mirrored(const Value& x, int width, int size) {
    const int margin = size / 2;
    const std::string margins = onnx_.constant({0, 0, margin, margin, 0, 0, margin, margin});
    return convolve({onnx_.node("Pad", {x.name, margins}), x.width}, width, {size});
  }

  // Each has a width, and so many convolutions.
  Value stages(Value x, const std::vector<std::pair<int, int>>& all) {
    for (const auto& [width, depth] : all) {
      for (int layer = 0; layer < depth; ++layer) x = relu(convolve(x, width, {3, 1, 1}));
      x = pool(x, {2, 2});
    }
    return x;
  }

  OnnxWriter& onnx_;
  std::string name_;
  int weights_ = 0;
};

std::string cycle_losses(OnnxWriter& onnx, const Value& a, const Value& b) {
  std::vector<std::string> losses;
  const auto add_loss = [&](const std::string& misses) {
    losses.push_back(onnx.node("ReduceMean", {onnx.node("Abs", {misses})}));
  };
  for (const auto& [from, to] : {std::pair(a, b), std::pair(b, a)}) {
    const Value fake = Pass(onnx, "to_" + to.name).generator(from);
    add_loss(onnx.node("Sub", {Pass(onnx, "to_" + from.name).generator(fake).name, from.name}));
    // A fake is judged for the generator's loss, and again for the critic's.
    for (const Value& image : {fake, fake, to})
      add_loss(Pass(onnx, "judge_" + to.name).critic(image).name);
  }
  return onnx.node("Sum", losses);
}

}  // namespace

Graph graph_of(const Job& job) {
  OnnxWriter onnx;
  const auto images = [&](const std::string& name) {
    return Value{onnx.input(name, {job.batch_size, 3, job.image_size, job.image_size}), 3};
  };
  const Value a = images("a");
  Pass pass(onnx, "weight");
  std::string output;
  switch (job.network) {
    case Network::kConv6: output = pass.conv6(a).name; break;
    case Network::kVgg16: output = pass.vgg16(a, job.image_size).name; break;
    case Network::kResNet18: output = pass.resnet18(a).name; break;
    case Network::kCycleGan:
      output =
          job.task == Task::kTrain ? cycle_losses(onnx, a, images("b")) : pass.generator(a).name;
  }
  return parse_onnx(std::move(onnx).finish(output), {.batch_size = job.batch_size});
}

}  // namespace tokenyard::vision
