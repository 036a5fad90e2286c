#include "onnx/types.h"

#include <iterator>

namespace tokenyard::onnx {
namespace {

using Family = TypeTraits::Family;

// By code. A type newer than these is probably one more narrow float.
constexpr TypeTraits kTypes[] = {
    {"unknown", 8, Family::kFloat},        {"float32", 32, Family::kFloat},
    {"uint8", 8, Family::kUnsigned},       {"int8", 8, Family::kSigned},
    {"uint16", 16, Family::kUnsigned},     {"int16", 16, Family::kSigned},
    {"int32", 32, Family::kSigned},        {"int64", 64, Family::kSigned},
    {"string", 64, Family::kOther},        {"bool", 8, Family::kOther},
    {"float16", 16, Family::kFloat},       {"float64", 64, Family::kFloat},
    {"uint32", 32, Family::kUnsigned},     {"uint64", 64, Family::kUnsigned},
    {"complex64", 64, Family::kFloat},     {"complex128", 128, Family::kFloat},
    {"bfloat16", 16, Family::kFloat},      {"float8e4m3fn", 8, Family::kFloat},
    {"float8e4m3fnuz", 8, Family::kFloat}, {"float8e5m2", 8, Family::kFloat},
    {"float8e5m2fnuz", 8, Family::kFloat}, {"uint4", 4, Family::kUnsigned},
    {"int4", 4, Family::kSigned},          {"float4e2m1", 4, Family::kFloat},
    {"float8e8m0", 8, Family::kFloat},     {"uint2", 2, Family::kUnsigned},
    {"int2", 2, Family::kSigned},          {"float6e2m3", 6, Family::kFloat},
    {"float6e3m2", 6, Family::kFloat},
};

}  // namespace

Type type_of(int64_t code) {
  return code > 0 && code < std::ssize(kTypes) ? static_cast<Type>(code) : Type::kUnknown;
}

const TypeTraits& traits(Type type) { return kTypes[static_cast<size_t>(type)]; }

bool is_float(Type type) { return traits(type).family == Family::kFloat; }

bool is_integer(Type type) {
  return traits(type).family == Family::kSigned || traits(type).family == Family::kUnsigned;
}

bool is_quantized(Type type) { return is_integer(type) && traits(type).bits <= 16; }

}  // namespace tokenyard::onnx
