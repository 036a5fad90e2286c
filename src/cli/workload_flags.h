#pragma once

#include "cli/command.h"
#include "workload/workload.h"

// The flags that describe traffic and its objectives, and what they mean.

namespace tokenyard {

inline constexpr int64_t kMaxRequests = 10'000'000'000;

FlagGroup workload_flags();
FlagGroup objective_flags();

// Those of --class; else those that `trace` names, if it is given; else one. Throws Error.
std::vector<RequestClass> read_classes(const Settings& settings, const Trace* trace);

// Throws Error.
// `trace`, if given, stands in for --trace and the lengths, and `load` for the rate.
Workload read_workload(const Settings& settings, Console& console,
                       std::shared_ptr<const Trace> trace = nullptr,
                       std::shared_ptr<const LoadCurve> load = nullptr);

// The flags that give `workload` again, where it differs from `given` only in load and length.
std::vector<std::string> workload_arguments(const Workload& workload, const Settings& given);

}  // namespace tokenyard
