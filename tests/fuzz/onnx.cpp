// ONNX is fuzzed twice: as bytes, which tries the parser, and as a listing in text, whose mutations
// stay well formed and so try the operators' rules.

#include "onnx/onnx.h"

#include <protozero/pbf_writer.hpp>

#include <algorithm>
#include <cmath>
#include <span>

#include "base/text.h"
#include "fuzz/target.h"

namespace tokenyard {
namespace {

using protozero::pbf_writer;

// Turns lines of these forms into a model, with the field numbers of onnx.proto:
//
//   opset N            input NAME TYPE SIZE...    weight NAME TYPE SIZE...    output NAME
//   scalar NAME N      ints NAME N...             floats NAME X...
//   OUT,... = OPERATOR IN... KEY=VALUE,...        An input "-" is left out.
//   begin ... end NAME                            A subgraph, for KEY=@NAME.
class OnnxListing {
 public:
  explicit OnnxListing(std::string_view text) {
    for (const std::string_view line : split(text, '\n')) {
      const std::vector<std::string_view> words = split(line, ' ');
      if (words[0] == "begin") open_.emplace_back();
      if (words.size() >= 2) add_line(words[0], std::string(words[1]), Words(words).subspan(2));
    }
  }

  std::string bytes() const {
    std::string model;
    pbf_writer writer(model);
    writer.add_int64(1, 10);
    writer.add_message(7, open_.front());
    pbf_writer(writer, 8).add_int64(2, opset_);
    return model;
  }

 private:
  using Words = std::span<const std::string_view>;

  static int64_t integer(std::string_view word) { return parse_integer(word).value_or(1); }

  void add_line(std::string_view first, const std::string& name, Words rest) {
    if (name == "=" && !rest.empty()) return add_node(first, rest);
    if (first == "opset") opset_ = integer(name);
    if (first == "input" || first == "output") add_end(first == "input" ? 11 : 12, name, rest);
    if (first == "weight" || first == "ints" || first == "floats" || first == "scalar")
      add_tensor(first, name, rest);
    if (first == "end" && open_.size() > 1) {
      constexpr size_t kLargest = 1 << 12;  // Subgraphs can hold each other many times over.
      closed_[name] = open_.back().substr(0, kLargest);
      open_.pop_back();
    }
  }

  void add_end(int field, const std::string& name, Words rest) {
    pbf_writer graph(open_.back());
    pbf_writer value(graph, field);
    value.add_string(1, name);
    if (rest.empty()) return;
    std::string shape;
    for (const std::string_view word : rest.subspan(1)) {
      pbf_writer dimensions(shape);
      pbf_writer dimension(dimensions, 1);
      if (parse_integer(word)) {
        dimension.add_int64(1, integer(word));
      } else {
        dimension.add_string(2, std::string(word));
      }
    }
    pbf_writer type(value, 2);
    pbf_writer tensor(type, 1);
    tensor.add_int64(1, integer(rest[0]));
    tensor.add_message(2, shape);
  }

  void add_tensor(std::string_view form, const std::string& name, Words rest) {
    pbf_writer graph(open_.back());
    pbf_writer tensor(graph, 5);
    tensor.add_string(8, name);
    if (form == "weight") {
      for (size_t i = 0; i < rest.size(); ++i) tensor.add_int64(i == 0 ? 2 : 1, integer(rest[i]));
      return;
    }
    if (form != "scalar") tensor.add_int64(1, std::ssize(rest));
    tensor.add_int64(2, form == "floats" ? 11 : 7);
    for (const std::string_view word : rest) {
      if (form == "floats") tensor.add_double(10, parse_number(word).value_or(NAN));
      if (form != "floats") tensor.add_int64(7, integer(word));
    }
  }

  void add_node(std::string_view outputs, Words rest) {
    pbf_writer graph(open_.back());
    pbf_writer node(graph, 1);
    for (const std::string_view name : split(outputs, ',')) node.add_string(2, std::string(name));
    const bool fused = rest[0].starts_with("ms.");
    node.add_string(4, std::string(rest[0].substr(fused ? 3 : 0)));
    if (fused) node.add_string(7, "com.microsoft");
    for (const std::string_view word : rest.subspan(1)) {
      const std::vector<std::string_view> sides = split(word, '=');
      if (sides.size() == 1) {
        node.add_string(1, word == "-" ? "" : std::string(word));
        continue;
      }
      pbf_writer attribute(node, 5);
      const std::string value(sides[1]);
      attribute.add_string(1, std::string(sides[0]));
      attribute.add_string(4, value);
      if (value.starts_with('@')) attribute.add_message(6, closed_[value.substr(1)]);
      for (const std::string_view item : split(value, ',')) attribute.add_int64(8, integer(item));
    }
  }

  int64_t opset_ = 23;
  std::vector<std::string> open_ = {""};
  std::map<std::string, std::string> closed_;
};

// Checks what the reports and the export rely on.
void fuzz_onnx(std::string_view bytes, const TempDir& /*dir*/) {
  const Graph graph = parse_onnx(bytes, {.batch_size = 2, .sequence_length = 3});
  TY_CHECK(graph.batch >= 1 && graph.parameters() >= 0 && std::isfinite(graph.forward_flops()));
  std::vector<bool> made(graph.tensors.size());
  for (const int input : graph.inputs) made.at(input) = true;
  for (const Operator& op : graph.operators) {
    TY_CHECK(op.flops >= 0 && op.repeats >= 0 && op.name == printable(op.name));
    for (const int input : op.inputs) TY_CHECK(made.at(input));
    for (const int output : op.outputs) made.at(output) = true;
  }
  for (const int output : graph.outputs) TY_CHECK(graph.tensors.at(output).bytes >= 0);
  for (const Tensor& tensor : graph.tensors)
    TY_CHECK(std::ranges::all_of(tensor.shape, [](int64_t size) { return size >= 0; }));
  int64_t parameters = 0;
  for (const GraphLayer& layer : layers_of(graph)) parameters += layer.parameters;
  TY_CHECK(parameters == graph.parameters());
}

void fuzz_onnx_listing(std::string_view listing, const TempDir& dir) {
  fuzz_onnx(OnnxListing(listing).bytes(), dir);
}

std::vector<std::string> onnx_files() {
  std::vector<std::string> files = checkout_files({"tests/fuzz/seeds/onnx-listing"});
  for (std::string& file : files) file = OnnxListing(file).bytes();
  return files;
}

const FuzzRegistration kOnnxBytes({"onnx", fuzz_onnx, {"src/onnx"}, onnx_files});
const FuzzRegistration kOnnxListing({"onnx-listing", fuzz_onnx_listing, {"src/onnx"}});

}  // namespace
}  // namespace tokenyard
