#include "onnx/limits.h"

#include <fmt/core.h>

#include "base/error.h"
#include "base/interrupt.h"

namespace tokenyard::onnx {

void check_limit(int64_t amount, int64_t limit, std::string_view what) {
  if (amount <= limit) return;
  throw Error(fmt::format("more than {} {}", limit, what),
              "that is the limit; the file is probably damaged, so export it again");
}

void Budget::spend_node() {
  check_interrupt();
  check_limit(++nodes_, kMaxNodes, "nodes, with functions and loops expanded");
}

void Budget::spend(int64_t steps) {
  constexpr int64_t kMaxSteps = 32'000'000;
  check_limit(steps_ += steps, kMaxSteps, "steps are needed to follow the graph");
}

bool Budget::may_fold(int64_t values) {
  constexpr int64_t kAlways = 16;
  constexpr int64_t kInAll = 2'000'000;
  if (values <= kAlways) return true;
  if (values > kMaxFolded || folded_ + values > kInAll) return false;
  folded_ += values;
  return true;
}

}  // namespace tokenyard::onnx
