#pragma once

#include <string>
#include <string_view>

#include "emulate/engine.h"

namespace tokenyard::emulate {

// The page at /metrics, with vLLM's names and labels.
std::string metrics_page(const Engine& engine, std::string_view model, double started_s);

}  // namespace tokenyard::emulate
