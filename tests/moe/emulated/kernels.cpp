// The back end's kernels, compiled for the host.
#include "moe/cuda/rows.cu"  // NOLINT(bugprone-suspicious-include)
