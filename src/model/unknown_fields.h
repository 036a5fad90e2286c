#pragma once

#include "model/fields.h"

namespace tokenyard {

// Throws Error for a field that nothing has read, if its name and value suggest weights or a cache.
void refuse_unread_structure(const Fields& config);

// Throws Error for any field that nothing has read, unless it is empty, false or zero.
void refuse_all_unread(const Fields& part);

}  // namespace tokenyard
