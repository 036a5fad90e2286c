#include "ep/nccl/memory.h"

#include "ep/failure.h"

namespace tokenyard::ep {

void check_cuda(cudaError_t status, const char* call) {
  if (status == cudaSuccess) return;
  throw Failure(TY_EP_UNAVAILABLE, words(call, " failed: ", cudaGetErrorString(status)),
                status == cudaErrorMemoryAllocation
                    ? "lower the capacities"
                    : "a CUDA group needs an NVIDIA GPU, its driver, and arrays in its memory");
}

DeviceMemory::DeviceMemory() {
  check_cuda(cudaGetDevice(&device_), "cudaGetDevice");
  check_cuda(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "cudaStreamCreate");
  void* report = nullptr;
  check_cuda(cudaHostAlloc(&report, sizeof(Report), cudaHostAllocMapped), "cudaHostAlloc");
  report_ = new (report) Report{};
}

DeviceMemory::~DeviceMemory() {
  for (void* piece : pieces_) cudaFree(piece);
  cudaFreeHost(report_);
  cudaStreamDestroy(stream_);
}

std::byte* DeviceMemory::allocate(size_t bytes) {
  void*& piece = pieces_.emplace_back();
  check_cuda(cudaMalloc(&piece, bytes), "cudaMalloc");
  return static_cast<std::byte*>(piece);
}

std::byte* DeviceMemory::zeros(size_t bytes) {
  std::byte* place = allocate(bytes);
  clear(place, bytes);
  return place;
}

std::byte* DeviceMemory::copy_of(std::span<const std::byte> bytes) {
  std::byte* place = allocate(bytes.size());
  transfer(place, bytes.data(), bytes.size());
  return place;
}

void DeviceMemory::reach(const DeviceMemory& other) const {
  if (other.device_ == device_) return;
  const cudaError_t status = cudaDeviceEnablePeerAccess(other.device_, 0);
  if (status != cudaErrorPeerAccessAlreadyEnabled) check_cuda(status, "cudaDeviceEnablePeerAccess");
}

void DeviceMemory::clear(void* place, size_t bytes) {
  check_cuda(cudaMemsetAsync(place, 0, bytes, stream_), "cudaMemset");
  check_cuda(cudaStreamSynchronize(stream_), "cudaMemset");
}

void DeviceMemory::transfer(void* to, const void* from, size_t bytes) {
  check_cuda(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_), "cudaMemcpy");
  check_cuda(cudaStreamSynchronize(stream_), "cudaMemcpy");
}

}  // namespace tokenyard::ep
