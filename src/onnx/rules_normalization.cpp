#include "onnx/rules.h"

namespace tokenyard::onnx {
namespace {

void batch_norm(Call& call) {
  same_shape(call);
  for (int statistic = 0; statistic < 4; ++statistic) call.give(call.in(3).type, call.shape(3));
}

// The shape of a mean over the axes from `axis` on.
Shape statistic_shape(const Call& call) {
  Shape shape = part(call.shape(0), 0, call.axis(-1));
  shape.resize(call.shape(0).size(), 1);
  return shape;
}

void layer_norm(Call& call) {
  same_shape(call);
  const Type type = call.type_in("stash_type", Type::kFloat32);
  call.give(type, statistic_shape(call));
  call.give(type, statistic_shape(call));
}

// The last output is the sum before it is normalized.
void skip_norm(Call& call) {
  layer_norm(call);
  same_shape(call);
}

void embed_and_norm(Call& call) {
  const Type type = is_float(call.in(2).type) ? call.in(2).type : Type::kFloat32;
  const Shape shape = call.shape(0) + Shape{call.dim(2, 1)};
  call.give(type, shape);
  call.give(Type::kInt32, {call.dim(0, 0)});
  call.give(type, shape);
}

void loss(Call& call) {
  call.give(call.text("reduction", "mean") == "none" ? call.shape(1) : Shape());
  same_shape(call);
}

constexpr Rule kNormalizationRules[] = {
    {"Softmax LogSoftmax Hardmax LRN LpNormalization MeanVarianceNormalization ms.BiasSoftmax",
     same_shape},
    {"InstanceNormalization GroupNormalization RMSNormalization ms.GroupNorm", same_shape,
     Kind::kElementwise, "aww"},
    {"BatchNormalization", batch_norm, Kind::kElementwise, "aww"},
    {"LayerNormalization SimplifiedLayerNormalization", layer_norm, Kind::kElementwise, "aww"},
    {"ms.SkipLayerNormalization ms.SkipSimplifiedLayerNormalization", skip_norm, Kind::kElementwise,
     "aawww"},
    {"ms.EmbedLayerNormalization", embed_and_norm, Kind::kLookup, "--wwwww"},
    {"ms.QEmbedLayerNormalization", embed_and_norm, Kind::kLookup, "--wwwww-q*"},
    {"NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss", loss},
};

}  // namespace

std::span<const Rule> normalization_rules() { return kNormalizationRules; }

}  // namespace tokenyard::onnx
