#pragma once

#include <vector>

#include "model/fields.h"
#include "model/model.h"

namespace tokenyard {

// The layers of a config.json, with 16-bit weights. A window of `max_length` or more is no window.
std::vector<Layer> read_layers(const Fields& config, int max_length);

}  // namespace tokenyard
