// As much of CUDA's runtime as cuda.cpp and most kernels use. A kernel that calls more does not
// link, and is not checked. Work is done at once.

#include <cuda_runtime_api.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "call.h"
#include "emulator.h"

namespace {

constexpr int kUsualSharedBytes = 48 << 10, kMostSharedBytes = 227 << 10;

std::array<char, 2> streams;  // The harness's, which is made first, and all others.
bool has_stream = false;
int allowed_shared_bytes = kUsualSharedBytes;

cudaError_t check_stream(const void* stream) {
  if (stream == streams.data()) return cudaSuccess;
  std::puts("it works on another stream than the one that it is given");
  std::_Exit(harness::kBrokeRule);
}

}  // namespace

void emulator::check_launch(const void* stream, size_t shared_bytes) {
  check_stream(stream);
  if (shared_bytes > static_cast<size_t>(std::min(allowed_shared_bytes, kMostSharedBytes)))
    fail("a launch has more shared memory than cudaFuncSetAttribute allowed, or than a GPU has");
}

cudaError_t cudaFuncSetAttribute(const void*, cudaFuncAttribute name, int value) {
  if (name == cudaFuncAttributeMaxDynamicSharedMemorySize)
    allowed_shared_bytes = std::max(allowed_shared_bytes, value);
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr name, int) {
  if (name != cudaDevAttrL2CacheSize && name != cudaDevAttrMultiProcessorCount)
    emulator::not_emulated("cudaDeviceGetAttribute, but for the cache and the multiprocessors");
  *value = 3;  // So few that a persistent kernel's blocks each take several tiles.
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = 0;
  return cudaSuccess;
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  *stream = reinterpret_cast<cudaStream_t>(&streams[std::exchange(has_stream, true) ? 1 : 0]);
  return cudaSuccess;
}

cudaError_t cudaMalloc(void** memory, size_t bytes) {
  if (posix_memalign(memory, 256, bytes) != 0) return cudaErrorMemoryAllocation;
  std::memset(*memory, 0xff, std::min<size_t>(bytes, 64 << 20));
  return cudaSuccess;
}

cudaError_t cudaFree(void* memory) {
  std::free(memory);
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t bytes, cudaStream_t stream) {
  std::memset(to, value, bytes);
  return check_stream(stream);
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind,
                            cudaStream_t stream) {
  std::memcpy(to, from, bytes);
  return check_stream(stream);
}

cudaError_t cudaEventElapsedTime(float* ms, cudaEvent_t, cudaEvent_t) {
  *ms = 0;
  return cudaSuccess;
}

cudaError_t cudaMallocAsync(void** memory, size_t bytes, cudaStream_t) {
  return cudaMalloc(memory, bytes);
}
cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  return cudaStreamCreate(stream);
}
cudaError_t cudaFreeAsync(void* memory, cudaStream_t) { return cudaFree(memory); }
cudaError_t cudaDeviceGetDefaultMemPool(cudaMemPool_t*, int) { return cudaSuccess; }
cudaError_t cudaMemPoolSetAttribute(cudaMemPool_t, cudaMemPoolAttr, void*) { return cudaSuccess; }
cudaError_t cudaEventCreate(cudaEvent_t*) { return cudaSuccess; }
cudaError_t cudaEventRecord(cudaEvent_t, cudaStream_t) { return cudaSuccess; }
cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }
cudaError_t cudaDeviceSynchronize() { return cudaSuccess; }
cudaError_t cudaGetLastError() { return cudaSuccess; }
const char* cudaGetErrorString(cudaError_t) { return "out of memory"; }

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" const char* __asan_default_options() { return "detect_leaks=0:print_legend=0"; }
