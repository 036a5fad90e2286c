#pragma once

#include <optional>

#include "model/checkpoint.h"
#include "model/model.h"

namespace tokenyard {

// Gives every weight and the KV cache one unquantized type.
void set_precision(Model& model, NumberType type);

// Quantizes what checkpoints of that type usually do, whatever the model had. Does nothing to a
// model that already has the type.
void requantize(Model& model, NumberType type);

// Quantizes as the checkpoint says, unless `requested` is another type. `config` is that of the
// language model. Throws Error.
void apply_quantization(Model& model, const Checkpoint& checkpoint, const Fields& config,
                        std::optional<NumberType> requested);

}  // namespace tokenyard
