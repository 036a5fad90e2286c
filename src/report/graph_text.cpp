#include <fmt/format.h>

#include "base/text.h"
#include "base/units.h"
#include "io/format.h"
#include "report/graph_report.h"
#include "report/text_table.h"

namespace tokenyard {
namespace {

std::string flops_text(double flops) {
  for (const char* unit : {"", "k", "M", "G", "T", "P"}) {
    if (flops < 999.5) return fmt::format("{} {}FLOPs", rounded(flops), unit);
    flops /= 1000;
  }
  return fmt::format("{:.3g} EFLOPs", flops);
}

std::string dimensions_text(const Tensor& tensor) {
  return tensor.shape.empty() ? "scalar" : fmt::format("{}", fmt::join(tensor.shape, "×"));
}

// The end of a long name says most.
std::string shortened(const std::string& name) {
  constexpr size_t kLongest = 44;
  if (name.size() <= kLongest) return name;
  return "…" + std::string(last_bytes(name, kLongest - 1));
}

// A decoder has two for each layer's cache, so only the first few are listed.
void add_ends(const char* title, const Graph& graph, const std::vector<int>& ends,
              TextTable& table) {
  constexpr size_t kMostListed = 5;
  for (size_t i = 0; i < std::min(ends.size(), kMostListed); ++i) {
    const Tensor& tensor = graph.tensors[ends[i]];
    table.add({i == 0 ? title : "",
               fmt::format("{}: {} {}", tensor.name, dimensions_text(tensor), tensor.type)});
  }
  if (ends.size() > kMostListed)
    table.add({"", fmt::format("and {} more", ends.size() - kMostListed)});
}

std::string overview(const GraphInspection& inspection) {
  const Graph& graph = inspection.graph;
  TextTable table("ll");
  table.add({"Parameters", fmt::format("{} in {}", with_commas(graph.parameters()),
                                       bytes_text(graph.weight_bytes()))});
  if (graph.constant_bytes > 0) table.add({"Other constants", bytes_text(graph.constant_bytes)});
  table.add({"Forward pass", fmt::format("{} for a batch of {}",
                                         flops_text(graph.forward_flops() * inspection.scale()),
                                         with_commas(inspection.batch))});
  std::vector<std::string> unknown;
  for (const auto& [type, count] : graph.unknown_operators())
    unknown.push_back(fmt::format("{} × {}", count, type));
  if (!unknown.empty()) table.add({"Not counted", join(unknown, ", ")});
  add_ends("Inputs", graph, graph.inputs, table);
  add_ends("Outputs", graph, graph.outputs, table);
  return fmt::format("{} (ONNX, opset {}{})\n{}", graph.name, graph.opset,
                     graph.producer.empty() ? "" : ", from " + graph.producer, table.render());
}

std::string layer_table(const GraphInspection& inspection) {
  const Graph& graph = inspection.graph;
  const double total = graph.forward_flops();
  TextTable table("lllrrr");
  table.add({"Layer", "Operator", "Output", "Parameters", "Forward", "Share"});
  for (const GraphLayer& layer : layers_of(graph)) {
    const Operator& op = graph.operators[layer.main];
    const bool computes = layer.flops > 0;
    table.add({shortened(op.name),
               shortened(op.type) +
                   (op.repeats == 1 ? "" : " × " + with_commas(std::llround(op.repeats))),
               op.outputs.empty() ? "" : dimensions_text(graph.tensors[op.outputs[0]]),
               layer.parameters > 0 ? with_commas(layer.parameters) : "",
               computes ? flops_text(layer.flops * inspection.scale()) : "",
               computes ? percent(ratio(layer.flops, total)) : ""});
  }
  return table.render();
}

std::string tensor_table(std::string title, const std::vector<Tensor>& tensors) {
  TextTable table("lll");
  table.add({std::move(title), "Shape", "Type"});
  for (const Tensor& tensor : tensors)
    table.add({tensor.name, dimensions_text(tensor), tensor.type});
  return tensors.empty() ? "" : "\n" + table.render();
}

}  // namespace

std::string to_text(const GraphInspection& inspection) {
  const Graph& graph = inspection.graph;
  std::string text = overview(inspection);
  if (!graph.operators.empty()) text += "\n" + layer_table(inspection);
  if (inspection.list_tensors)
    text += tensor_table("Tensor", graph.tensors) + tensor_table("Constant", graph.constants);
  return text;
}

}  // namespace tokenyard
