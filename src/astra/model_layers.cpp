// A language model's layers, split as Megatron-LM splits them: a block's GPUs add up their results
// going forward, and their gradients going back.

#include <fmt/core.h>

#include "astra/expert_layers.h"
#include "astra/pass_cost.h"

namespace tokenyard::astra {
namespace {

class ModelLayers {
 public:
  ModelLayers(const Model& model, int64_t sequence_length, const Training& training)
      : model_(model),
        sequence_length_(sequence_length),
        training_(training),
        cost_(training),
        tokens_(1.0 * training.samples() * sequence_length),
        hidden_bytes_(tokens_ * model.hidden_size * training.value_bytes()),
        sum_(message_of(Collective::kAllReduce, Peers::kTensor, hidden_bytes_, training)) {}

  std::vector<Layer> build() && {
    add_embedding();
    for (size_t index = 0; index < model_.layers.size(); ++index) {
      if (index > 0) layers_.back().boundary_bytes = hidden_bytes_;
      for (const Block& block : model_.layers[index].blocks) add_block(block, index);
    }
    add_head();
    return std::move(layers_);
  }

 private:
  double held(const Matrix& matrix) const {
    return matrix.parameters() * share_of(matrix, training_.tp);
  }

  void add_embedding() {
    Layer& layer = layers_.emplace_back(Layer{.name = "embedding"});
    layer.parameters = held(model_.embedding);
    cost_.add_lookup(tokens_ * model_.hidden_size, layer.parameters, 1, layer);
    layer.forward.message = sum_;
  }

  void add_block(const Block& block, size_t index) {
    const char* kind = block.experts      ? "router"
                       : block.attention  ? "attention"
                       : block.recurrence ? "recurrence"
                                          : "mlp";
    const std::string prefix = fmt::format("layers.{}", index);
    Layer& layer = layers_.emplace_back(Layer{.name = prefix + "." + kind});
    layer.parameters = block.other_parameters;
    for (const Matrix& matrix : block.matrices) layer.parameters += held(matrix);
    cost_.add_block(block, model_.hidden_size, sequence_length_, layer);
    layer.input_gradient.message = sum_;
    if (block.experts) add_expert_layers(prefix, *block.experts, tokens_, training_, layers_);
    layers_.back().forward.message = sum_;
  }

  // With the loss, for which the ranks share three numbers of each token and keep their logits.
  void add_head() {
    constexpr double kLossBytes = 3 * sizeof(float);
    Layer& layer = layers_.emplace_back(Layer{.name = "head"});
    layer.parameters = model_.other_parameters;
    if (model_.tied_embeddings) {
      layer.loans.push_back({.parameters = held(model_.head)});
    } else {
      layer.parameters += held(model_.head);
    }
    cost_.add_matrix(model_.head, tokens_, layer);
    cost_.add_elementwise(2 * tokens_ * model_.head.outputs / training_.tp, 0, true, 1, layer);
    layer.forward.message =
        message_of(Collective::kAllReduce, Peers::kTensor, tokens_ * kLossBytes, training_);
    layer.input_gradient.message = sum_;
  }

  const Model& model_;
  int64_t sequence_length_;
  const Training& training_;
  PassCost cost_;
  double tokens_;
  double hidden_bytes_;
  Message sum_;
  std::vector<Layer> layers_;
};

}  // namespace

std::vector<Layer> training_layers(const Model& model, int64_t sequence_length,
                                   const Training& training) {
  if (training.ep > 1 && model.expert_count() == 0) {
    throw Error(fmt::format("--ep {} needs experts, and the model is dense", training.ep),
                "leave it out");
  }
  if (const auto fault = find_fault({.tp = training.tp, .pp = training.pp}, model))
    throw Error(*fault);
  return ModelLayers(model, sequence_length, training).build();
}

}  // namespace tokenyard::astra
