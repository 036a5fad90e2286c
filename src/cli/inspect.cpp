#include "cli/common_flags.h"
#include "cli/fleet_flags.h"
#include "report/json.h"
#include "report/text.h"

namespace tokenyard {
namespace {

void run(const Settings& settings, Console& console) {
  Inspection inspection{read_model(settings, console)};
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
          "Show a MODEL's size, and the layouts of it that fit a GPU",
          "tokenyard inspect deepseek-r1 --gpu h200",
          {command_flags(), model_flags(), engine_flags(), technique_flags()},
          run,
          "model"};
}

}  // namespace tokenyard
