#pragma once

#include <cstdint>
#include <string_view>

// Bounds on what a file may ask for. Real networks stay far below them.

namespace tokenyard::onnx {

inline constexpr int64_t kMaxRank = 32;
inline constexpr int64_t kMaxValues = int64_t{1} << 50;  // In one tensor.
inline constexpr int64_t kMaxNodes = 1'000'000;          // With functions and loops expanded.
inline constexpr int64_t kMaxNesting = 48;               // Of subgraphs and function calls.
inline constexpr int64_t kMaxAttributes = 256;           // Of one node.
inline constexpr int64_t kMaxTextBytes = 4096;           // Of a name.
inline constexpr int64_t kMaxListLength = 4096;          // Of an attribute or a sequence.
inline constexpr int64_t kMaxFolded = 1024;              // Values in a tensor that we compute.
inline constexpr int64_t kMaxUnrolled = 1024;            // Trips of a loop that differ.

// Throws Error: "more than LIMIT WHAT".
void check_limit(int64_t amount, int64_t limit, std::string_view what);

// Bounds the time and memory of one analysis. Work that is done twice counts twice.
class Budget {
 public:
  void spend_node();
  void spend(int64_t steps);  // A step is an edge, or a number copied.

  // Whether to keep a tensor's values. Those as short as a shape are always kept.
  bool may_fold(int64_t values);

 private:
  int64_t nodes_ = 0;
  int64_t steps_ = 0;
  int64_t folded_ = 0;
};

}  // namespace tokenyard::onnx
