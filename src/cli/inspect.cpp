#include "cli/common_flags.h"
#include "cli/fleet_flags.h"
#include "cli/graph_flags.h"
#include "report/graph_report.h"
#include "report/json.h"
#include "report/text.h"

namespace tokenyard {
namespace {

Flag tensors_flag() {
  return {"tensors", "", "List every tensor of an ONNX file", Flag::Kind::kSwitch};
}

void note_unused(const Settings& settings, const std::vector<FlagGroup>& groups, const char* why,
                 Console& console) {
  for (const Flag& flag : Command{.groups = groups}.flags()) {
    if (flag.name != "model" && settings.has(flag.name))
      console.note(settings.origin(flag.name) + why);
  }
}

GraphInspection inspect_graph(const Settings& settings, Console& console) {
  note_unused(settings, {model_flags(), engine_flags(), technique_flags()},
              " does not apply to an ONNX file", console);
  GraphInspection inspection{read_graph(settings, console)};
  inspection.batch = read_batch_size(settings).value_or(inspection.graph.batch);
  inspection.list_tensors = settings.boolean("tensors").value_or(false);
  return inspection;
}

void run_inspect(const Settings& settings, Console& console) {
  if (names_onnx(settings)) return console.report(inspect_graph(settings, console));
  note_unused(settings, {{"", {{"dim"}, {"batch-axis"}, tensors_flag()}}},
              " applies only to ONNX files", console);
  Inspection inspection{read_model(settings, console)};
  if (const auto length = read_sequence_length(settings)) {
    inspection.forward_flops =
        inspection.model->forward_flops(*length) * read_batch_size(settings).value_or(1);
  } else {
    note_unused(settings, {{"", {{"batch-size"}}}}, " has no effect without --seq-len", console);
  }
  inspection.kv_cache_type = read_kv_cache_type(settings, *inspection.model);
  for (const Gpu& gpu : read_gpus(settings)) {
    Deployment deployment =
        read_fleet(settings, inspection.model, gpu, read_profile(settings)).deployment;
    auto& fits = inspection.gpus.emplace_back(Inspection::OnGpu{gpu}).fits;
    for (const Layout& layout :
         usual_layouts(*inspection.model, gpu, read_layout_filter(settings))) {
      deployment.layout = layout;
      const MemoryPlan memory = plan_memory(deployment);
      if (memory.fits()) fits.push_back({layout, memory});
    }
  }
  console.report(inspection);
}

}  // namespace

Command inspect_command() {
  return {"inspect",
          "Show a MODEL's size, and the layouts that fit a GPU or an ONNX file's layers",
          "tokenyard inspect deepseek-r1 --gpu h200",
          {command_flags({tensors_flag()}), model_flags(), graph_flags(), engine_flags(),
           technique_flags()},
          run_inspect,
          "model"};
}

}  // namespace tokenyard
