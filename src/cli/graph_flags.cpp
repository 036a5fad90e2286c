#include "cli/graph_flags.h"

#include <fmt/core.h>

#include "base/text.h"
#include "onnx/limits.h"
#include "onnx/onnx.h"

namespace tokenyard {
namespace {

constexpr int64_t kMaxDimension = int64_t{1} << 32;

std::map<std::string, int64_t> read_dimensions(const Settings& settings) {
  std::map<std::string, int64_t> dimensions;
  for (const std::string& item : settings.list("dim")) {
    const size_t equals = item.rfind('=');
    const std::string_view name = trim(std::string_view(item).substr(0, equals));
    const auto size =
        equals == std::string::npos ? std::nullopt : parse_integer(trim(item.substr(equals + 1)));
    if (name.empty() || !size || *size < 0 || *size > kMaxDimension) {
      throw Error(settings.origin("dim") + ": " + quote(item) + " is not a name and a size",
                  "write it as --dim sequence_length=512, with a size from 0 to 2^32");
    }
    dimensions[std::string(name)] = *size;
  }
  return dimensions;
}

}  // namespace

FlagGroup graph_flags() {
  return {"Sizes of the inputs",
          {{"batch-size", "N", "Samples in a batch [an ONNX file's own, or 1]"},
           {"batch-axis", "N",
            "The batch's axis in an ONNX file's inputs [0; 1 for a recurrent cell's]"},
           {"seq-len", "N", "Tokens in a sample"},
           {"dim", "NAME=N", "The size of an ONNX file's symbolic dimension", Flag::Kind::kList}}};
}

bool names_onnx(const Settings& settings) {
  const auto source = settings.text("model");
  return source && is_onnx(*source);
}

std::optional<int64_t> read_batch_size(const Settings& settings) {
  return settings.integer("batch-size", 1, kMaxDimension);
}

std::optional<int64_t> read_sequence_length(const Settings& settings) {
  return settings.integer("seq-len", 1, kMaxDimension);
}

Graph read_graph(const Settings& settings, Console& console) {
  Graph graph = read_onnx(settings.text("model").value(),
                          {.dimensions = read_dimensions(settings),
                           .batch_size = read_batch_size(settings),
                           .sequence_length = read_sequence_length(settings),
                           .batch_axis = settings.integer("batch-axis", 0, onnx::kMaxRank - 1)});
  if (const int64_t batch = read_batch_size(settings).value_or(graph.batch); batch != graph.batch) {
    graph.notes.push_back(
        fmt::format("shapes are for a batch of {}, and FLOPs are scaled to {}{}", graph.batch,
                    batch, graph.batch > 1 ? "; if that is no batch, set --batch-axis" : ""));
  }
  console.notes(graph.notes);
  return graph;
}

}  // namespace tokenyard
