// A graph's layers. Nothing is known of how they pair up, so tensor parallelism splits each weight
// by its outputs, gathers the result, and adds up the input's gradient. Other operators, and
// recurrent cells, run whole on every rank.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "astra/expert_layers.h"
#include "astra/pass_cost.h"

namespace tokenyard::astra {
namespace {

using Kind = Operator::Kind;

OperatorClass class_of(const Operator& op) {
  if (op.kind == Kind::kConvolution) return OperatorClass::kConvolution;
  if (op.flops > 0) return OperatorClass::kProduct;
  if (op.type == "MaxPool" || op.type == "AveragePool") return OperatorClass::kPool;
  if (op.type == "BatchNormalization") return OperatorClass::kBatchNorm;
  if (op.type.ends_with("Normalization")) return OperatorClass::kNorm;
  return op.type == "Pad" ? OperatorClass::kPad : OperatorClass::kElementwise;
}

class GraphLayers {
 public:
  GraphLayers(const Graph& graph, const Training& training)
      : graph_(graph),
        training_(training),
        cost_(training),
        scale_(1.0 * training.samples() / graph.batch),
        learns_(graph.tensors.size()),
        owners_(graph.weights.size(), -1) {}

  std::vector<Layer> build() && {
    const std::vector<double> alive = bytes_alive();
    for (const GraphLayer& group : layers_of(graph_)) {
      const Operator& main = graph_.operators[group.main];
      const std::string& name = main.name.empty() ? main.type : main.name;
      layers_.push_back({.name = main.kind == Kind::kExperts ? name + ".router" : name});
      for (int index = group.begin; index < group.end; ++index) add(graph_.operators[index], name);
      layers_.back().boundary_bytes = std::max(alive[group.end], 1.0);
    }
    return std::move(layers_);
  }

 private:
  double values(const std::vector<int>& tensors) const {
    double sum = 0;
    for (const int tensor : tensors) sum += graph_.tensors[tensor].values;
    return scale_ * sum;
  }

  double parameters(const Operator& op) const {
    double sum = 0;
    for (const int weight : op.weights) sum += graph_.weights[weight].parameters;
    return sum;
  }

  int64_t channels_of(const Operator& op) const {
    if (op.outputs.empty()) return 1;
    const std::vector<int64_t>& shape = graph_.tensors[op.outputs[0]].shape;
    return shape.size() < 2 ? 1 : op.kind == Kind::kConvolution ? shape[1] : shape.back();
  }

  // An expert may be a slice of a tensor that holds them all.
  double share_read(const Operator& op) const {
    double bytes = 0;
    for (const int weight : op.weights) bytes += graph_.weights[weight].bytes;
    return op.weight_bytes > 0 && op.weight_bytes < bytes ? op.weight_bytes / bytes : 1;
  }

  // Before each operator: the results so far that it or a later one reads.
  std::vector<double> bytes_alive() const {
    std::vector<size_t> last_use(graph_.tensors.size());
    for (size_t index = 0; index < graph_.operators.size(); ++index) {
      for (const int input : graph_.operators[index].inputs) last_use[input] = index;
    }
    std::vector<double> alive(graph_.operators.size() + 1);
    for (size_t index = 0; index < graph_.operators.size(); ++index) {
      for (const int output : graph_.operators[index].outputs) {
        if (last_use[output] <= index) continue;
        const Tensor& tensor = graph_.tensors[output];
        const double bytes = tensor.real ? tensor.values * training_.value_bytes() : tensor.bytes;
        alive[index + 1] += scale_ * bytes;
        alive[last_use[output] + 1] -= scale_ * bytes;
      }
    }
    std::partial_sum(alive.begin(), alive.end(), alive.begin());
    return alive;
  }

  void hold_weights(const Operator& op, int ways) {
    const int index = static_cast<int>(layers_.size()) - 1;
    for (const int weight : op.weights) {
      const double held = 1.0 * graph_.weights[weight].parameters / ways;
      if (owners_[weight] < 0) {
        owners_[weight] = index;
        layers_.back().parameters += held;
      } else if (owners_[weight] != index) {
        layers_.back().loans.push_back({owners_[weight], weight, held});
      }
    }
  }

