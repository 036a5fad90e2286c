// The back end's kernels, compiled for the host.
#include "fourier/cuda.cu"  // NOLINT(bugprone-suspicious-include)
