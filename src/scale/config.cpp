#include "scale/config.h"

#include "scale/hpa.h"

namespace tokenyard {

ScalerConfig ScalerConfig::usual(ScalerKind kind) {
  // With these, each meets the objectives of about 99% of requests in `./dev bench scale`.
  constexpr std::array<double, kScalerNames.size()> kMargins = {0, 0.15, 0.25, 0.4, 0, 0};
  ScalerConfig config{.kind = kind, .margin = kMargins.at(static_cast<size_t>(kind))};
  if (kind == ScalerKind::kHpa) config.down_cooldown_ns = kHpaDownWindow;
  if (kind == ScalerKind::kOracle) config.down_cooldown_ns = 0;
  return config;
}

}  // namespace tokenyard
