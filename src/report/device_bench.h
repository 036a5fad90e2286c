#pragma once

#include <string>

#include "bench/device_bench.h"

namespace tokenyard {

std::string to_text(const DeviceBench& bench);
std::string to_json(const DeviceBench& bench);

}  // namespace tokenyard
