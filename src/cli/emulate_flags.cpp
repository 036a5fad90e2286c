#include "cli/emulate_flags.h"

#include "cli/fleet_flags.h"

namespace tokenyard {

std::vector<FlagGroup> emulation_flags() {
  return {model_flags(),
          engine_flags(),
          technique_flags(),
          {"Emulated replicas",
           {{"replicas", "N", "Copies of the deployment, each with a port [1]"},
            {"served-model-name", "NAME", "What requests call the model [its own name]",
             Flag::Kind::kList},
            {"lora-modules", "NAME", "Adapters to list and answer to, at no cost",
             Flag::Kind::kList}}}};
}

Emulation read_emulation(const Settings& settings, Console& console) {
  // A gateway's own routing flags may be among the settings.
  Settings own = settings;
  for (const Flag& flag : routing_flags().flags) {
    if (flag.name != "replicas") own.erase(flag.name);
  }
  Emulation emulation{read_one_fleet(own, console), {.names = settings.list("served-model-name")}};
  // vLLM takes NAME=PATH.
  for (const std::string& module : settings.list("lora-modules"))
    emulation.options.adapters.push_back(module.substr(0, module.find('=')));
  return emulation;
}

}  // namespace tokenyard