  void add(const Operator& op, const std::string& name) {
    // A gradient flows back only as far as the first weight.
    const bool flows = std::ranges::any_of(op.inputs, [&](int input) { return learns_[input]; });
    for (const int output : op.outputs)
      learns_[output] = graph_.tensors[output].real && (flows || !op.weights.empty());
    if (op.kind == Kind::kExperts && op.experts > 0 && !op.inputs.empty()) {
      add_experts(op, name);
      return;
    }

    const bool recurs = op.turns > 1;
    const bool splits = !op.weights.empty() && !recurs && op.kind != Kind::kView &&
                        op.kind != Kind::kElementwise && op.kind != Kind::kUnknown;
    const int ways = splits ? training_.tp : 1;
    const double in = values(op.inputs);
    const double out = values(op.outputs) / ways;
    const double weights = parameters(op) * share_read(op) / ways;
    const double flops = scale_ * op.flops / ways;
    Layer& layer = layers_.back();
    hold_weights(op, ways);
    if (op.kind == Kind::kView) return;
    if (op.kind == Kind::kLookup && weights > 0) {
      cost_.add_lookup(out, weights, op.repeats, layer);
    } else if (op.kind == Kind::kAttention && weights == 0) {
      cost_.add_fused_attention(flops, in + out, op.repeats, layer);
    } else if (cost_.measured() && !recurs && op.kind != Kind::kLookup) {
      cost_.add_measured({class_of(op), flops, in + out, weights, channels_of(op)}, flows,
                         op.repeats, layer);
    } else if (flops > 0) {
      cost_.add_product({flops, weights, in + out, flows || recurs, op.turns}, op.repeats, layer);
    } else {
      cost_.add_elementwise((op.kind == Kind::kLookup ? out : in) + out, weights, flows, op.repeats,
                            layer);
    }
    if (!splits) return;
    layer.forward.message = tensor_message(Collective::kAllGather, out * op.repeats);
    if (flows)
      layer.input_gradient.message = tensor_message(Collective::kAllReduce, in * op.repeats);
  }

  // The file's matrices are not told apart, so each expert is one of their joint size.
  void add_experts(const Operator& op, const std::string& name) {
    const Tensor& input = graph_.tensors[op.inputs.front()];
    const int64_t width = std::max<int64_t>(input.shape.empty() ? 1 : input.shape.back(), 1);
    const double tokens = scale_ * input.values / width * op.repeats;
    const Matrix matrix{.inputs = width,
                        .outputs = std::llround(parameters(op) / op.experts / width)};
    const Message sum = tensor_message(Collective::kAllReduce, tokens * width);
    cost_.add_elementwise(tokens * width * (1.0 + op.top_k), 0, true, 1, layers_.back());
    layers_.back().input_gradient.message = sum;
    add_expert_layers(name, {op.experts, op.top_k, {matrix}}, tokens, training_, layers_);
    layers_.back().forward.message = sum;
  }

  Message tensor_message(Collective collective, double count) const {
    return message_of(collective, Peers::kTensor, count * training_.value_bytes(), training_);
  }

  const Graph& graph_;
  const Training& training_;
  PassCost cost_;
  double scale_;              // From the graph's batch to a micro-batch.
  std::vector<bool> learns_;  // For each tensor: whether a weight lies before it.
  std::vector<int> owners_;   // For each weight: the first layer that uses it.
  std::vector<Layer> layers_;
};

}  // namespace

std::vector<Layer> training_layers(const Graph& graph, const Training& training) {
  if (graph.operators.empty())
    throw Error("the model computes nothing from its inputs", "check the file with `inspect`");
  if (training.ep > 1 &&
      std::ranges::count(graph.operators, Kind::kExperts, &Operator::kind) == 0) {
    throw Error(fmt::format("--ep {} needs experts, and the file has no MoE operator", training.ep),
                "where experts are unrolled into plain products, export the model's config.json");
  }
  return GraphLayers(graph, training).build();
}

}  // namespace tokenyard::astra
