#pragma once

#include "astra/layers.h"

namespace tokenyard::astra {

// A row holds one collective for each pass, after its compute, so routed experts take three rows:
// the last of `layers`, which then dispatches the tokens, and NAME.experts and NAME.combine, which
// this appends. Throws Error.
void add_expert_layers(const std::string& name, const Experts& experts, double tokens,
                       const Training& training, std::vector<Layer>& layers);

}  // namespace tokenyard::astra
