#include <fmt/core.h>

#include "io/format.h"
#include "report/text.h"
#include "report/text_table.h"

namespace tokenyard {

std::string to_text(const Catalog& catalog) {
  TextTable models("lrrrl");
  models.add({"--model", "Parameters", "Active", "Weights"});
  for (const Model& model : catalog.models) {
    models.add({model.name, parameters_text(model.parameters()),
                parameters_text(model.active_parameters()), bytes_text(model.weight_bytes()),
                std::string(name_of(model.weight_type()))});
  }
  TextTable gpus("lrrrrrr");
  gpus.add({"--gpu", "Memory", "GB/s", "bf16 TFLOPS", "Linked GPUs", "Link GB/s", "$/hour"});
  for (const Gpu& gpu : catalog.gpus) {
    gpus.add({gpu.id, bytes_text(gpu.memory_bytes), rounded(gpu.memory_bytes_per_s / 1e9),
              rounded(gpu.bf16_flops / 1e12), std::to_string(gpu.linked_gpus),
              fmt::format("{:.0f}", gpu.link.bytes_per_s / 1e9),
              fmt::format("{:.2f}", gpu.price_per_hour)});
  }
  TextTable policies("ll");
  policies.add({"--policy", "Picks"});
  for (const Policy& policy : catalog.policies) {
    policies.add({policy.info->name, policy.info->summary});
    for (size_t i = 0; i < policy.constants.size(); ++i) {
      policies.add(
          {"", fmt::format("  :{}={}", policy.info->constants[i].name, policy.constants[i])});
    }
  }
  return fmt::format("{}\n{}\n{}", models.render(), gpus.render(), policies.render());
}

}  // namespace tokenyard
