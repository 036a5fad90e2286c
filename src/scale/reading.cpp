#include "scale/reading.h"

#include <array>

namespace tokenyard {

const ScaleReasonText& text_of(ScaleReason reason) {
  static constexpr std::array<ScaleReasonText, 12> kTexts = {{
      {"steady", "the fleet has the size that is needed"},
      {"forecast", "the load that is expected needs this many"},
      {"load", "the present load needs this many"},
      {"queue", "requests are waiting"},
      {"in_flight", "requests in flight are off their target"},
      {"idle", "no request has come for --idle-time"},
      {"wake", "a request has come to an empty fleet"},
      {"cool_down", "a change waits for its cool-down"},
      {"no_data", "the demand could not be read in full"},
      {"bounds", "the count is held within --min-replicas and --max-replicas"},
      {"step_limit", "the change is as large as one step may be"},
      {"policy", "the policy's scale function chose it"},
  }};
  return kTexts.at(static_cast<size_t>(reason));
}

}  // namespace tokenyard
