// A GPU, with cuBLASLt's products. Its link is to the next GPU, or else to the host.
#include <cublasLt.h>
#include <cuda_runtime_api.h>

#include <map>
#include <utility>

#include "base/error.h"
#include "probe/cuda_kernels.h"
#include "probe/device.h"

namespace tokenyard::probe {
namespace {

constexpr int kGpuWidth = 4096;
constexpr size_t kMatrixBytes = size_t{256} << 20;  // The largest of any shape and type.
constexpr size_t kGpuPoolBytes = 4 * kMatrixBytes;
constexpr size_t kWorkspaceBytes = size_t{32} << 20;

constexpr const char* kGpuHint = "check nvidia-smi for a free GPU with 2 GiB; or give --device cpu";

void check(cudaError_t status) {
  if (status != cudaSuccess)
    throw Error(std::string("CUDA: ") + cudaGetErrorString(status), kGpuHint);
}

void check(cublasStatus_t status) {
  if (status != CUBLAS_STATUS_SUCCESS)
    throw Error(std::string("cuBLAS: ") + cublasLtGetStatusString(status), kGpuHint);
}

template <class T, class Release>
std::shared_ptr<T> owned(T* handle, Release release) {
  return {handle, release};
}

std::shared_ptr<char> allocate(size_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes));
  return owned(static_cast<char*>(memory), cudaFree);
}

auto layout(cudaDataType type, int rows, int columns) {
  cublasLtMatrixLayout_t made = nullptr;
  check(cublasLtMatrixLayoutCreate(&made, type, rows, columns, rows));
  return owned(made, cublasLtMatrixLayoutDestroy);
}

struct ProductType {
  cudaDataType factors, result;
  cublasComputeType_t compute;
  int bytes;
  int since;  // The first compute capability that has it, as 75 for 7.5.
};

const std::map<std::string, ProductType>& product_types() {
  static const std::map<std::string, ProductType> types = {
      {"fp32", {CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F, 4, 0}},
      {"tf32", {CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32, 4, 80}},
      {"fp16", {CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_32F, 2, 0}},
      {"bf16", {CUDA_R_16BF, CUDA_R_16BF, CUBLAS_COMPUTE_32F, 2, 80}},
      {"int8", {CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I, 1, 75}},
      {"fp8", {CUDA_R_8F_E4M3, CUDA_R_16BF, CUBLAS_COMPUTE_32F, 1, 89}}};
  return types;
}

std::string family_of(int capability) {
  if (capability >= 100) return "blackwell";
  if (capability >= 90) return "hopper";
  if (capability == 89) return "ada";
  return capability >= 80 ? "ampere" : capability == 75 ? "turing" : "";
}

// Enqueues `once` so many times, and waits.
Trial enqueued(double amount, const std::function<void()>& once) {
  const auto run = [once](int times) {
    for (int time = 0; time < times; ++time) once();
    check(cudaGetLastError());
    check(cudaDeviceSynchronize());
  };
  return {run, amount};
}

class Gpu final : public Device {
 public:
  explicit Gpu(int index) {
    check(cudaGetDeviceCount(&count_));
    check(cudaGetDeviceProperties(&properties_, index));
    far_ = allocate_far(index);
    check(cudaSetDevice(index));
    pool_ = allocate(kGpuPoolBytes);
    inputs_ = allocate(kMatrixBytes);
    outputs_ = allocate(kMatrixBytes);
    workspace_ = allocate(kWorkspaceBytes);
    launch_fill(pool_.get(), kGpuPoolBytes);
    launch_fill(inputs_.get(), kMatrixBytes);
    cublasLtHandle_t handle = nullptr;
    check(cublasLtCreate(&handle));
    cublas_ = owned(handle, cublasLtDestroy);
  }

  Facts facts() const override {
    const int capability = 10 * properties_.major + properties_.minor;
    Facts facts{properties_.name, family_of(capability),
                static_cast<double>(properties_.totalGlobalMem), count_, kGpuWidth};
    for (const auto& [name, type] : product_types()) {
      if (capability >= type.since) facts.types.push_back(name);
    }
    return facts;
  }

