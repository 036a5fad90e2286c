#pragma once

#include <cuda_runtime.h>

#include <span>
#include <vector>

#include "ep/nccl/call.h"

namespace tokenyard::ep {

void check_cuda(cudaError_t status, const char* call);

// All that a rank has on its GPU, and a stream for setting it up. Nothing is freed before the end:
// cudaFree waits for all kernels, and one of a rank on the same GPU may be waiting for us.
class DeviceMemory {
 public:
  DeviceMemory();
  ~DeviceMemory();
  DeviceMemory(const DeviceMemory&) = delete;
  DeviceMemory& operator=(const DeviceMemory&) = delete;

  int device() const { return device_; }
  cudaStream_t stream() const { return stream_; }
  Report* report() const { return report_; }

  std::byte* allocate(size_t bytes);
  std::byte* zeros(size_t bytes);
  std::byte* copy_of(std::span<const std::byte> bytes);

  // Lets our kernels use that of another rank of this process.
  void reach(const DeviceMemory& other) const;

  // These wait.
  void clear(void* place, size_t bytes);
  void transfer(void* to, const void* from, size_t bytes);

 private:
  int device_ = 0;
  cudaStream_t stream_ = nullptr;
  Report* report_ = nullptr;
  std::vector<void*> pieces_;
};

}  // namespace tokenyard::ep
