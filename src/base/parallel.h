#pragma once

#include <cstddef>
#include <functional>

namespace tokenyard {

// The cores that this process may run on.
int available_cores();

// Calls `task` with every index below `count`, on up to `threads` threads. If tasks throw, the rest
// are skipped and one of the exceptions is rethrown.
void parallel_for(size_t count, int threads, const std::function<void(size_t)>& task);

}  // namespace tokenyard
