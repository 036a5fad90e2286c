// The GPU holds a copy of the arena, with its guard zones. The emulator runs this file too.

#include <cuda_runtime_api.h>

#include <cstdio>
#include <cstdlib>

#include "device.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(place, bytes) (void)(place)
#define ASAN_UNPOISON_MEMORY_REGION(place, bytes) (void)(place)
#endif

namespace harness {
namespace {

constexpr int kSweepsOfDelay = 24;  // A millisecond or two.

bool has_started = false;

void must(cudaError_t status) {
  if (status == cudaSuccess) return;
  std::printf("CUDA: %s\n", cudaGetErrorString(status));
  std::_Exit(has_started && status != cudaErrorNoKernelImageForDevice ? 1 : kNoDevice);
}

std::byte* allocate(size_t bytes) {
  void* memory = nullptr;
  must(cudaMalloc(&memory, bytes));
  return static_cast<std::byte*>(memory);
}

class Gpu {
 public:
  explicit Gpu(std::span<std::byte> arena)
      : arena_(arena), staged_(allocate(arena.size())), copy_(allocate(arena.size())) {
    int cache_bytes = 0;
    must(cudaDeviceGetAttribute(&cache_bytes, cudaDevAttrL2CacheSize, 0));
    sweep_ = {allocate(size_t{4} * cache_bytes), size_t{4} * cache_bytes};
    must(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking));
    for (cudaEvent_t* event : {&start_, &end_}) must(cudaEventCreate(event));
    // A kernel's working memory is then taken from the driver only once.
    cudaMemPool_t pool = nullptr;
    uint64_t kept = UINT64_MAX;
    must(cudaDeviceGetDefaultMemPool(&pool, 0));
    must(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &kept));
    has_started = true;
  }

  void upload(const Call& call) {
    for (int64_t i = 0; i < call.arrays; ++i) {
      const Place& place = call.places[i];
      transfer(staged_ + place.begin, &arena_[place.begin], place.end - place.begin);
      must(cudaMemsetAsync(copy_ + place.begin, 0xff, place.end - place.begin, stream_));
      std::byte* array = copy_ + place.offset;
      // compute-sanitizer knows only the bounds of allocations.
      if (call.step == Step::kOnce)
        transfer(array = allocate(place.bytes), &arena_[place.offset], place.bytes);
      arrays_[i] = array;
      if (place.entries == 0) continue;
      const std::vector<void*> entries = entries_of(place, array);
      must(cudaFree(lists_[i]));
      arrays_[i] = lists_[i] = allocate(entries.size() * sizeof(void*));
      transfer(lists_[i], entries.data(), entries.size() * sizeof(void*));
    }
    must(cudaStreamSynchronize(stream_));
  }

  // A delay keeps the GPU busy while the kernel is launched, and a sweep empties the cache. Inputs
  // arrive only after the delay, and the output is taken at once, so work on another stream finds
  // poison or is missed.
  void run(Call& call, bool with_kernel) {
    const Place& output = call.places[call.arrays - 1];
    if (result_bytes_ < output.bytes) {
      must(cudaFree(result_));
      result_ = allocate(result_bytes_ = output.bytes);
    }
    for (int i = 0; i < kSweepsOfDelay; ++i) sweep();
    for (const Place& place : std::span(call.places).first(call.arrays))
      transfer(copy_ + place.begin, staged_ + place.begin, place.end - place.begin);
    sweep();
    ASAN_POISON_MEMORY_REGION(copy_, arena_.size());
    for (const Place& place : std::span(call.places).first(call.arrays))
      ASAN_UNPOISON_MEMORY_REGION(copy_ + place.offset, place.bytes);

    must(cudaEventRecord(start_, stream_));
    if (with_kernel) ty_kernel_run(call.sizes.data(), arrays_.data(), 1, stream_);
    must(cudaEventRecord(end_, stream_));
    transfer(result_, copy_ + output.offset, output.bytes);
    must(cudaGetLastError());
    must(cudaDeviceSynchronize());
    ASAN_UNPOISON_MEMORY_REGION(copy_, arena_.size());
    float ms = 0;
    must(cudaEventElapsedTime(&ms, start_, end_));
    call.device_ns = static_cast<int64_t>(1e6 * ms);
  }

  void download(const Call& call) {
    for (const Place& place : std::span(call.places).first(call.arrays))
      transfer(&arena_[place.begin], copy_ + place.begin, place.end - place.begin);
    const Place& output = call.places[call.arrays - 1];
    transfer(&arena_[output.offset], result_, output.bytes);
    must(cudaStreamSynchronize(stream_));
  }

 private:
  void sweep() { must(cudaMemsetAsync(sweep_.data(), 0, sweep_.size(), stream_)); }

  void transfer(void* to, const void* from, size_t bytes) {
    must(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream_));
  }

  std::span<std::byte> arena_, sweep_;
  std::byte *staged_, *copy_, *result_ = nullptr;
  int64_t result_bytes_ = 0;
  std::array<void*, kMostArrays> arrays_{}, lists_{};
  cudaStream_t stream_ = nullptr;
  cudaEvent_t start_ = nullptr, end_ = nullptr;
};

}  // namespace

void take(Step step, Call& call, std::span<std::byte> arena) {
  static Gpu gpu(arena);
  if (step == Step::kUpload) gpu.upload(call);
  if (step == Step::kIdle || step == Step::kRun) gpu.run(call, step == Step::kRun);
  if (step == Step::kDownload) gpu.download(call);
}

}  // namespace harness
