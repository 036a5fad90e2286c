#include "onnx/onnx.h"

#include <fmt/core.h>

#include <filesystem>

#include "base/error.h"
#include "base/text.h"
#include "onnx/dimensions.h"
#include "onnx/inputs.h"
#include "onnx/interpreter.h"
#include "onnx/mapped_file.h"
#include "onnx/merged_weights.h"
#include "onnx/parse.h"
#include "onnx/rules.h"

namespace tokenyard {
namespace {

Graph analyse(onnx::File file, const OnnxOptions& options) {
  Graph graph{.name = file.main.name, .producer = file.producer, .opset = file.opset};
  if (file.opset > onnx::kNewestOpset) {
    graph.notes.push_back(fmt::format("opset {} is newer than {}, by whose rules it is read",
                                      file.opset, onnx::kNewestOpset));
  }
  if (file.has_training_graphs) graph.notes.emplace_back("the file's training graphs are left out");

  for (const onnx::Stored& tensor : file.main.initializers) {
    if (!tensor.location.empty()) graph.data_files.insert(tensor.location);
  }
  onnx::separate_merged_weights(file, graph.notes);

  const onnx::Inputs inputs = onnx::classify_inputs(file.main, graph.notes);
  const onnx::Dimensions dimensions(file.main, inputs.data, options, graph.notes);
  graph.batch = dimensions.batch();
  graph.dimensions = dimensions.bound();
  onnx::interpret(file, inputs, dimensions, graph);
  return graph;
}

}  // namespace

bool is_onnx(const std::string& source) {
  std::error_code ignored;
  const auto status = std::filesystem::status(source, ignored);
  if (is_directory(status)) return false;
  if (lower(source).ends_with(".onnx")) return true;
  if (!is_regular_file(status)) return false;
  try {
    return onnx::starts_like_onnx(onnx::MappedFile(source).bytes());
  } catch (const Error&) {
    return false;  // Whichever reader is tried next reports it.
  }
}

Graph read_onnx(const std::string& path, const OnnxOptions& options) {
  const onnx::MappedFile mapped(path);
  try {
    Graph graph = analyse(onnx::parse_file(mapped.bytes(), [&] { mapped.release(); }), options);
    // Exporters call every graph "main_graph".
    graph.name = onnx::clean_text(std::filesystem::path(path).stem().string());
    return graph;
  } catch (const Error& error) {
    throw error.at(printable(path));
  }
}

Graph parse_onnx(std::string_view bytes, const OnnxOptions& options) {
  return analyse(onnx::parse_file(bytes, [] {}), options);
}

}  // namespace tokenyard
