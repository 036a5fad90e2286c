#pragma once

namespace tokenyard {

// Where a run was seen from. A client knows nothing of caches, preemptions or a request's phases.
enum class Vantage { kEngine, kClient };

}  // namespace tokenyard
