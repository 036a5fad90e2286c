#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/units.h"
#include "workload/lengths.h"

namespace tokenyard {

inline constexpr int kMaxClasses = 16;
inline constexpr const char* kDefaultClassName = "default";

// The latencies that a request must stay within; kNever where there is no objective.
struct Objectives {
  Nanos ttft_ns = kNever;
  Nanos tpot_ns = kNever;

  bool any() const { return ttft_ns != kNever || tpot_ns != kNever; }
};

struct RequestClass {
  std::string name = kDefaultClassName;
  double share = 1;      // Its weight among requests whose class is drawn by chance.
  int32_t priority = 0;  // Lower goes first, as in vLLM.
  Objectives objectives;
  std::optional<Lengths> input_lengths;  // For generated requests, in place of the workload's.
  std::optional<Lengths> output_lengths;
};

// Reads "NAME:share=0.8:ttft=500:tpot=50:priority=0:input-len=1000:output-len=200", where all but
// the name is optional, times are milliseconds or "none", and objectives default to `inherited`.
// Throws Error.
RequestClass parse_request_class(std::string_view text, Objectives inherited);

// Throws Error unless the name is fit to print: UTF-8, short, and free of control characters.
void check_class_name(std::string_view name);

// Letter case does not tell classes apart.
bool same_class_name(std::string_view a, std::string_view b);

}  // namespace tokenyard
