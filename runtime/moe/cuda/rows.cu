#include "ep/nccl/memory.h"
#include "ep/protocol/numbers.h"
#include "moe/cuda/rows.h"

namespace tokenyard::moe {
namespace {

constexpr int kRowThreads = 256;

template <class Format>
TY_EP_TEAM typename Format::Stored* row_in(DeviceRows rows, size_t row) {
  return reinterpret_cast<typename Format::Stored*>(rows.data) + row * rows.stride;
}

template <class Format>
TY_EP_TEAM float with_bias(DeviceRows rows, size_t row, const std::byte* bias, int column) {
  const float value = Format::widen(row_in<Format>(rows, row)[column]);
  return bias == nullptr ? value : value + ep::value_at<Format>(bias, column);
}

template <class Format>
__global__ void gather_kernel(const RowsCall call) {
  const int hidden = call.form.hidden;
  const auto* from = reinterpret_cast<const typename Format::Stored*>(call.batch.input) +
                     static_cast<size_t>(call.sources[blockIdx.x].token) * hidden;
  auto* to = row_in<Format>(call.outer, blockIdx.x);
  for (int column = threadIdx.x; column < hidden; column += kRowThreads) to[column] = from[column];
}

template <class Format>
__global__ void gate_kernel(const RowsCall call) {
  const Form& form = call.form;
  const std::byte* bias = call.sources[blockIdx.x].up_bias;
  const bool is_interleaved = form.gating == Gating::kInterleaved;
  for (int column = threadIdx.x; column < form.inner; column += kRowThreads) {
    const int gate_at = is_interleaved ? 2 * column : column;
    const int up_at = gate_at + (is_interleaved ? 1 : form.inner);
    const float value = with_bias<Format>(call.projected, blockIdx.x, bias, gate_at);
    row_in<Format>(call.inner, blockIdx.x)[column] =
        Format::narrow(form.gating == Gating::kNone
                           ? activate(form.gate, value)
                           : activate(form.gate, value,
                                      with_bias<Format>(call.projected, blockIdx.x, bias, up_at)));
  }
}

template <class Format>
__global__ void sum_kernel(const RowsCall call) {
  const int hidden = call.form.hidden, first = static_cast<int>(blockIdx.x) * call.batch.top_k;
  auto* to = row_in<Format>({call.batch.output, hidden}, blockIdx.x);
  for (int column = threadIdx.x; column < hidden; column += kRowThreads) {
    float sum = 0;
    for (int choice = first; choice < first + call.batch.top_k; ++choice) {
      const int row = call.row_of_choice[choice];
      if (row < 0) continue;
      sum += call.batch.scales[choice] *
             with_bias<Format>(call.outer, row, call.sources[row].down_bias, column);
    }
    to[column] = Format::narrow(sum);
  }
}

using Kernel = void (*)(RowsCall);

void launch(Kernel for_f32, Kernel for_bf16, int blocks, const RowsCall& call,
            cudaStream_t stream) {
  cudaLaunchConfig_t config{};
  config.gridDim = dim3(blocks);
  config.blockDim = dim3(kRowThreads);
  config.stream = stream;
  const Kernel kernel = call.form.type == TY_EP_BF16 ? for_bf16 : for_f32;
  ep::check_cuda(cudaLaunchKernelEx(&config, kernel, call), "cudaLaunchKernelEx");
}

}  // namespace

void gather_rows(const RowsCall& call, cudaStream_t stream) {
  launch(gather_kernel<ep::F32>, gather_kernel<ep::Bf16>, call.rows, call, stream);
}

void gate_rows(const RowsCall& call, cudaStream_t stream) {
  launch(gate_kernel<ep::F32>, gate_kernel<ep::Bf16>, call.rows, call, stream);
}

void sum_rows(const RowsCall& call, cudaStream_t stream) {
  launch(sum_kernel<ep::F32>, sum_kernel<ep::Bf16>, call.batch.tokens, call, stream);
}

}  // namespace tokenyard::moe
