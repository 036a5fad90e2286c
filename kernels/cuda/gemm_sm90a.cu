// Hopper. In each persistent block one thread has the copy engine (TMA) fill a ring of stages, and
// warpgroups multiply straight from them with WGMMA. Two barriers guard a stage: full and empty.

#include <cute/tensor.hpp>
// They need it first.
#include <cutlass/arch/barrier.h>
#include <cutlass/arch/reg_reconfig.h>

#include "task.h"

// It has a name, since nvcc takes an unnamed one for that within cute.
namespace tiled {

using namespace cute;
using FullBarrier = cutlass::arch::ClusterTransactionBarrier;
using EmptyBarrier = cutlass::arch::ClusterBarrier;

constexpr int kWarpgroups = 2;  // tune: 1 2
constexpr int kTileN = 256;     // tune: 64 128 256
constexpr int kStages = 4;      // tune: 3 4 6 8
constexpr int kBand = 16;       // tune: 1 4 8 16

constexpr int kTileM = 64 * kWarpgroups, kTileK = 64, kMultipliers = 128 * kWarpgroups;

static_assert(sizeof(T) == 2, "this kernel is for f16 and bf16");
constexpr GMMA::Major kMajorB = kBIsTransposed ? GMMA::Major::K : GMMA::Major::MN;
using TileA = Shape<Int<kTileM>, Int<kTileK>>;
using TileB = Shape<Int<kTileN>, Int<kTileK>>;
using TileC = Shape<Int<kTileM>, Int<kTileN>>;
using Mma =
    decltype(make_tiled_mma(GMMA::ss_op_selector<T, T, float, Shape<_64, Int<kTileN>, Int<kTileK>>,
                                                 GMMA::Major::K, kMajorB>(),
                            Layout<Shape<Int<kWarpgroups>, _1, _1>>()));
using SharedA =
    decltype(tile_to_shape(GMMA::Layout_K_SW128_Atom<T>(), append(TileA(), Int<kStages>())));
using SharedB = decltype(tile_to_shape(
    conditional_t<kBIsTransposed, GMMA::Layout_K_SW128_Atom<T>, GMMA::Layout_MN_SW128_Atom<T>>(),
    append(TileB(), Int<kStages>()),
    conditional_t<kBIsTransposed, Step<_1, _2, _3>, Step<_2, _1, _3>>()));

struct Ring {
  T a[cosize_v<SharedA>], b[cosize_v<SharedB>];
  uint64_t full[kStages], empty[kStages];
};
constexpr int kAlignment = 1024;  // Of the swizzle's pattern.
static_assert(sizeof(Ring) + kAlignment <= 227 << 10, "the stages do not fit in shared memory");

struct alignas(4) Pair {
  T first, second;
};

// Calls visit(tile of m, tile of n, matrix). Tiles that run together cover a band of rows.
template <class Visit>
__device__ __forceinline__ void for_own_tiles(int batch, int m, int n, Visit visit) {
  const int tiles_m = ceil_div(m, Int<kTileM>()), tiles_n = ceil_div(n, Int<kTileN>()),
            tiles = tiles_m * tiles_n;
  for (int tile = blockIdx.x; tile < batch * tiles; tile += gridDim.x) {
    const int band = tile % tiles / (kBand * tiles_n) * kBand,
              within = tile % tiles % (kBand * tiles_n);
    const int height = tiles_m - band < kBand ? tiles_m - band : kBand;
    visit(band + within % height, within / height, tile / tiles);
  }
}

template <class CopyA, class CopyB>
__global__ __launch_bounds__(kMultipliers + 128,
                             1) void multiply(int batch, int m, int n, int k,
                                              const __grid_constant__ CopyA copy_a,
                                              const __grid_constant__ CopyB copy_b, T* c) {
  extern __shared__ char memory[];
  Ring& ring = *reinterpret_cast<Ring*>(memory + (-cast_smem_ptr_to_uint(memory)) % kAlignment);
  Tensor shared_a = make_tensor(make_smem_ptr(ring.a), SharedA());
  Tensor shared_b = make_tensor(make_smem_ptr(ring.b), SharedB());
  if (threadIdx.x == 0) {
    for (int stage = 0; stage < kStages; ++stage) {
      FullBarrier::init(&ring.full[stage], 1);
      EmptyBarrier::init(&ring.empty[stage], kMultipliers / 32);
    }
    cutlass::arch::fence_view_async_shared();
  }
  __syncthreads();

  const int steps = ceil_div(k, Int<kTileK>());
  unsigned turn = 0;  // Its stage is turn % kStages, whose barriers are in phase turn / kStages.
  if (threadIdx.x >= kMultipliers) {
    if (kWarpgroups > 1) cutlass::arch::warpgroup_reg_dealloc<40>();
    if (threadIdx.x > kMultipliers) return;
    const Tensor a = copy_a.get_tma_tensor(make_shape(m, k, batch));
    const Tensor b = copy_b.get_tma_tensor(make_shape(n, k, batch));
    const auto part_a = copy_a.get_slice(0);
    const auto part_b = copy_b.get_slice(0);
    for_own_tiles(batch, m, n, [&](int tile_m, int tile_n, int matrix) {
      const Tensor from_a =
          part_a.partition_S(local_tile(a(_, _, matrix), TileA(), make_coord(tile_m, _)));
      const Tensor from_b =
          part_b.partition_S(local_tile(b(_, _, matrix), TileB(), make_coord(tile_n, _)));
      for (int step = 0; step < steps; ++step, ++turn) {
        const int stage = turn % kStages;
        // The phase before the first counts as complete.
        EmptyBarrier::wait(&ring.empty[stage], (turn / kStages + 1) % 2);
        FullBarrier::arrive_and_expect_tx(&ring.full[stage],
                                          (kTileM + kTileN) * kTileK * sizeof(T));
        copy(copy_a.with(ring.full[stage]), from_a(_, _, _, step),
             part_a.partition_D(shared_a)(_, _, _, stage));
        copy(copy_b.with(ring.full[stage]), from_b(_, _, _, step),
             part_b.partition_D(shared_b)(_, _, _, stage));
      }
    });
  } else {
    if (kWarpgroups > 1) cutlass::arch::warpgroup_reg_alloc<232>();
    Mma mma;
    const auto own = mma.get_slice(threadIdx.x);
    const Tensor part_a = own.make_fragment_A(own.partition_A(shared_a));
    const Tensor part_b = own.make_fragment_B(own.partition_B(shared_b));
    const Tensor where = own.partition_C(make_identity_tensor(TileC()));
    const auto release = [&](unsigned done) {
      if (threadIdx.x % 32 == 0) EmptyBarrier::arrive(&ring.empty[done % kStages]);
    };
    for_own_tiles(batch, m, n, [&](int tile_m, int tile_n, int matrix) {
      Tensor sums = partition_fragment_C(mma, TileC());
      clear(sums);
      warpgroup_fence_operand(sums);
      for (int step = 0; step < steps; ++step, ++turn) {
        const int stage = turn % kStages;
        FullBarrier::wait(&ring.full[stage], turn / kStages % 2);
        warpgroup_arrive();
        CUTE_UNROLL
        for (int slice = 0; slice < size<2>(part_a); ++slice)
          gemm(mma, part_a(_, _, slice, stage), part_b(_, _, slice, stage), sums);
        warpgroup_commit_batch();
        warpgroup_wait<1>();  // The step before is done.
        if (step > 0) release(turn - 1);
      }
      warpgroup_wait<0>();
      warpgroup_fence_operand(sums);
      release(turn - 1);

      T* const corner = c + (matrix * m + tile_m * kTileM) * n + tile_n * kTileN;
      CUTE_UNROLL
      for (int i = 0; i < size(sums); i += 2) {
        const int row = get<0>(where(i)), column = get<1>(where(i));
        if (row < m - tile_m * kTileM && column < n - tile_n * kTileN)
          *reinterpret_cast<Pair*>(corner + row * n + column) = {T(sums(i)), T(sums(i + 1))};
      }
    });
  }
}

}  // namespace tiled

