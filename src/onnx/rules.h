#pragma once

#include <span>
#include <string>
#include <string_view>

#include "onnx/call.h"

namespace tokenyard::onnx {

inline constexpr int64_t kNewestOpset = 29;

// How to find the shapes and the cost of some operators.
struct Rule {
  std::string_view types;  // Between spaces. "ms." stands for ONNX Runtime's "com.microsoft.".
  void (*infer)(Call&) = nullptr;
  Kind kind = Kind::kElementwise;
  std::string_view roles = "a";  // See role_at().
};

// Null for an unknown operator, and for those with subgraphs.
const Rule* find_rule(const std::string& type);

// One table in each of the files rules_*.cpp.
std::span<const Rule> attention_rules();
std::span<const Rule> elementwise_rules();
std::span<const Rule> generator_rules();
std::span<const Rule> image_rules();
std::span<const Rule> indexing_rules();
std::span<const Rule> layout_rules();
std::span<const Rule> normalization_rules();
std::span<const Rule> product_rules();
std::span<const Rule> quantization_rules();
std::span<const Rule> reduction_rules();
std::span<const Rule> selection_rules();
std::span<const Rule> sequence_rules();
std::span<const Rule> window_rules();

// The commonest rule: one output, like the first input.
void same_shape(Call& call);

}  // namespace tokenyard::onnx
