// A layer of experts as one grouped product, with its gate and its weighted sum.
#pragma once

#include <tokenyard/ep.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "moe/gate.h"

namespace tokenyard::moe {

// Where the first matrix has its gate and its up projection.
enum class Gating { kNone, kConcatenated, kInterleaved };

// What all experts of a layer have in common.
struct Form {
  int type = TY_EP_F32;  // Or TY_EP_BF16: of weights, biases, tokens and results.
  int hidden = 0;
  int inner = 0;
  Gating gating = Gating::kConcatenated;
  bool is_transposed = false;  // Matrices are [inputs][outputs], not [outputs][inputs].
  Gate gate;

  constexpr int up_outputs() const { return gating == Gating::kNone ? inner : 2 * inner; }
};

// One expert's dense arrays, wherever they lie. Biases may be null.
struct Weights {
  const std::byte* up = nullptr;
  const std::byte* down = nullptr;
  const std::byte* up_bias = nullptr;
  const std::byte* down_bias = nullptr;
};

// Dense arrays. `choices` is in host memory, and the others on the experts' device.
struct Batch {
  int tokens = 0;
  int top_k = 0;
  const std::byte* input = nullptr;  // [tokens][hidden]
  const int64_t* choices = nullptr;  // [tokens][top_k]; -1 and the number of experts choose none.
  const float* scales = nullptr;     // [tokens][top_k]
  std::byte* output = nullptr;       // [tokens][hidden]
};

struct Launch {
  int threads = 1;         // Of a CPU.
  void* stream = nullptr;  // Of a GPU.
};

// Keeps the working memory of its calls, so one thread uses it at a time.
class Experts {
 public:
  virtual ~Experts() = default;

  // Each token's output is the sum of its choices' outputs times their scales. Sums are in f32 and
  // in a fixed order. Only the weights of chosen experts are read. Throws ep::Failure.
  virtual void run(const Form& form, std::span<const Weights> weights, const Batch& batch,
                   const Launch& launch) = 0;
};

std::unique_ptr<Experts> cpu_experts();

}  // namespace tokenyard::moe
