#pragma once

#include <string>

#include "bench/moe_bench.h"

namespace tokenyard {

std::string to_text(const MoeBench& bench);
std::string to_json(const MoeBench& bench);

}  // namespace tokenyard