  // Transposed weights times plain rows: the one layout that every type has.
  Trial product(const std::string& name, Shape shape) override {
    const ProductType type = product_types().at(name);
    const bool whole = type.result == CUDA_R_32I;
    cublasLtMatmulDesc_t made = nullptr;
    check(cublasLtMatmulDescCreate(&made, type.compute, whole ? CUDA_R_32I : CUDA_R_32F));
    const auto operation = owned(made, cublasLtMatmulDescDestroy);
    const int32_t transposed = CUBLAS_OP_T;
    check(cublasLtMatmulDescSetAttribute(made, CUBLASLT_MATMUL_DESC_TRANSA, &transposed,
                                         sizeof transposed));
    const auto a = layout(type.factors, shape.inputs, shape.outputs);
    const auto b = layout(type.factors, shape.inputs, shape.rows);
    const auto c = layout(type.result, shape.outputs, shape.rows);

    cublasLtMatmulPreference_t wishes = nullptr;
    check(cublasLtMatmulPreferenceCreate(&wishes));
    const auto preference = owned(wishes, cublasLtMatmulPreferenceDestroy);
    const uint64_t room = kWorkspaceBytes;
    check(cublasLtMatmulPreferenceSetAttribute(wishes, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                               &room, sizeof room));
    cublasLtMatmulHeuristicResult_t best{};
    int found = 0;
    const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
        cublas_.get(), made, a.get(), b.get(), c.get(), c.get(), wishes, 1, &best, &found);
    if (status != CUBLAS_STATUS_SUCCESS || found == 0) return {};

    const size_t bytes = size_t{1} * shape.inputs * shape.outputs * type.bytes;
    return enqueued(2.0 * shape.rows * shape.inputs * shape.outputs, [=, this] {
      const float one = 1;
      const int32_t whole_one = 1, zero = 0;
      check(cublasLtMatmul(
          cublas_.get(), operation.get(), whole ? static_cast<const void*>(&whole_one) : &one,
          cold(bytes), a.get(), inputs_.get(), b.get(), &zero, outputs_.get(), c.get(),
          outputs_.get(), c.get(), &best.algo, workspace_.get(), kWorkspaceBytes, nullptr));
    });
  }

  Trial memory() override {
    return enqueued(2.0 * kMatrixBytes, [this] { copy(outputs_.get(), kMatrixBytes); });
  }
  Trial launch() override { return enqueued(1, launch_nothing); }
  Trial link() override {
    return enqueued(kMatrixBytes, [this] { copy(far_.get(), kMatrixBytes); });
  }
  Trial link_hop() override {
    return enqueued(1, [this] { copy(far_.get(), 256); });
  }

 private:
  std::shared_ptr<char> allocate_far(int index) const {
    if (count_ == 1) {
      void* memory = nullptr;
      check(cudaMallocHost(&memory, kMatrixBytes));
      return owned(static_cast<char*>(memory), cudaFreeHost);
    }
    const int peer = (index + 1) % count_;
    int reaches = 0;
    check(cudaDeviceCanAccessPeer(&reaches, index, peer));
    check(cudaSetDevice(index));
    if (reaches != 0) check(cudaDeviceEnablePeerAccess(peer, 0));
    check(cudaSetDevice(peer));
    return allocate(kMatrixBytes);
  }

  void copy(char* to, size_t bytes) {
    check(cudaMemcpyAsync(to, cold(bytes), bytes, cudaMemcpyDefault, nullptr));
  }

  // The bytes of the pool that were used longest ago.
  const char* cold(size_t bytes) {
    if (next_ + bytes > kGpuPoolBytes) next_ = 0;
    return pool_.get() + std::exchange(next_, next_ + bytes);
  }

  int count_ = 0;
  cudaDeviceProp properties_{};
  std::shared_ptr<char> far_, pool_, inputs_, outputs_, workspace_;
  std::shared_ptr<cublasLtContext> cublas_;
  size_t next_ = 0;
};

}  // namespace

std::unique_ptr<Device> open_device(int number) { return std::make_unique<Gpu>(number); }

}  // namespace tokenyard::probe