void kernel(int batch, int m, int n, int k, const T* a, const T* b, T* c, cudaStream_t stream) {
  using namespace tiled;
  const auto stride_b =
      conditional_return<kBIsTransposed>(make_stride(k, _1(), n * k), make_stride(_1(), n, n * k));
  const Tensor whole_a =
      make_tensor(make_gmem_ptr(a), make_shape(m, k, batch), make_stride(k, _1(), m * k));
  const Tensor whole_b = make_tensor(make_gmem_ptr(b), make_shape(n, k, batch), stride_b);
  // The engine gives zeros for what lies outside a matrix.
  auto copy_a = make_tma_copy(SM90_TMA_LOAD(), whole_a, SharedA()(_, _, _0()), TileA(), _1());
  auto copy_b = make_tma_copy(SM90_TMA_LOAD(), whole_b, SharedB()(_, _, _0()), TileB(), _1());

  int device = 0, blocks = 0;
  cudaGetDevice(&device);
  cudaDeviceGetAttribute(&blocks, cudaDevAttrMultiProcessorCount, device);
  constexpr int kBytes = sizeof(Ring) + kAlignment;
  const auto entry = multiply<decltype(copy_a), decltype(copy_b)>;
  cudaFuncSetAttribute(entry, cudaFuncAttributeMaxDynamicSharedMemorySize, kBytes);
  entry<<<blocks, kMultipliers + 128, kBytes, stream>>>(batch, m, n, k, copy_a, copy_b, c);
}
