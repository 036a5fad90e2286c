// Tensor cores from SM80 on. Asynchronous copies keep several tiles of a and b on their way into
// swizzled shared memory, and ldmatrix loads the next fragments while mma works on these.

#include <cute/tensor.hpp>

#include "task.h"

// It has a name, since nvcc takes an unnamed one for that within cute.
namespace tiled {

using namespace cute;

constexpr int kTileM = 128;  // tune: 32 64 128
constexpr int kTileN = 128;  // tune: 64 128 256
constexpr int kStages = 3;   // tune: 2 3 4
constexpr int kWarpsN = 2;   // tune: 2 4
constexpr int kBand = 8;     // tune: 1 4 8 16

constexpr int kTileK = 64, kThreads = 64 * kWarpsN;

static_assert(sizeof(T) == 2, "this kernel is for f16 and bf16");
using Instruction = conditional_t<is_same_v<T, half_t>, SM80_16x8x16_F32F16F16F32_TN,
                                  SM80_16x8x16_F32BF16BF16F32_TN>;
using Mma = TiledMMA<MMA_Atom<Instruction>, Layout<Shape<_2, Int<kWarpsN>, _1>>,
                     Tile<_32, Int<16 * kWarpsN>, _16>>;

// How a [rows, k] operand moves, by the dimension along which it is contiguous.
template <int kRows, bool kIsAlongK>
struct Operand {
  template <class AlongK, class AlongRows>
  using Either = conditional_t<kIsAlongK, AlongK, AlongRows>;
  using Lines = Int<kThreads / 8>;
  using Atom = Either<Layout<Shape<_8, _64>, Stride<_64, _1>>, Layout<Shape<_64, _8>>>;
  using Shared = decltype(tile_to_shape(composition(Swizzle<3, 3, 3>(), Atom()),
                                        Shape<Int<kRows>, Int<kTileK>, Int<kStages>>()));
  using Fetch = decltype(make_tiled_copy(
      Copy_Atom<SM80_CP_ASYNC_CACHEGLOBAL_ZFILL<uint128_t>, T>(),
      Either<Layout<Shape<Lines, _8>, Stride<_8, _1>>, Layout<Shape<_8, Lines>>>(),
      Either<Layout<Shape<_1, _8>>, Layout<Shape<_8, _1>>>()));
  using Load = Copy_Atom<Either<SM75_U32x4_LDSM_N, SM75_U16x8_LDSM_T>, T>;

