// Four launches: list each expert's choices; gather their tokens through the first matrix and the
// gate; take those through the second; and sum each token's. The products use tensor cores.

#include <cute/tensor.hpp>

#include "task.h"

// It has a name, since nvcc takes an unnamed one for that within cute.
namespace tiled {

using namespace cute;

constexpr int kTileM = 128;  // tune: 32 64 128
constexpr int kTileN = 128;  // tune: 64 128
constexpr int kStages = 3;   // tune: 2 3 4

constexpr int kTileK = 64, kThreads = 128;

static_assert(sizeof(T) == 2, "this kernel is for f16 and bf16");
using Instruction = conditional_t<is_same_v<T, half_t>, SM80_16x8x16_F32F16F16F32_TN,
                                  SM80_16x8x16_F32BF16BF16F32_TN>;
using Mma = TiledMMA<MMA_Atom<Instruction>, Layout<Shape<_2, _2, _1>>, Tile<_32, _32, _16>>;
using Load = Copy_Atom<SM75_U32x4_LDSM_N, T>;
template <int kRows>
using Shared = decltype(tile_to_shape(
    composition(Swizzle<3, 3, 3>(), Layout<Shape<_8, _64>, Stride<_64, _1>>()),
    Shape<Int<kRows>, Int<kTileK>, Int<kStages>>()));
constexpr int kSharedBytes = sizeof(T) * (kTileM + kTileN) * kTileK * kStages;

struct Lists {
  int* counts;   // [experts]
  int* choices;  // [experts][room]
  int room;
};

__global__ void list_choices(Lists lists, int experts, const int* choices) {
  const int choice = blockIdx.x * blockDim.x + threadIdx.x;
  const int expert = choice < lists.room ? choices[choice] : -1;
  if (expert >= 0 && expert < experts)
    lists.choices[expert * lists.room + atomicAdd(lists.counts + expert, 1)] = choice;
}

// The rows that a thread copies 16 bytes of in each step.
template <int kRows>
struct Gather {
  static constexpr int kApart = kThreads / 8;

  template <class RowAt>
  __device__ explicit Gather(RowAt row_at) {
    CUTE_UNROLL
    for (int i = 0; i < kRows / kApart; ++i) rows[i] = row_at(threadIdx.x / 8 + i * kApart);
  }

  template <class Stage>
  __device__ void fetch(int first, int k, Stage stage) const {
    const int column = threadIdx.x % 8 * 8;
    const bool is_inside = first + column < k;
    CUTE_UNROLL
    for (int i = 0; i < kRows / kApart; ++i) {
      SM80_CP_ASYNC_CACHEGLOBAL_ZFILL<uint128_t>::copy(
          *reinterpret_cast<const uint128_t*>(rows[i] + (is_inside ? first + column : 0)),
          reinterpret_cast<uint128_t&>(stage(threadIdx.x / 8 + i * kApart, column)), is_inside);
    }
  }

