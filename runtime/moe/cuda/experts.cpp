// Two calls of cuBLAS's grouped product, which takes its sizes from the host.
#include <cublas_v2.h>

#include "ep/protocol/numbers.h"
#include "moe/cuda/back_end.h"
#include "moe/cuda/rows.h"
#include "moe/groups.h"

namespace tokenyard::moe {
namespace {

using ep::check_cuda;

constexpr size_t kCublasAlignment = 16;

void check_cublas(cublasStatus_t status, const char* call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw ep::Failure(TY_EP_UNAVAILABLE, ep::words(call, " failed: ", cublasGetStatusString(status)),
                    "experts on a GPU need CUDA 12.5 or later, and free memory");
}

// Device memory that is only ever grown, in the order of a stream.
class Arena {
 public:
  Arena() = default;
  ~Arena() { cudaFree(data_); }
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;

  std::byte* reserve(size_t bytes, cudaStream_t stream) {
    if (bytes > bytes_) {
      bytes_ = 0;
      if (data_ != nullptr)
        check_cuda(cudaFreeAsync(std::exchange(data_, nullptr), stream), "cudaFree");
      check_cuda(cudaMallocAsync(&data_, bytes, stream), "cudaMalloc");
      bytes_ = bytes;
    }
    return static_cast<std::byte*>(data_);
  }

  // A copy from pageable memory has read it by the time that it returns.
  template <class T>
  const T* upload(const std::vector<T>& values, cudaStream_t stream) {
    const size_t bytes = values.size() * sizeof(T);
    if (bytes == 0) return nullptr;
    void* to = reserve(bytes, stream);
    check_cuda(cudaMemcpyAsync(to, values.data(), bytes, cudaMemcpyDefault, stream), "cudaMemcpy");
    return static_cast<const T*>(to);
  }

 private:
  void* data_ = nullptr;
  size_t bytes_ = 0;
};

class CudaExperts : public Experts {
 public:
  CudaExperts() { check_cublas(cublasCreate(&cublas_), "cublasCreate"); }
  ~CudaExperts() override { cublasDestroy(cublas_); }
  CudaExperts(const CudaExperts&) = delete;
  CudaExperts& operator=(const CudaExperts&) = delete;

  void run(const Form& form, std::span<const Weights> weights, const Batch& batch,
           const Launch& launch) override {
    check_call(form, weights, batch);
    // The last call's kernels may still be using the arenas.
    if (launch.stream != stream_) check_cuda(cudaDeviceSynchronize(), "cudaDeviceSynchronize");
    stream_ = static_cast<cudaStream_t>(launch.stream);
    check_cublas(cublasSetStream(cublas_, stream_), "cublasSetStream");
    for (int first = 0; first < batch.tokens; first += kMostTokens) {
      const RowsCall call = lay_out(form, weights, part_of(form, batch, first));
      if (call.rows > 0) {
        gather_rows(call, stream_);
        multiply(form, weights, &Weights::up, call.outer, form.hidden, call.projected,
                 form.up_outputs());
        gate_rows(call, stream_);
        multiply(form, weights, &Weights::down, call.inner, form.inner, call.outer, form.hidden);
      }
      sum_rows(call, stream_);
    }
  }

 private:
  RowsCall lay_out(const Form& form, std::span<const Weights> weights, const Batch& batch) {
    groups_.sort(batch, static_cast<int>(weights.size()), INT32_MAX);
    std::vector<RowSource> sources;
    std::vector<int> row_of_choice(static_cast<size_t>(batch.tokens) * batch.top_k, -1);
    for (int row = 0; row < groups_.rows(); ++row) {
      const int choice = groups_.choice_of_row[row];
      const Weights& expert = weights[batch.choices[choice]];
      sources.push_back({expert.up_bias, expert.down_bias, choice / batch.top_k});
      row_of_choice[choice] = row;
    }
    const auto rows_of = [&](Arena& arena, int columns) {
      const size_t value = ep::bytes_of(form.type),
                   line = ep::round_up(columns * value, kCublasAlignment);
      return DeviceRows{arena.reserve(line * groups_.rows(), stream_),
                        static_cast<int>(line / value)};
    };
    return {.form = form,
            .batch = batch,
            .rows = groups_.rows(),
            .sources = sources_.upload(sources, stream_),
            .row_of_choice = rows_.upload(row_of_choice, stream_),
            .outer = rows_of(outer_, form.hidden),
            .projected = rows_of(projected_, form.up_outputs()),
            .inner = rows_of(inner_, form.inner)};
  }

  // To cuBLAS our rows are columns, so it computes outputs = weights * inputs.
  void multiply(const Form& form, std::span<const Weights> weights,
                const std::byte* Weights::*matrix, DeviceRows from, int inputs, DeviceRows to,
                int outputs) {
    const size_t groups = groups_.all.size(), value = ep::bytes_of(form.type);
    std::vector<const void*> pointers(3 * groups);
    std::vector<int> rows(groups);
    for (size_t i = 0; i < groups; ++i) {
      const Groups::Group& group = groups_.all[i];
      rows[i] = group.rows;
      pointers[i] = weights[group.expert].*matrix;
      pointers[groups + i] = from.data + value * from.stride * group.first_row;
      pointers[2 * groups + i] = to.data + value * to.stride * group.first_row;
      const size_t unit = inputs * value % kCublasAlignment == 0 ? kCublasAlignment
                          : inputs * value % 4 == 0              ? 4
                                                                 : value;
      if (reinterpret_cast<uintptr_t>(pointers[i]) % unit == 0) continue;
      throw ep::invalid(
          ep::words("a matrix of expert ", group.expert, " is not aligned to ", unit, " bytes"),
          "cuBLAS needs that; give a copy of it");
    }
    const void* const* arrays = pointers_.upload(pointers, stream_);
    const auto each = [&](auto same) { return std::vector(groups, same); };
    const cudaDataType_t type = form.type == TY_EP_BF16 ? CUDA_R_16BF : CUDA_R_32F;
    check_cublas(
        cublasGemmGroupedBatchedEx(
            cublas_, each(form.is_transposed ? CUBLAS_OP_N : CUBLAS_OP_T).data(),
            each(CUBLAS_OP_N).data(), each(outputs).data(), rows.data(), each(inputs).data(),
            each(1.0F).data(), arrays, type, each(form.is_transposed ? outputs : inputs).data(),
            arrays + groups, type, each(from.stride).data(), each(0.0F).data(),
            const_cast<void* const*>(arrays + 2 * groups), type, each(to.stride).data(),
            static_cast<int>(groups), each(1).data(), CUBLAS_COMPUTE_32F),
        "cublasGemmGroupedBatchedEx");
  }

  cublasHandle_t cublas_ = nullptr;
  cudaStream_t stream_ = nullptr;
  Groups groups_;
  Arena sources_, rows_, pointers_, outer_, projected_, inner_;
};

}  // namespace

std::unique_ptr<Experts> cuda_experts() { return std::make_unique<CudaExperts>(); }

}  // namespace tokenyard::moe

const tokenyard::moe::CudaBackEnd* ty_moe_plugin_cuda() {
  static constexpr tokenyard::moe::CudaBackEnd kBackEnd{tokenyard::moe::cuda_experts,
                                                        tokenyard::moe::cuda_transport};
  return &kBackEnd;
}
