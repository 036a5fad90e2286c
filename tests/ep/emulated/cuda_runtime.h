// As much of CUDA as the back end uses, on a CPU, so that its real source runs where there is no
// GPU. Each thread of a block is a fiber, and a launch returns when the kernel has ended. This
// checks indices, barriers, graphs and faults; it says nothing of the memory model, of NCCL or of
// speed.
#pragma once

#include <cstddef>
#include <cstdint>

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
#pragma GCC visibility push(default)

#define __global__
#define __grid_constant__
#define __launch_bounds__(threads)
// A thread of the host runs one block at a time.
#define __shared__ static thread_local

struct alignas(16) uint4 {
  unsigned x, y, z, w;
};

struct dim3 {
  constexpr dim3(unsigned first = 1) : x(first) {}
  unsigned x;
};

extern thread_local constinit dim3 threadIdx, blockIdx, blockDim;

int __syncthreads_or(int predicate);
inline void __syncthreads() { __syncthreads_or(0); }
unsigned __reduce_max_sync(unsigned mask, unsigned value);
void __nanosleep(unsigned nanoseconds);

// Enough for the kernels of cudaLaunchKernelEx, whose threads run one after another.
template <class T>
void atomicAdd(T* place, T value) {
  *place += value;
}

enum cudaError_t {
  cudaSuccess,
  cudaErrorMemoryAllocation,
  cudaErrorNotSupported,
  cudaErrorPeerAccessAlreadyEnabled,
  cudaErrorStreamCaptureUnsupported
};

enum {
  cudaStreamNonBlocking,
  cudaHostAllocMapped,
  cudaMemcpyDefault,
  cudaIpcMemLazyEnablePeerAccess,
  cudaStreamCaptureModeThreadLocal
};

using cudaStream_t = struct CUstream_st*;
using cudaGraph_t = struct CUgraphExec_st*;
using cudaGraphExec_t = struct CUgraphExec_st*;

struct cudaIpcMemHandle_t {};

struct cudaDeviceProp {
  char name[32];
  struct {
    char bytes[16];
  } uuid;
  int multiProcessorCount;
};

struct cudaFuncAttributes {
  int maxThreadsPerBlock;
};

const char* cudaGetErrorString(cudaError_t status);

cudaError_t cudaGetDeviceCount(int* count);
cudaError_t cudaGetDevice(int* device);
cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device);
inline cudaError_t cudaSetDevice(int) { return cudaSuccess; }
inline cudaError_t cudaDeviceSynchronize() { return cudaSuccess; }

cudaError_t cudaMalloc(void** place, size_t bytes);
cudaError_t cudaFree(void* place);
inline cudaError_t cudaMallocAsync(void** place, size_t bytes, cudaStream_t) {
  return cudaMalloc(place, bytes);
}
inline cudaError_t cudaFreeAsync(void* place, cudaStream_t) { return cudaFree(place); }
inline cudaError_t cudaHostAlloc(void** place, size_t bytes, int) {
  return cudaMalloc(place, bytes);
}
inline cudaError_t cudaFreeHost(void* place) { return cudaFree(place); }
cudaError_t cudaMemsetAsync(void* place, int value, size_t bytes, cudaStream_t stream);
cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, int, cudaStream_t stream);

// There is one GPU, and one process.
inline cudaError_t cudaDeviceEnablePeerAccess(int, unsigned) { return cudaErrorNotSupported; }
inline cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t*, void*) { return cudaErrorNotSupported; }
inline cudaError_t cudaIpcOpenMemHandle(void**, cudaIpcMemHandle_t, int) {
  return cudaErrorNotSupported;
}
inline cudaError_t cudaIpcCloseMemHandle(void*) { return cudaErrorNotSupported; }

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, int);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaStreamDestroy(cudaStream_t stream);

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void*);
cudaError_t cudaLaunchKernel(const void* kernel, dim3 blocks, dim3 threads, void** arguments,
                             size_t, cudaStream_t stream);

struct cudaLaunchConfig_t {
  dim3 gridDim, blockDim;
  cudaStream_t stream;
};

// For kernels with no barrier, outside graphs.
template <class Argument>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Argument),
                               const Argument& argument) {
  if (config->gridDim.x == 0) return cudaErrorNotSupported;
  blockDim = config->blockDim;
  for (blockIdx.x = 0; blockIdx.x < config->gridDim.x; ++blockIdx.x) {
    for (threadIdx.x = 0; threadIdx.x < blockDim.x; ++threadIdx.x) kernel(argument);
  }
  return cudaSuccess;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, int);
cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph);
cudaError_t cudaGraphInstantiate(cudaGraphExec_t* program, cudaGraph_t graph, int);
cudaError_t cudaGraphLaunch(cudaGraphExec_t program, cudaStream_t stream);
cudaError_t cudaGraphDestroy(cudaGraph_t graph);
inline cudaError_t cudaGraphExecDestroy(cudaGraphExec_t program) {
  return cudaGraphDestroy(program);
}

#pragma GCC visibility pop
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)
