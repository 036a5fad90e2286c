#include "report/emulation.h"

#include <fmt/core.h>

#include "io/format.h"
#include "io/json.h"
#include "report/json_values.h"
#include "report/text.h"

namespace tokenyard {

std::string to_json(const EmulatedFleet& emulated) {
  const Json json = {{"urls", emulated.urls}, {"model", emulated.model}};
  return json_text(json) + "\n";
}

std::string to_text(const EmulatedFleet& emulated) {
  const Fleet& fleet = emulated.fleet;
  std::string text = fmt::format("Emulating {} on {} × {}: {}, {}\n\n", printable(emulated.model),
                                 with_commas(fleet.gpus()), printable(fleet.deployment.gpu.name),
                                 describe_pools(fleet), fleet.deployment.engine.name());
  for (const std::string& url : emulated.urls) text += fmt::format("  {}\n", url);
  return text + "\nThe timing is simulated, and the text is filler. Ctrl-C stops it.\n";
}

}  // namespace tokenyard
