#pragma once

#include <string>
#include <vector>

#include "model/fields.h"

namespace tokenyard {

// Adds to `config` what the transformers class of its model_type does without a field saying so.
// A `nested` text_config may also leave out the sizes that equal the class's defaults.
void imply_family_traits(Fields& config, bool nested, std::vector<std::string>& notes);

}  // namespace tokenyard