  const T* rows[kRows / kApart];
};

// With kIsUp, the columns of a tile are gates and values in turn, so a thread has both of a pair.
template <bool kIsUp>
__global__ __launch_bounds__(kThreads) void multiply(Lists lists, int top_k, int n, int k,
                                                     const T* x, const T* const* weights, T* y) {
  const int count = lists.counts[blockIdx.z], first_row = blockIdx.y * kTileM;
  if (first_row >= count) return;
  const int* const own_choices = lists.choices + blockIdx.z * lists.room;
  const int first_column = blockIdx.x * (kIsUp ? kTileN / 2 : kTileN);
  const Gather<kTileM> a([&](int row) {
    const int choice = own_choices[first_row + row < count ? first_row + row : first_row];
    return x + size_t(kIsUp ? choice / top_k : choice) * k;
  });
  const Gather<kTileN> b([&](int row) {
    const int column = first_column + (kIsUp ? row / 2 : row);
    return weights[blockIdx.z] + size_t((column < n ? column : 0) + (kIsUp ? row % 2 * n : 0)) * k;
  });

  extern __shared__ __align__(128) char memory[];
  T* const stages = reinterpret_cast<T*>(memory);
  Tensor shared_a = make_tensor(make_smem_ptr(stages), Shared<kTileM>());
  Tensor shared_b = make_tensor(make_smem_ptr(stages + cosize_v<Shared<kTileM>>), Shared<kTileN>());
  const int steps = ceil_div(k, Int<kTileK>());
  const auto fetch = [&](int step) {
    if (step < steps) {
      a.fetch(step * kTileK, k, shared_a(_, _, step % kStages));
      b.fetch(step * kTileK, k, shared_b(_, _, step % kStages));
    }
    cp_async_fence();
  };

  const Mma mma;
  const auto own = mma.get_slice(threadIdx.x);
  Tensor part_a = own.partition_fragment_A(shared_a(_, _, 0));
  Tensor part_b = own.partition_fragment_B(shared_b(_, _, 0));
  Tensor sums = partition_fragment_C(mma, Shape<Int<kTileM>, Int<kTileN>>());
  clear(sums);
  const auto load_a = make_tiled_copy_A(Load(), mma).get_slice(threadIdx.x);
  const auto load_b = make_tiled_copy_B(Load(), mma).get_slice(threadIdx.x);
  for (int step = 0; step < kStages - 1; ++step) fetch(step);
  for (int step = 0; step < steps; ++step) {
    cp_async_wait<kStages - 2>();
    __syncthreads();  // This stage is there, and all have read the one before.
    fetch(step + kStages - 1);
    copy(Load(), load_a.partition_S(shared_a)(_, _, _, step % kStages), load_a.retile_D(part_a));
    copy(Load(), load_b.partition_S(shared_b)(_, _, _, step % kStages), load_b.retile_D(part_b));
    gemm(mma, part_a, part_b, sums);
  }

  const Tensor where = own.partition_C(make_identity_tensor(Shape<Int<kTileM>, Int<kTileN>>()));
  CUTE_UNROLL
  for (int i = 0; i < size(sums); i += 2) {
    const int row = first_row + get<0>(where(i));
    const int column = first_column + get<1>(where(i)) / (kIsUp ? 2 : 1);
    if (row >= count || column >= n) continue;
    T* const to = y + size_t(own_choices[row]) * n + column;
    to[0] = T(kIsUp ? sums(i) / (1 + __expf(-sums(i))) * sums(i + 1) : sums(i));
    if (!kIsUp) to[1] = T(sums(i + 1));
  }
}

__global__ void combine(int top_k, int experts, int hidden, const int* choices, const float* scales,
                        const T* parts, T* y) {
  for (int column = threadIdx.x; column < hidden; column += blockDim.x) {
    float sum = 0;
    for (size_t choice = blockIdx.x * top_k; choice < (blockIdx.x + 1) * top_k; ++choice) {
      if (choices[choice] >= 0 && choices[choice] < experts)
        sum += scales[choice] * float(parts[choice * hidden + column]);
    }
    y[blockIdx.x * hidden + column] = T(sum);
  }
}

}  // namespace tiled

void kernel(int tokens, int top_k, int experts, int hidden, int inner, const T* x,
            const int* choices, const float* scales, const T* const* up, const T* const* down, T* y,
            cudaStream_t stream) {
  using namespace tiled;
  const int room = tokens * top_k;
  int* numbers = nullptr;
  T* between = nullptr;
  cudaMallocAsync(&numbers, sizeof(int) * experts * (room + 1), stream);
  cudaMallocAsync(&between, sizeof(T) * room * (inner + hidden), stream);
  cudaMemsetAsync(numbers, 0, sizeof(int) * experts, stream);
  const Lists lists{numbers, numbers + experts, room};
  T* const parts = between + size_t(room) * inner;
  for (const auto entry : {multiply<true>, multiply<false>})
    cudaFuncSetAttribute(entry, cudaFuncAttributeMaxDynamicSharedMemorySize, kSharedBytes);

  const dim3 up_grid(ceil_div(2 * inner, kTileN), ceil_div(room, Int<kTileM>()), experts);
  const dim3 down_grid(ceil_div(hidden, Int<kTileN>()), up_grid.y, experts);
  list_choices<<<ceil_div(room, kThreads), kThreads, 0, stream>>>(lists, experts, choices);
  multiply<true>
      <<<up_grid, kThreads, kSharedBytes, stream>>>(lists, top_k, inner, hidden, x, up, between);
  multiply<false><<<down_grid, kThreads, kSharedBytes, stream>>>(lists, top_k, hidden, inner,
                                                                 between, down, parts);
  combine<<<tokens, kThreads, 0, stream>>>(top_k, experts, hidden, choices, scales, parts, y);
  cudaFreeAsync(between, stream);
  cudaFreeAsync(numbers, stream);
}
