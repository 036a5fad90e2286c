#pragma once

#include <atomic>

namespace tokenyard::moe {

// Calls work(task, thread) for each task. These are OpenMP's threads, and so PyTorch's own: a pool
// of ours would compete with them, as they spin between operators. `work` must not throw.
template <class F>
void share_out(int tasks, [[maybe_unused]] int threads, F&& work) {
  std::atomic<int> next_thread = 0, next_task = 0;
#ifdef _OPENMP
#pragma omp parallel num_threads(threads)
#endif
  {
    const int thread = next_thread++;
    for (int task = next_task++; task < tasks; task = next_task++) work(task, thread);
  }
}

}  // namespace tokenyard::moe
