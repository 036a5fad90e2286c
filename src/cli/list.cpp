#include "cli/common_flags.h"
#include "model/load.h"
#include "report/json.h"
#include "report/text.h"

namespace tokenyard {
namespace {

void run_list(const Settings& /*settings*/, Console& console) {
  Catalog catalog{.policies = built_in_policies()};
  for (const std::string& name : model_preset_names()) catalog.models.push_back(load_model(name));
  for (const std::string& name : gpu_preset_names()) catalog.gpus.push_back(load_gpu(name));
  console.report(catalog);
}

}  // namespace

Command list_command() {
  return {"list",
          "List the built-in models, GPUs and policies",
          "tokenyard list",
          {command_flags()},
          run_list};
}

}  // namespace tokenyard