  // Begins to copy a tile. What lies outside the matrix becomes zeros.
  template <class Stage>
  __device__ static void fetch(const T* matrix, int rows, int k, int row_tile, int k_tile,
                               Stage to) {
    const auto stride =
        conditional_return<kIsAlongK>(make_stride(k, _1()), make_stride(_1(), rows));
    const Tensor whole = make_tensor(make_gmem_ptr(matrix), make_shape(rows, k), stride);
    const Shape<Int<kRows>, Int<kTileK>> tile;
    const auto own = Fetch().get_slice(threadIdx.x);
    const Tensor from = own.partition_S(local_tile(whole, tile, make_coord(row_tile, k_tile)));
    const Tensor where = own.partition_S(make_identity_tensor(tile));
    Tensor into = own.partition_D(to);
    CUTE_UNROLL
    for (int j = 0; j < size<2>(from); ++j) {
      CUTE_UNROLL
      for (int i = 0; i < size<1>(from); ++i) {
        const bool is_inside = get<0>(where(0, i, j)) < rows - row_tile * kRows &&
                               get<1>(where(0, i, j)) < k - k_tile * kTileK;
        copy(Fetch().with(is_inside), from(_, i, j), into(_, i, j));
      }
    }
  }
};

using A = Operand<kTileM, true>;
using B = Operand<kTileN, kBIsTransposed>;

struct alignas(4) Pair {
  T first, second;
};

__global__ __launch_bounds__(kThreads) void multiply(int m, int n, int k, const T* a, const T* b,
                                                     T* c) {
  // Blocks that run together cover a band of rows, so that they share tiles in the cache.
  const int tiles_m = ceil_div(m, Int<kTileM>()), per_band = kBand * ceil_div(n, Int<kTileN>());
  const int band = blockIdx.x / per_band * kBand, within = blockIdx.x % per_band;
  const int height = tiles_m - band < kBand ? tiles_m - band : kBand;
  const int tile_m = band + within % height, tile_n = within / height;
  a += size_t{blockIdx.y} * m * k, b += size_t{blockIdx.y} * n * k, c += size_t{blockIdx.y} * m * n;

  extern __shared__ __align__(128) char memory[];
  T* const stages = reinterpret_cast<T*>(memory);
  Tensor shared_a = make_tensor(make_smem_ptr(stages), A::Shared());
  Tensor shared_b = make_tensor(make_smem_ptr(stages + cosize_v<A::Shared>), B::Shared());
  const int steps = ceil_div(k, Int<kTileK>());
  const auto fetch = [&](int step) {
    if (step < steps) {
      A::fetch(a, m, k, tile_m, step, shared_a(_, _, step % kStages));
      B::fetch(b, n, k, tile_n, step, shared_b(_, _, step % kStages));
    }
    cp_async_fence();
  };

  const Mma mma;
  const auto own = mma.get_slice(threadIdx.x);
  Tensor part_a = own.partition_fragment_A(shared_a(_, _, 0));
  Tensor part_b = own.partition_fragment_B(shared_b(_, _, 0));
  Tensor sums = partition_fragment_C(mma, Shape<Int<kTileM>, Int<kTileN>>());
  clear(sums);
  const auto load_a = make_tiled_copy_A(A::Load(), mma).get_slice(threadIdx.x);
  const auto load_b = make_tiled_copy_B(B::Load(), mma).get_slice(threadIdx.x);
  const auto load = [&](int step, int slice) {
    copy(A::Load(), load_a.partition_S(shared_a)(_, _, slice, step % kStages),
         load_a.retile_D(part_a)(_, _, slice));
    copy(B::Load(), load_b.partition_S(shared_b)(_, _, slice, step % kStages),
         load_b.retile_D(part_b)(_, _, slice));
  };

  for (int step = 0; step < kStages - 1; ++step) fetch(step);
  cp_async_wait<kStages - 2>();
  __syncthreads();
  load(0, 0);
  constexpr int kSlices = kTileK / 16;
  for (int step = 0; step < steps; ++step) {
    fetch(step + kStages - 1);
    CUTE_UNROLL
    for (int slice = 0; slice < kSlices; ++slice) {
      if (slice == kSlices - 1) {
        cp_async_wait<kStages - 2>();
        __syncthreads();  // The next stage is there, and all have read this one.
      }
      load(slice == kSlices - 1 ? step + 1 : step, (slice + 1) % kSlices);
      gemm(mma, part_a(_, _, slice), part_b(_, _, slice), sums);
    }
  }

  const Tensor where = own.partition_C(make_identity_tensor(Shape<Int<kTileM>, Int<kTileN>>()));
  CUTE_UNROLL
  for (int i = 0; i < size(sums); i += 2) {
    const int row = tile_m * kTileM + get<0>(where(i)), column = tile_n * kTileN + get<1>(where(i));
    if (row < m && column < n)
      *reinterpret_cast<Pair*>(c + row * n + column) = {T(sums(i)), T(sums(i + 1))};
  }
}

}  // namespace tiled

void kernel(int batch, int m, int n, int k, const T* a, const T* b, T* c, cudaStream_t stream) {
  using namespace tiled;
  constexpr int kBytes = sizeof(T) * (cosize_v<A::Shared> + cosize_v<B::Shared>);
  cudaFuncSetAttribute(multiply, cudaFuncAttributeMaxDynamicSharedMemorySize, kBytes);
  const dim3 grid(ceil_div(m, Int<kTileM>()) * ceil_div(n, Int<kTileN>()), batch);
  multiply<<<grid, kThreads, kBytes, stream>>>(m, n, k, a, b, c);
}
