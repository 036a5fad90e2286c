#include "model/number_type.h"

#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/text.h"

namespace tokenyard {
namespace {

using enum NumberType;

struct Spelling {
  std::string_view name;
  NumberType type;
};

constexpr Spelling kQuantizations[] = {
    {"bf16", kBf16},      {"fp16", kF16},           {"fp8", kFp8},           {"int8", kInt8},
    {"nvfp4", kNvfp4},    {"mxfp4", kMxfp4},        {"int4", kInt4},         {"none", kBf16},
    {"bfloat16", kBf16},  {"float16", kF16},        {"half", kF16},          {"modelopt", kFp8},
    {"fbgemm_fp8", kFp8}, {"fp8_block", kFp8},      {"w8a8_int8", kInt8},    {"fp4", kNvfp4},
    {"awq", kInt4},       {"modelopt_fp4", kNvfp4}, {"gptq", kInt4},         {"awq_marlin", kInt4},
    {"w4a16", kInt4},     {"gptq_marlin", kInt4},   {"bitsandbytes", kInt4}, {"int4_wo", kInt4}};

constexpr Spelling kCacheTypes[] = {{"bf16", kBf16},   {"fp16", kF16},     {"fp8", kFp8},
                                    {"int8", kInt8},   {"nvfp4", kNvfp4},  {"bfloat16", kBf16},
                                    {"float16", kF16}, {"fp8_e4m3", kFp8}, {"fp8_e5m2", kFp8}};

NumberType look_up(std::string_view name, std::span<const Spelling> spellings,
                   const std::string& what, std::vector<std::string> choices = {}) {
  for (const Spelling& spelling : spellings) {
    if (fold_name(spelling.name) == fold_name(name)) return spelling.type;
    choices.emplace_back(spelling.name);
  }
  throw Error("unknown " + what + " " + quote(name), suggest(name, choices));
}

}  // namespace

std::string_view name_of(NumberType type) {
  switch (type) {
    case kF32: return "fp32";
    case kBf16: return "bf16";
    case kF16: return "fp16";
    case kFp8: return "fp8";
    case kInt8: return "int8";
    case kNvfp4: return "nvfp4";
    case kMxfp4: return "mxfp4";
    case kInt4: return "int4";
    case kGguf: return "gguf";
  }
  return "";
}

WeightFormat standard_format(NumberType type) {
  switch (type) {
    case kF32: return {type, 32, false};
    case kBf16:
    case kF16: return {type, 16, false};
    case kFp8:
    case kInt8: return {type, 8, true};
    case kNvfp4: return {type, 4 + 8.0 / 16, true};
    case kMxfp4: return {type, 4 + 8.0 / 32, false};
    case kInt4: return {type, 4 + (16.0 + 4) / 128, false};
    case kGguf: return {type, 4.5, false};  // Q4_K.
  }
  return {};
}

NumberType parse_quantization(std::string_view name) {
  return look_up(name, kQuantizations, "quantization");
}

std::optional<NumberType> parse_kv_cache_type(std::string_view name) {
  if (fold_name(name) == "auto") return std::nullopt;
  return look_up(name, kCacheTypes, "KV cache type", {"auto"});
}

double cache_bytes(NumberType type) { return standard_format(type).bits / 8; }

}  // namespace tokenyard
