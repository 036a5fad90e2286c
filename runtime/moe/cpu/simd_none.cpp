// For a machine that has only the CUDA toolkit.
#include "moe/cpu/kernels.h"

namespace tokenyard::moe {

std::vector<const Kernels*> kernels_for(int type) { return {plain_kernels(type)}; }

}  // namespace tokenyard::moe
