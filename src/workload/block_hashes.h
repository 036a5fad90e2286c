#pragma once

#include <cstdint>
#include <vector>

#include "io/table.h"
#include "workload/request.h"

namespace tokenyard {

// Appends a segment for each hash in a cell such as "[7, 8, 9]". A hash covers `block_tokens`. The
// last covers what remains of the prompt, or may be left out if that is less than a block. Throws
// Error.
void read_block_hashes(const Table& table, Table::Column column, int32_t block_tokens,
                       int32_t input_tokens, std::vector<PrefixSegment>& segments);

}  // namespace tokenyard
