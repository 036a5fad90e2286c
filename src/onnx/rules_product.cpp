// Matrix products, plain and quantized, and the operators that are made of them.

#include <algorithm>
#include <climits>

#include "onnx/einsum.h"
#include "onnx/rules.h"

namespace tokenyard::onnx {
namespace {

// An operand as the product sees it, after the node's transpositions.
Shape operand(const Call& call, size_t slot, const std::string& letter) {
  Shape shape = call.shape(slot, 1);
  if (shape.size() < 2) return shape;
  if (call.integer("transBatch" + letter, 0) != 0)
    std::rotate(shape.begin(), shape.begin() + 1, shape.end() - 1);
  if (call.integer("trans" + letter, 0) != 0) std::swap(shape.back(), shape[shape.size() - 2]);
  return shape;
}

// As NumPy's matmul: a vector on either side leaves no axis.
void multiply(Call& call, Type type, const Shape& a, const Shape& b) {
  const int64_t inner = b[b.size() < 2 ? 0 : b.size() - 2];
  call.agree(a.back(), inner, "the inner sizes of the product");
  const Shape batch = call.broadcast(part(a, 0, -2), part(b, 0, -2));
  const Shape columns = b.size() < 2 ? Shape() : Shape{b.back()};
  call.count_products(call.give(type, batch + part(a, -2, -1) + columns).size(), inner);
}

void multiply_by(Call& call, Type type, size_t slot) {
  multiply(call, type, operand(call, 0, "A"), operand(call, slot, "B"));
}

void matmul(Call& call) { multiply_by(call, call.in(0).type, 1); }
void matmul_integer(Call& call) { multiply_by(call, Type::kInt32, 1); }
void matmul_to_float(Call& call) { multiply_by(call, call.in(2).type, 1); }
void matmul_quantized(Call& call) { multiply_by(call, call.in(7).type, 3); }

void gemm_quantized(Call& call) {
  multiply_by(call, call.has(8) ? call.in(8).type : Type::kFloat32, 3);
}

// The earliest opsets flatten the input themselves.
void gemm(Call& call) {
  const Shape& a = call.shape(0);
  if (call.opset() >= 7 || a.size() <= 2) return matmul(call);
  multiply(call, call.in(0).type, {a[0], product(part(a, 1))}, operand(call, 1, "B"));
}

void gemm_float8(Call& call) { multiply_by(call, call.type_in("dtype", Type::kFloat32), 1); }

void matmul_packed(Call& call) {
  Shape weights = {call.integer("K"), call.integer("N")};
  if (call.integer("transB", 1) == 0) std::swap(weights[0], weights[1]);
  check_shape(weights);
  call.unpacked[1] = weights;
  multiply(call, call.in(0).type, call.shape(0, 1), weights);
}

void recurrent(Call& call) {
  const bool batch_first = call.integer("layout", 0) != 0;
  const int64_t steps = call.dim(0, batch_first);
  const int64_t batch = call.dim(0, !batch_first);
  const int64_t directions = call.dim(1, 0);
  const int64_t width = call.integer("hidden_size", std::min(call.dim(2, 1), call.dim(2, 2)));
  call.give(batch_first ? Shape{batch, steps, directions, width}
                        : Shape{steps, directions, batch, width});
  const Shape state =
      batch_first ? Shape{batch, directions, width} : Shape{directions, batch, width};
  call.give(state);
  call.give(state);
  call.turns = steps;
  call.count_products(steps * batch, call.in(1).size() + call.in(2).size());
}

void route(Call& call, int64_t experts, int64_t top_k) {
  if (top_k < 0 || top_k > INT_MAX || experts > INT_MAX)
    throw Mismatch("its number of experts is out of range");
  call.experts = static_cast<int>(experts);
  call.top_k = static_cast<int>(top_k);
}

void grouped_matmul(Call& call) {
  const Shape weights = operand(call, 1, "B");
  route(call, call.dim(1, 0), call.dim(2, 1));
  call.agree(call.dim(0, 1), weights[axis_in(1, std::ssize(weights))], "the inner sizes");
  call.count_products(call.give(call.shape(2) + Shape{weights.back()}).size(), call.dim(0, 1));
}

// Each token goes through `k` experts of two or three matrices, which are stacked by expert.
void mixture(Call& call) {
  const bool quantized = call.type == "com.microsoft.QMoE";
  route(call, call.dim(2, 0), call.integer("k", 1));
  same_shape(call);
  const int64_t visits = times(product(part(call.shape(0), 0, -1)), call.top_k);
  for (int matrix = 0; matrix < 3; ++matrix) {
    const size_t slot = 2 + matrix * (quantized ? 3 : 2);
    if (!call.has(slot)) continue;
    Shape shape = call.shape(slot, 3);
    if (quantized && call.in(slot).type == Type::kUint8) {
      const std::string own = "fc" + std::to_string(matrix + 1) + "_expert_weight_bits";
      shape.back() =
          over(8 * shape.back(), call.integer(own, call.integer("expert_weight_bits", 4)));
      check_shape(shape);
      call.unpacked[slot] = shape;
    }
    call.count_products(visits, product(part(shape, 1)));
  }
}

constexpr Rule kProductRules[] = {
    {"MatMul ms.FusedMatMul ms.FusedMatMulActivation ms.TransposeMatMul ms.GemmFastGelu", matmul,
     Kind::kProduct, "aww"},
    {"Gemm ms.FusedGemm", gemm, Kind::kProduct, "aww"},
    {"ms.GemmFloat8", gemm_float8, Kind::kProduct, "aww-q"},
    {"MatMulInteger ms.MatMulInteger16", matmul_integer, Kind::kProduct, "aw-q"},
    {"ms.MatMulIntegerToFloat", matmul_to_float, Kind::kProduct, "aw-q-qw"},
    {"ms.DynamicQuantizeMatMul", matmul, Kind::kProduct, "awqqw"},
    {"QLinearMatMul", matmul_quantized, Kind::kProduct, "a--wqq"},
    {"ms.QGemm", gemm_quantized, Kind::kProduct, "a--wqqw"},
    {"ms.MatMulNBits ms.MatMulBnb4", matmul_packed, Kind::kProduct, "awqqqw"},
    {"Einsum", einsum, Kind::kProduct, "a*"},
    {"RNN GRU LSTM ms.DynamicQuantizeLSTM", recurrent, Kind::kProduct, "awww---wq*"},
    {"GroupedMatMul", grouped_matmul, Kind::kExperts, "aw-w"},
    {"ms.MoE", mixture, Kind::kExperts, "a-w*"},
    {"ms.QMoE", mixture, Kind::kExperts, "a-wqwwqwwqwqqq-q*"},
};

}  // namespace

std::span<const Rule> product_rules() { return kProductRules; }

}  // namespace tokenyard::onnx
