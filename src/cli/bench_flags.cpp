#include "cli/bench_flags.h"

#include "base/text.h"

namespace tokenyard {

std::optional<int> parse_device(const std::string& name) {
  const std::string plain = lower(trim(name));
  if (plain == "cpu") return std::nullopt;
  if (plain == "cuda" || plain == "gpu") return 0;
  const auto index = plain.starts_with("cuda:") ? parse_integer(plain.substr(5)) : std::nullopt;
  if (index && *index >= 0 && *index < 1024) return static_cast<int>(*index);
  throw Error("unknown device " + quote(name),
              suggest(name, std::vector<std::string>{"cpu", "cuda", "cuda:1"}));
}

Flag pythons_flag() {
  return {"python", "PROGRAM", "One or more that have the frameworks [this installation's]",
          Flag::Kind::kList};
}

}  // namespace tokenyard
