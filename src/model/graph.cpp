#include "model/graph.h"

namespace tokenyard {
namespace {

bool leads_a_layer(const Operator& op) {
  using enum Operator::Kind;
  if (op.kind == kLookup || op.kind == kUnknown) return !op.weights.empty();
  return op.kind != kView && op.kind != kElementwise;
}

}  // namespace

int64_t Graph::parameters() const {
  int64_t sum = 0;
  for (const Weight& weight : weights) sum += weight.parameters;
  return sum;
}

double Graph::weight_bytes() const {
  double sum = 0;
  for (const Weight& weight : weights) sum += weight.bytes;
  return sum;
}

double Graph::forward_flops() const {
  double sum = 0;
  for (const Operator& op : operators) sum += op.flops * op.repeats;
  return sum;
}

std::map<std::string, int> Graph::unknown_operators() const {
  std::map<std::string, int> counts;
  for (const Operator& op : operators) {
    if (op.kind == Operator::Kind::kUnknown) ++counts[op.type];
  }
  return counts;
}

std::vector<GraphLayer> layers_of(const Graph& graph) {
  std::vector<GraphLayer> layers;
  std::vector<bool> seen(graph.weights.size());
  for (int index = 0; index < std::ssize(graph.operators); ++index) {
    const Operator& op = graph.operators[index];
    if (layers.empty()) layers.emplace_back();
    if (leads_a_layer(op)) {
      if (index > 0 && leads_a_layer(graph.operators[layers.back().main]))
        layers.push_back({.begin = index});
      layers.back().main = index;
    }
    GraphLayer& layer = layers.back();
    layer.end = index + 1;
    layer.flops += op.flops * op.repeats;
    for (const int weight : op.weights) {
      if (seen[weight]) continue;
      seen[weight] = true;
      layer.weights.push_back(weight);
      layer.parameters += graph.weights[weight].parameters;
    }
  }
  return layers;
}

}  // namespace tokenyard
