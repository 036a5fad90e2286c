#pragma once

#include <optional>
#include <string_view>

namespace tokenyard {

enum class NumberType { kF32, kBf16, kF16, kFp8, kInt8, kNvfp4, kMxfp4, kInt4, kGguf };

// How a matrix is stored, and what arithmetic it asks for.
struct WeightFormat {
  NumberType type = NumberType::kBf16;
  double bits = 16;                    // For each weight, scales and zero points included.
  bool quantized_activations = false;  // If not, weights are widened to 16 bits to multiply.

  bool operator==(const WeightFormat&) const = default;
};

std::string_view name_of(NumberType type);

// The usual format of that type, with its usual scales.
WeightFormat standard_format(NumberType type);

// The value of --quantization, in our spelling or vLLM's. Throws Error.
NumberType parse_quantization(std::string_view name);

// The value of --kv-cache-dtype; nothing for "auto". Throws Error.
std::optional<NumberType> parse_kv_cache_type(std::string_view name);

// The size of one cached value of a type that parse_kv_cache_type() gives.
double cache_bytes(NumberType type);

}  // namespace tokenyard
