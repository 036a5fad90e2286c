// A block for each choice of each token. Its threads share out the expert's coefficients.
#include <cuda_runtime.h>

#include "ep/nccl/memory.h"
#include "ep/protocol/portable.h"
#include "fourier/term.h"

namespace tokenyard::fourier {
namespace {

constexpr int kThreads = 128;

struct AddAtomically {
  template <class Real>
  TY_EP_TEAM void operator()(Real* place, Real value) const {
    atomicAdd(place, value);
  }
};

template <class Real>
__global__ void mix_kernel(const Mix<Real> mix) {
  run_choice(mix, blockIdx.x, static_cast<int>(threadIdx.x), kThreads, AddAtomically{});
}

template <class Real>
void run_on_gpu(const Mix<Real>& mix, void* stream) {
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(mix.tokens * mix.top_k);
  config.blockDim = dim3(kThreads);
  config.stream = static_cast<cudaStream_t>(stream);
  clear_results(mix, [&](Real* array, size_t reals) {
    if (reals == 0) return;
    ep::check_cuda(cudaMemsetAsync(array, 0, reals * sizeof(Real), config.stream), "cudaMemset");
  });
  if (config.gridDim.x == 0) return;
  ep::check_cuda(cudaLaunchKernelEx(&config, mix_kernel<Real>, mix), "cudaLaunchKernelEx");
}

}  // namespace
}  // namespace tokenyard::fourier

const tokenyard::fourier::CudaBackEnd* ty_fourier_plugin_cuda() {
  static constexpr tokenyard::fourier::CudaBackEnd kBackEnd{tokenyard::fourier::run_on_gpu<float>,
                                                            tokenyard::fourier::run_on_gpu<double>};
  return &kBackEnd;
}
