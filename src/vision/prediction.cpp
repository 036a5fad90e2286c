#include "vision/prediction.h"

#include <algorithm>

#include "astra/layers.h"
#include "vision/networks.h"

namespace tokenyard::vision {
namespace {

// The profile has the host's time for a transformer block, which has about so many operators.
constexpr double kOperatorsInBlock = 10;
constexpr double kTrainingCalls = 3;  // For each operator of the forward pass.

// glibc maps a block of this size anew each time. Of smaller ones it returns the top of the heap:
// a share of all that training keeps, or the few that inference has at once.
constexpr double kMappedBytes = 32 << 20;
constexpr double kSmallShareRenewed = 0.7;
constexpr double kSmallAtOnce = 3;

// A compiler joins each run of light operators into one pass over memory.
Graph fused(Graph graph) {
  bool in_run = false;
  for (Operator& op : graph.operators) {
    if (op.kind == Operator::Kind::kView) continue;
    const bool light = op.kind == Operator::Kind::kElementwise;
    if (light) op.type = "Fused";
    if (light && in_run) op.kind = Operator::Kind::kView;
    in_run = light;
  }
  return graph;
}

// What a step must get from the system again, if the allocator keeps nothing.
double renewed_bytes(const Graph& graph, bool trains) {
  double mapped = 0;
  double small = 0;
  const auto add = [&](double bytes, double copies) {
    if (bytes >= kMappedBytes) {
      mapped += copies * bytes;
    } else {
      small = trains ? small + kSmallShareRenewed * bytes : std::max(small, kSmallAtOnce * bytes);
    }
  };
  for (const Operator& op : graph.operators) {
    if (op.kind == Operator::Kind::kView || op.type.ends_with("Relu")) continue;  // In place.
    // A convolution's result is copied into the plain layout. Training does so for three passes.
    const double copies = (op.kind == Operator::Kind::kConvolution ? 2 : 1) * (trains ? 3 : 1);
    for (const int output : op.outputs) add(graph.tensors[output].bytes, copies);
  }
  // A gradient, and Adam's two temporaries.
  for (const Weight& weight : graph.weights) add(trains ? weight.bytes : 0, 3);
  return mapped + small;
}

}  // namespace

double predict_seconds(const Case& wanted, const Gpu& gpu) {
  const bool trains = wanted.job.task == Task::kTrain;
  const Graph graph =
      wanted.mode == Mode::kEager ? graph_of(wanted.job) : fused(graph_of(wanted.job));
  const astra::Training training{
      .gpu = gpu,
      .coefficients = astra::training_coefficients(*shipped_profile(), gpu),
      .type = NumberType::kF32,
      .batch_size = graph.batch};
  std::vector<astra::Layer> layers = astra::training_layers(graph, training);
  astra::add_updates(layers, training);
  double seconds = 0;
  for (const astra::Layer& layer : layers)
    seconds += trains ? layer.seconds() + layer.update.seconds : layer.forward.work.seconds;
  if (!wanted.keeps_memory && gpu.new_page_bytes_per_s > 0)
    seconds += renewed_bytes(graph, trains) / gpu.new_page_bytes_per_s;
  if (gpu.operators) return seconds;

  // A device cannot run ahead of the host that launches its kernels.
  const auto calls = std::ssize(graph.operators) -
                     std::ranges::count(graph.operators, Operator::Kind::kView, &Operator::kind);
  const double call_s = training.coefficients.eager_block_us * 1e-6 / kOperatorsInBlock;
  return std::max(seconds, calls * call_s * (trains ? kTrainingCalls : 1));
}

}  // namespace tokenyard::vision
