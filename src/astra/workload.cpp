#include "astra/workload.h"

#include <fmt/core.h>

#include <algorithm>

#include "astra/measured_times.h"
#include "base/text.h"
#include "base/units.h"

namespace tokenyard::astra {
namespace {

// A weight, its gradient and Adam's two moments, in fp32 or in mixed precision.
constexpr double kStateBytes = 16;
constexpr double kLongestLayerSeconds = 1e6;

void note_memory(Workload& workload) {
  const Training& training = workload.training;
  double most = 0;
  for (const Stage& stage : workload.pipeline.stages) {
    double bytes = 0;
    for (int index = stage.begin; index < stage.end; ++index) {
      const Layer& layer = workload.layers[index];
      bytes += kStateBytes * layer.parameters / slices_of(layer, training);
    }
    most = std::max(most, bytes);
  }
  if (most <= training.gpu.memory_bytes) return;
  workload.notes.push_back(fmt::format(
      "this layout would not fit: weights, gradients and Adam's state alone take {:.0f} GiB "
      "of a GPU's {:.0f}; see --fsdp, --tp and --pp",
      most / kGiB, training.gpu.memory_bytes / kGiB));
}

Workload finish(Workload workload, const std::optional<std::string>& path) {
  make_names_plain_and_unique(workload.layers);
  const MeasuredTimes times =
      path ? MeasuredTimes(*path, workload.layers, workload.notes) : MeasuredTimes();
  times.set_passes(workload.layers);
  for (const Layer& layer : workload.layers) {
    if (layer.seconds() < kLongestLayerSeconds) continue;
    throw Error(fmt::format("layer {} would take {:.3g} s, and the limit is 1e6", quote(layer.name),
                            layer.seconds()),
                "check --batch-size and the model's dimensions");
  }
  workload.pipeline = cut_into_stages(workload.layers, workload.training);
  add_updates(workload.layers, workload.training);
  times.set_updates(workload.layers);
  note_memory(workload);
  return workload;
}

}  // namespace

Workload make_workload(const Model& model, int64_t sequence_length, const Training& training,
                       const std::optional<std::string>& times) {
  check(training);
  return finish({model.name, model.parameters(), sequence_length, training,
                 training_layers(model, sequence_length, training)},
                times);
}

Workload make_workload(const Graph& graph, const Training& training,
                       const std::optional<std::string>& times) {
  check(training);
  return finish({graph.name, graph.parameters(), std::nullopt, training,
                 training_layers(graph, training), graph.unknown_operators()},
                times);
}

}  // namespace tokenyard::astra
