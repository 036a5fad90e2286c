#include "scale/capacity.h"

#include <fmt/core.h>

#include "io/spec.h"

namespace tokenyard {

ReplicaCapacity ReplicaCapacity::parse(std::string_view text) {
  const Spec spec(text, {"input", "output", "spread", "in-flight"}, "input=9000:output=1500");
  return {spec.require("input", 1e-3, 1e12), spec.require("output", 1e-3, 1e12),
          spec.number("spread", 0, 100).value_or(0), spec.number("in-flight", 0, 1e9).value_or(0)};
}

std::string ReplicaCapacity::describe() const {
  std::string text =
      fmt::format("input={:.6g}:output={:.6g}", input_tokens_per_s, output_tokens_per_s);
  if (spread > 0) text += fmt::format(":spread={:.3g}", spread);
  if (in_flight > 0) text += fmt::format(":in-flight={:.4g}", in_flight);
  return text;
}

}  // namespace tokenyard
