#include "astra/text_format.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/units.h"

namespace tokenyard::astra {
namespace {

void check_text_can_hold(const Training& training) {
  const char* beyond = training.pp > 1                       ? "pipeline parallelism"
                       : training.ep > 1                     ? "expert parallelism"
                       : training.micro_batches > 1          ? "micro-batches"
                       : training.sharded && training.tp > 1 ? "--fsdp together with --tp"
                                                             : nullptr;
  if (beyond)
    throw Error(fmt::format("the text format cannot express {}", beyond), "use --format chakra");
}

// ASTRA-sim takes any other spelling for NONE.
std::string pass_columns(const Pass& pass) {
  constexpr std::array kNames = {"NONE", "ALLREDUCE", "ALLGATHER", "REDUCESCATTER", "ALLTOALL"};
  return fmt::format("{}\t{}\t{}", from_seconds(pass.work.seconds),
                     kNames[static_cast<size_t>(pass.message.collective)], pass.message.bytes);
}

// Only MODEL runs forward and input-gradient collectives over all ranks, and it runs no others, nor
// the first row's second. So rows on either side of a layer move its slices. The update is charged
// after each collective of its row, so it goes on a row that has one.
std::vector<Layer> sharded_rows(const std::vector<Layer>& layers) {
  std::vector<Layer> rows = {{.name = "input"}};
  for (const Layer& layer : layers) {
    if (layer.gather) {
      rows.push_back({.name = layer.name + ".before",
                      .forward = {.message = layer.gather},
                      .input_gradient = {.message = layer.weight_gradient.message}});
    }
    rows.push_back({layer.name, layer.forward, layer.input_gradient, {layer.weight_gradient.work}});
    if (layer.gather) {
      rows.push_back({.name = layer.name + ".after",
                      .input_gradient = {.message = layer.gather},
                      .update = layer.update});
    }
  }
  make_names_plain_and_unique(rows);
  return rows;
}

std::string rows_text(const std::vector<Layer>& rows) {
  std::string text = fmt::format("{}\n", rows.size());
  for (const Layer& row : rows) {
    // After a collective, an update of no time aborts the analytical back end.
    const Nanos update_ns = std::max<Nanos>(from_seconds(row.update.seconds), 1);
    text +=
        fmt::format("{}\t-1\t{}\t{}\t{}\t{}\n", row.name, pass_columns(row.forward),
                    pass_columns(row.input_gradient), pass_columns(row.weight_gradient), update_ns);
  }
  return text;
}

}  // namespace

std::string text_policy(const Workload& workload) {
  const Training& training = workload.training;
  if (training.tp == 1) return training.sharded ? "MODEL" : "DATA";
  if (training.dp == 1) return "MODEL";
  return workload.sequence_length
             ? fmt::format("HYBRID_TRANSFORMER model_parallel_NPU_group: {}", training.tp)
             : "HYBRID_DATA_MODEL";
}

std::string text_workload(const Workload& workload) {
  check_text_can_hold(workload.training);
  return text_policy(workload) + "\n" +
         rows_text(workload.training.sharded ? sharded_rows(workload.layers) : workload.layers);
}

}  // namespace tokenyard::astra
