#include "onnx/merged_weights.h"

#include <fmt/core.h>

#include <map>

#include "base/text.h"

namespace tokenyard::onnx {
namespace {

// Nodes are named after their module, with a number for each further call: "/block/query_2/MatMul".
std::string module_of(std::string_view node) {
  std::string path;
  for (std::string_view part : split(node, '/')) {
    const size_t mark = part.rfind('_');
    if (mark != std::string_view::npos && parse_integer(part.substr(mark + 1)))
      part = part.substr(0, mark);
    path.append(part).push_back('/');
  }
  return path;
}

}  // namespace

void separate_merged_weights(File& file, std::vector<std::string>& notes) {
  if (!file.producer.starts_with("pytorch")) return;
  Body& graph = file.main;
  std::map<std::string, size_t> stored;
  for (size_t i = 0; i < graph.initializers.size(); ++i) stored[graph.initializers[i].name] = i;
  std::map<std::string, const Node*> readers;
  for (const Node& node : graph.nodes) {
    if (node.type == "Identity") continue;
    for (const std::string& input : node.inputs) readers.emplace(input, &node);
  }
  // A parameter keeps its name, but a folded one is known only by the module that reads it.
  const auto owner_of = [&](const std::string& value) {
    const auto reader = readers.find(value);
    if (!value.starts_with("onnx::")) return value;
    return reader == readers.end() ? "" : module_of(reader->second->name);
  };

  const size_t before = graph.initializers.size();
  std::map<std::pair<std::string, std::string>, std::string> copies;  // By source and owner.
  for (Node& node : graph.nodes) {
    if (node.type != "Identity" || node.inputs.size() != 1 || node.outputs.size() != 1) continue;
    const auto source = stored.find(node.inputs[0]);
    if (source == stored.end() || !is_float(graph.initializers[source->second].type)) continue;
    copies.try_emplace({source->first, owner_of(source->first)}, source->first);
    const auto [copy, fresh] =
        copies.try_emplace({source->first, owner_of(node.outputs[0])}, node.outputs[0]);
    node.inputs[0] = copy->second;
    if (!fresh) continue;
    Stored tensor = graph.initializers[source->second];
    tensor.name = copy->second;
    graph.initializers.push_back(std::move(tensor));
  }
  if (graph.initializers.size() == before) return;
  notes.push_back(fmt::format(
      "{} tensors that the exporter merged with equal ones, such as {}, count as their own",
      graph.initializers.size() - before, quote(graph.initializers.back().name)));
}

}  // namespace tokenyard::onnx
