#include <cmath>

#include "report/graph_report.h"
#include "report/json_values.h"

namespace tokenyard {
namespace {

// Counts print without a fraction wherever they fit an integer.
Json whole(double count) { return count < 0x1p63 ? Json(std::llround(count)) : Json(count); }

Json tensor_json(const Tensor& tensor) {
  return {{"name", tensor.name}, {"type", tensor.type}, {"shape", tensor.shape}};
}

Json tensors_json(const std::vector<Tensor>& tensors) {
  Json json = Json::array();
  for (const Tensor& tensor : tensors) json.push_back(tensor_json(tensor));
  return json;
}

Json ends_json(const Graph& graph, const std::vector<int>& ends) {
  Json json = Json::array();
  for (const int end : ends) json.push_back(tensor_json(graph.tensors[end]));
  return json;
}

Json weights_json(const Graph& graph) {
  Json json = Json::array();
  for (const Weight& weight : graph.weights)
    json.push_back(
        {{"name", weight.name}, {"shape", weight.shape}, {"bytes", whole(weight.bytes)}});
  return json;
}

Json layers_json(const GraphInspection& inspection) {
  const Graph& graph = inspection.graph;
  Json json = Json::array();
  for (const GraphLayer& layer : layers_of(graph)) {
    const Operator& op = graph.operators[layer.main];
    json.push_back(
        {{"name", op.name},
         {"type", op.type},
         {"output_shape", op.outputs.empty() ? Json() : Json(graph.tensors[op.outputs[0]].shape)},
         {"operators", layer.end - layer.begin},
         {"repeats", whole(op.repeats)},
         {"parameters", layer.parameters},
         {"forward_flops", whole(layer.flops * inspection.scale())}});
  }
  return json;
}

}  // namespace

std::string to_json(const GraphInspection& inspection) {
  const Graph& graph = inspection.graph;
  Json json = {{"model", graph.name},
               {"producer", graph.producer},
               {"opset", graph.opset},
               {"parameters", graph.parameters()},
               {"weight_bytes", whole(graph.weight_bytes())},
               {"constant_bytes", whole(graph.constant_bytes)},
               {"forward_flops", whole(graph.forward_flops() * inspection.scale())},
               {"batch_size", inspection.batch},
               {"shapes_batch_size", graph.batch},
               {"dimensions", graph.dimensions},
               {"inputs", ends_json(graph, graph.inputs)},
               {"outputs", ends_json(graph, graph.outputs)},
               {"operators", graph.operators.size()},
               {"unknown_operators", graph.unknown_operators()},
               {"notes", graph.notes},
               {"layers", layers_json(inspection)}};
  if (inspection.list_tensors) {
    json["tensors"] = tensors_json(graph.tensors);
    json["constants"] = tensors_json(graph.constants);
    json["weights"] = weights_json(graph);
  }
  return dump(json) + "\n";
}

}  // namespace tokenyard
