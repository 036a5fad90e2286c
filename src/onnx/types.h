#pragma once

#include <cstdint>
#include <string_view>

namespace tokenyard::onnx {

// TensorProto.DataType. Only those that the code singles out are named.
enum class Type : uint8_t {
  kUnknown = 0,
  kFloat32 = 1,
  kUint8 = 2,
  kInt32 = 6,
  kInt64 = 7,
  kString = 8,
  kBool = 9,
  kFloat16 = 10,
  kFloat64 = 11,
  kBfloat16 = 16,
};

struct TypeTraits {
  enum class Family { kFloat, kSigned, kUnsigned, kOther };

  std::string_view name;
  int bits = 0;
  Family family = Family::kOther;
};

Type type_of(int64_t code);
const TypeTraits& traits(Type type);

bool is_float(Type type);
bool is_integer(Type type);
bool is_quantized(Type type);  // An integer too narrow to be an index.

}  // namespace tokenyard::onnx
