// Field and enumeration numbers are those of onnx.proto.

#include "vision/onnx_writer.h"

#include <fmt/core.h>
#include <protozero/pbf_writer.hpp>

namespace tokenyard::vision {
namespace {

using protozero::pbf_writer;

enum ModelField { kIrVersion = 1, kGraph = 7, kOpsetImport = 8 };
enum GraphField { kNode = 1, kInitializer = 5, kInput = 11, kOutput = 12 };
enum NodeField { kNodeInput = 1, kNodeOutput = 2, kOpType = 4, kAttribute = 5 };
enum AttributeField { kKey = 1, kInt = 3, kInts = 8, kAttributeType = 20 };
enum TensorField {
  kDims = 1,
  kDataType = 2,
  kInt64Data = 7,
  kTensorName = 8,
  kExternalData = 13,
  kLocation = 14
};
enum DataType { kFloat = 1, kInt64 = 7 };

constexpr int kOpset = 17;

}  // namespace

std::string OnnxWriter::input(const std::string& name, const Ints& shape) {
  pbf_writer graph(graph_);
  pbf_writer value(graph, kInput);
  value.add_string(1, name);
  pbf_writer type(value, 2);
  pbf_writer tensor(type, 1);
  tensor.add_int32(1, kFloat);
  pbf_writer dimensions(tensor, 2);
  for (const int64_t size : shape) pbf_writer(dimensions, 1).add_int64(1, size);
  return name;
}

std::string OnnxWriter::weight(const std::string& name, const Ints& shape) {
  if (!weights_.insert(name).second) return name;
  pbf_writer graph(graph_);
  pbf_writer tensor(graph, kInitializer);
  tensor.add_packed_int64(kDims, shape.begin(), shape.end());
  tensor.add_int32(kDataType, kFloat);
  tensor.add_string(kTensorName, name);
  tensor.add_enum(kLocation, 1);  // In another file, which is never read.
  pbf_writer entry(tensor, kExternalData);
  entry.add_string(1, "location");
  entry.add_string(2, "weights");
  return name;
}

std::string OnnxWriter::constant(const Ints& values) {
  std::string name = fmt::format("constant{}", made_++);
  pbf_writer graph(graph_);
  pbf_writer tensor(graph, kInitializer);
  tensor.add_int64(kDims, std::ssize(values));
  tensor.add_int32(kDataType, kInt64);
  tensor.add_packed_int64(kInt64Data, values.begin(), values.end());
  tensor.add_string(kTensorName, name);
  return name;
}

std::string OnnxWriter::node(const std::string& type, const std::vector<std::string>& inputs,
                             const std::map<std::string, Ints>& attributes) {
  std::string output = fmt::format("{}{}", type, made_++);
  pbf_writer graph(graph_);
  pbf_writer node(graph, kNode);
  for (const std::string& input : inputs) node.add_string(kNodeInput, input);
  node.add_string(kNodeOutput, output);
  node.add_string(kOpType, type);
  for (const auto& [key, values] : attributes) {
    pbf_writer attribute(node, kAttribute);
    attribute.add_string(kKey, key);
    for (const int64_t value : values)
      attribute.add_int64(values.size() == 1 ? kInt : kInts, value);
    attribute.add_enum(kAttributeType, values.size() == 1 ? 2 : 7);
  }
  return output;
}

std::string OnnxWriter::finish(const std::string& output) && {
  {
    pbf_writer graph(graph_);
    pbf_writer(graph, kOutput).add_string(1, output);
  }
  std::string bytes;
  pbf_writer model(bytes);
  model.add_int64(kIrVersion, 8);
  model.add_message(kGraph, graph_);
  pbf_writer(model, kOpsetImport).add_int64(2, kOpset);
  return bytes;
}

}  // namespace tokenyard::vision
