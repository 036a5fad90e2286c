// Conversions to and from quantized types, and light operators on them.

#include <cmath>

#include "onnx/rules.h"

namespace tokenyard::onnx {
namespace {

void quantize(Call& call) {
  call.give(call.has(2) ? call.in(2).type : call.type_in("output_dtype", Type::kUint8),
            call.shape(0));
}

void dequantize(Call& call) {
  call.give(call.type_in("output_dtype", call.in(1).type), call.shape(0));
}

void quantize_dynamically(Call& call) {
  call.give(Type::kUint8, call.shape(0));
  call.give(Type::kFloat32, {});
  call.give(Type::kUint8, {});
}

void dequantize_blocks(Call& call) {
  call.unpacked[0] =
      call.give(call.type_in("output_dtype", Type::kFloat32), call.setting("shape", 1)).shape;
}

void pack(Call& call) {
  const int64_t axis = call.axis(-1);
  const int64_t group = call.integer("group_size", 1);
  int64_t bits = call.integer("bits", 0);
  if (bits == 0) {
    const double radix = std::log2(static_cast<double>(call.integer("radix")));
    bits = to_integer(std::ceil(radix * static_cast<double>(group)));
  }
  const Type type = call.type_in("output_type", Type::kUint8);
  Shape shape = call.shape(0);
  shape[axis] = over_up(times(over_up(shape[axis], group), bits), traits(type).bits);
  call.give(type, shape);
}

void unpack(Call& call) {
  Shape shape = call.shape(0);
  shape[call.axis(-1)] = to_integer(call.scalar(1));
  call.unpacked[0] = call.give(Type::kUint8, shape).shape;
}

// Bytes hold several values each; 4-bit types are counted one by one already.
void gather_blocks(Call& call) {
  Shape table = call.shape(0, 1);
  if (call.in(0).type == Type::kUint8) {
    table.back() = over(8 * table.back(), call.integer("bits", 4));
    check_shape(table);
    call.unpacked[0] = table;
  }
  const int64_t axis = axis_in(call.integer("gather_axis", 0), std::ssize(table));
  call.give(call.in(2).type, part(table, 0, axis) + call.shape(1) + part(table, axis + 1));
}

// ONNX Runtime's QLinear operators follow each tensor with its scale and zero point.
void quantized_pair(Call& call) { call.give(call.broadcast(call.shape(0), call.shape(3))); }

void quantized_where(Call& call) {
  call.give(call.in(1).type,
            call.broadcast(call.shape(0), call.broadcast(call.shape(1), call.shape(4))));
}

void quantized_concat(Call& call) {
  Shape shape = call.shape(2);
  const int64_t axis = axis_in(call.integer("axis"), std::ssize(shape));
  for (size_t slot = 5; slot < call.inputs.size(); slot += 3)
    shape[axis] = plus(shape[axis], call.dim(slot, axis));
  call.give(call.in(2).type, shape);
}

constexpr Rule kQuantizationRules[] = {
    {"QuantizeLinear ms.QuantizeLinear", quantize, Kind::kElementwise, "aqq"},
    {"DequantizeLinear ms.DequantizeLinear", dequantize, Kind::kElementwise, "wqq"},
    {"DynamicQuantizeLinear", quantize_dynamically},
    {"DequantizePacked", dequantize_blocks},
    {"Pack", pack},
    {"Unpack", unpack},
    {"ms.GatherBlockQuantized", gather_blocks, Kind::kLookup, "w-qq"},
    {"ms.QLinearAdd ms.QLinearMul", quantized_pair, Kind::kElementwise, "a--a"},
    {"ms.QLinearWhere", quantized_where, Kind::kElementwise, "-a--a"},
    {"ms.QLinearConcat", quantized_concat, Kind::kElementwise, "--a*"},
    {"ms.QLinearLeakyRelu ms.QLinearSigmoid ms.QLinearSoftmax", same_shape},
};

}  // namespace

std::span<const Rule> quantization_rules() { return kQuantizationRules; }

}  // namespace tokenyard::onnx
