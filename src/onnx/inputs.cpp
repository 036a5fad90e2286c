#include "onnx/inputs.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.h"
#include "onnx/rules.h"

namespace tokenyard::onnx {
namespace {

// The values that a node takes where nothing but a weight would go.
std::set<std::string_view> read_as_weights(const Body& graph) {
  std::set<std::string_view> names;
  for (const Node& node : graph.nodes) {
    const Rule* rule = find_rule(node.type);
    // These also multiply one activation by another.
    if (!rule || node.type == "MatMul" || node.type == "Einsum") continue;
    for (size_t slot = 1; slot < node.inputs.size(); ++slot) {
      if (role_at(rule->roles, slot) == Role::kWeight) names.insert(node.inputs[slot]);
    }
  }
  return names;
}

bool named_like_a_weight(const std::string& name) {
  constexpr std::string_view kSigns[] = {".weight", ".bias", ".running_", "onnx::MatMul_"};
  return name == "weight" || name == "bias" || std::ranges::any_of(kSigns, [&](auto sign) {
           return name.find(sign) != std::string::npos;
         });
}

std::optional<Stored> as_stored(const Declared& input) {
  if (!input.shape || input.sequence || !is_float(input.type)) return std::nullopt;
  Stored tensor{input.name, input.type};
  for (const Dimension& dimension : *input.shape) {
    if (dimension.size < 0) return std::nullopt;
    tensor.shape.push_back(dimension.size);
  }
  check_shape(tensor.shape);
  tensor.bytes = static_cast<double>(product(tensor.shape)) * traits(tensor.type).bits / 8;
  return tensor;
}

Declared with_named_dimensions(Declared input) {
  if (!input.shape) {
    throw Error("the input " + quote(input.name) + " has no shape",
                "export the model with example inputs, or declare the shape in the file");
  }
  for (size_t axis = 0; axis < input.shape->size(); ++axis) {
    Dimension& dimension = (*input.shape)[axis];
    if (dimension.size < 0 && dimension.symbol.empty())
      dimension.symbol = fmt::format("{}:{}", input.name, axis);
  }
  return input;
}

}  // namespace

Inputs classify_inputs(const Body& graph, std::vector<std::string>& notes) {
  std::set<std::string_view> stored;
  bool has_weights = false;
  for (const Stored& tensor : graph.initializers) {
    stored.insert(tensor.name);
    has_weights |= tensor.shape.size() >= 2 && !tensor.numbers;
  }
  const auto suspects = has_weights ? std::set<std::string_view>() : read_as_weights(graph);

  Inputs inputs;
  for (const Declared& input : graph.inputs) {
    if (stored.contains(input.name)) continue;
    const bool learnt =
        !inputs.data.empty() && (suspects.contains(input.name) || named_like_a_weight(input.name));
    if (const auto tensor = learnt ? as_stored(input) : std::nullopt) {
      inputs.weights.push_back(*tensor);
    } else {
      inputs.data.push_back(with_named_dimensions(input));
    }
  }
  if (!inputs.weights.empty()) {
    notes.push_back(fmt::format(
        "{} of the graph's inputs, such as {}, are taken for weights, by their names or their use",
        inputs.weights.size(), quote(inputs.weights.front().name)));
  }
  return inputs;
}

}  // namespace tokenyard::onnx
