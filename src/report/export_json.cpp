#include "astra/text_format.h"
#include "base/units.h"
#include "report/export.h"
#include "report/json_values.h"

namespace tokenyard {
namespace {

Json message_json(const astra::Message& message) {
  if (!message) return {};
  return {{"collective", name_of(message.collective)},
          {"group", name_of(message.peers)},
          {"bytes", message.bytes}};
}

// The names of the times are those that --times reads.
Json training_layer_json(const astra::Layer& layer, int stage) {
  return {{"name", layer.name},
          {"stage", stage},
          {"parameters", std::llround(layer.parameters)},
          {"forward_flops", layer.forward.work.flops},
          {"forward_ns", from_seconds(layer.forward.work.seconds)},
          {"input_gradient_ns", from_seconds(layer.input_gradient.work.seconds)},
          {"weight_gradient_ns", from_seconds(layer.weight_gradient.work.seconds)},
          {"update_ns", from_seconds(layer.update.seconds)},
          {"forward_message", message_json(layer.forward.message)},
          {"input_gradient_message", message_json(layer.input_gradient.message)},
          {"weight_gradient_message", message_json(layer.weight_gradient.message)},
          {"weights_message", message_json(layer.gather)}};
}

}  // namespace

std::string to_json(const ExportReport& report) {
  const astra::Workload& workload = report.workload;
  const astra::Training& training = workload.training;
  const bool text = report.format == astra::Format::kText;
  Json layers = Json::array();
  for (int stage = 0; stage < training.pp; ++stage) {
    const auto [begin, end] = workload.pipeline.stages[stage];
    for (int index = begin; index < end; ++index)
      layers.push_back(training_layer_json(workload.layers[index], stage));
  }
  return dump({{"model", workload.name},
               {"parameters", workload.parameters},
               {"format", text ? "astra-text" : "chakra"},
               {"policy", text ? Json(text_policy(workload)) : Json()},
               {"gpu", training.gpu.id},
               {"gpus", training.gpus()},
               {"dp", training.dp},
               {"fsdp", training.sharded},
               {"tp", training.tp},
               {"pp", training.pp},
               {"ep", training.ep},
               {"dtype", name_of(training.type)},
               {"batch_size", training.batch_size},
               {"micro_batches", training.micro_batches},
               {"seq_len", or_null(workload.sequence_length)},
               {"iteration_ms", report.estimate.iteration_s * 1000},
               {"compute_ms", report.estimate.compute_s * 1000},
               {"workload_files", report.workload_files},
               {"other_files", report.other_files},
               {"command", report.command},
               {"layers", std::move(layers)},
               {"unknown_operators", workload.unknown_operators},
               {"notes", report.notes}}) +
         "\n";
}

}  // namespace tokenyard
