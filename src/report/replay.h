#pragma once

#include <string>

#include "emulate/replay.h"

namespace tokenyard {

std::string to_json(const Replay& replay);
std::string to_text(const Replay& replay);

}  // namespace tokenyard
