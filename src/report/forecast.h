#pragma once

#include <string>

#include "scale/backtest.h"

namespace tokenyard {

std::string to_json(const Backtest& test);
std::string to_text(const Backtest& test);

}  // namespace tokenyard
