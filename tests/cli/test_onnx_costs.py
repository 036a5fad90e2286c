"""FLOPs and parameters of single operators, and of what ONNX Runtime's tools make of a network."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx_files import build, inspect, inspect_and_compare, save
from onnxruntime import quantization


def u8(*shape):
    return np.ones(shape, np.uint8)


def i32(value):
    return np.array(value, np.int32)


MS = "com.microsoft."
TOKENS = (2, 5, 32)
ATTENTION = 2 * 5 * 5 * (32 + 32)  # Scores and their sums, for TOKENS.

# The shape of x, nodes, constants, multiply-adds, parameters.
CASES = {
    "grouped conv": (
        (1, 4, 9, 9),
        "y = Conv<group = 2, strides = [2, 2]>(x, w)",
        {"w": (6, 2, 3, 3)},
        6 * 16 * 18,
        108,
    ),
    "transposed conv": (
        (1, 4, 5, 5),
        "y = ConvTranspose<strides = [2, 2]>(x, w)",
        {"w": (4, 3, 2, 2)},
        25 * 48,
        48,
    ),
    "einsum": (
        TOKENS,
        'y = Einsum<equation = "...a,ab,bc->...c">(x, v, w)',
        {"v": (32, 3), "w": (3, 7)},
        10 * (96 + 21),
        117,
    ),
    "einsum that only scales": (
        TOKENS,
        'y = Einsum<equation = "bta,a->bta">(x, w)',
        {"w": (32,)},
        0,
        32,
    ),
    "lstm": (
        TOKENS,
        'y, h, c = LSTM<hidden_size = 3, direction = "bidirectional">(x, w, r, b)',
        {"w": (2, 12, 32), "r": (2, 12, 3), "b": (2, 24)},
        10 * 2 * 12 * 35,
        2 * 12 * 37,
    ),
    "attention": (
        TOKENS,
        "y = Attention<q_num_heads = 4, kv_num_heads = 4, is_causal = 1>(x, x, x)",
        {},
        ATTENTION,
        0,
    ),
    "projecting attention": (
        TOKENS,
        f"y = {MS}Attention<num_heads = 4>(x, w, b)",
        {"w": (32, 96), "b": (96,)},
        10 * 32 * 96 + ATTENTION,
        33 * 96,
    ),
    "multi-head attention with a past": (
        TOKENS,
        f'y, k, v = {MS}MultiHeadAttention<num_heads = 4>(x, x, x, "", "", "", past, past)',
        {"past": (2, 4, 10, 8)},
        3 * ATTENTION,
        0,
    ),
    "packed group-query attention": (
        TOKENS,
        f"y, k, v = {MS}GroupQueryAttention<num_heads = 2, kv_num_heads = 1>"
        '(x, "", "", past, past, lengths, total)',
        {"past": (2, 1, 12, 8), "lengths": i32([4, 4]), "total": i32(5)},
        ATTENTION // 2,
        0,
    ),
    "rotary tables and fused norms": (
        TOKENS,
        f"""r = {MS}RotaryEmbedding<num_heads = 4>(x, start, cos, cos)
        n, "", "", sum = {MS}SkipSimplifiedLayerNormalization(r, x, scale)
        s = SimplifiedLayerNormalization(n, scale)
        y = {MS}BiasGelu(s, bias)""",
        {"start": [0], "cos": (20, 4), "scale": (32,), "bias": (32,)},
        0,
        64,
    ),
    "transposing product": (
        TOKENS,
        f"y = {MS}FusedMatMul<transA = 1, transB = 1>(x, w)",
        {"w": (3, 5)},
        2 * 32 * 15,
        15,
    ),
    "4-bit product": (
        TOKENS,
        f"y = {MS}MatMulNBits<K = 32, N = 6, bits = 4, block_size = 16>(x, w, scales)",
        {"w": u8(6, 2, 8), "scales": (12,)},
        10 * 192,
        192,
    ),
    "bitsandbytes product": (
        TOKENS,
        f"y = {MS}MatMulBnb4<K = 32, N = 6, block_size = 16, quant_type = 1>(x, w, scales)",
        {"w": u8(96), "scales": (12,)},
        10 * 192,
        192,
    ),
    "4-bit embedding": (
        (3,),
        f"ids = Cast<to = 7>(x)  y = {MS}GatherBlockQuantized<block_size = 16>(w, ids, scales)",
        {"w": u8(10, 16), "scales": (10, 2)},
        0,
        320,
    ),
    "experts": (
        (5, 32),
        f'scores = MatMul(x, gate)  y = {MS}MoE<k = 2>(x, scores, up, "", down)',
        {"gate": (32, 4), "up": (4, 16, 32), "down": (4, 32, 16)},
        5 * (128 + 2 * 1024),
        128 + 4096,
    ),
    "4-bit experts": (
        (5, 32),
        f"""scores = MatMul(x, gate)
        y = {MS}QMoE<k = 2, activation_type = "swiglu", swiglu_fusion = 1>
            (x, scores, up, scales, "", down, scales)""",
        {"gate": (32, 4), "up": u8(4, 32, 16), "down": u8(4, 32, 8), "scales": (4, 32)},
        5 * (128 + 2 * 1536),
        128 + 6144,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_operator(tokenyard, name):
    shape, nodes, constants, products, parameters = CASES[name]
    model = build(f"g (float{list(shape)} x) => (y) {{ {nodes} }}", opset=23, **constants)
    report = inspect_and_compare(tokenyard, model, {"x": np.ones(shape, "f")})
    assert (report["forward_flops"], report["parameters"]) == (2 * products, parameters)


@pytest.mark.parametrize(("type_name", "bits"), [("INT4", 4), ("FLOAT4E2M1", 4), ("FLOAT8E5M2", 8)])
def test_narrow_weights_with_their_scales(tokenyard, type_name, bits):
    text = """g (float[1, 32] x) => (y) {
      real = DequantizeLinear<axis = 0, block_size = 16>(w, scales)
      y = MatMul(x, real)
    }"""
    model = build(text, scales=(2, 6))
    model.graph.initializer.add(
        name="w",
        data_type=getattr(onnx.TensorProto, type_name),
        dims=[32, 6],
        raw_data=bytes(24 * bits),
    )
    report = inspect(tokenyard, model)
    assert (report["parameters"], report["weight_bytes"]) == (192, 24 * bits + 48)


NETWORK = """g (float[2, 3, 8, 8] x) => (float[2, 5] y) {
  c = Conv<pads = [1, 1, 1, 1]>(x, filters, shift)
  r = Relu(c)
  s = Sigmoid(r)
  both = Concat<axis = 1>(r, s)
  p = AveragePool<kernel_shape = [2, 2], strides = [2, 2]>(both)
  f = Flatten(p)
  h = MatMul(f, hidden)
  b = Add(h, bias)
  y = Gemm<transB = 1>(b, head, last)
}"""
FEEDS = {"x": np.random.default_rng(0).normal(size=(2, 3, 8, 8)).astype("f")}


class Samples(quantization.CalibrationDataReader):
    def __init__(self):
        self.left = iter([FEEDS])

    def get_next(self):
        return next(self.left, None)


def optimise(source, target):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(target)
    onnxruntime.InferenceSession(source, options)


def quantize_statically(form):
    return lambda *paths: quantization.quantize_static(*paths, Samples(), form, per_channel=True)


def quantize_and_optimise(source, target):
    quantization.quantize_dynamic(source, source, weight_type=quantization.QuantType.QUInt8)
    optimise(source, target)


TOOLS = {
    "DequantizeLinear": quantize_statically(quantization.QuantFormat.QDQ),
    "QLinearConv": quantize_statically(quantization.QuantFormat.QOperator),
    "MatMulInteger": lambda *paths: quantization.quantize_dynamic(*paths, per_channel=True),
    "DynamicQuantizeMatMul": quantize_and_optimise,
    "FusedConv": optimise,
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("made", TOOLS)
def test_conversion_keeps_the_counts(tokenyard, tmp_path, made):
    weights = {"filters": (4, 3, 3, 3), "shift": (4,), "hidden": (128, 16), "bias": (16,)}
    model = build(NETWORK, **weights, head=(5, 16), last=(5,))
    TOOLS[made](save(tokenyard, model), tmp_path / "converted.onnx")
    converted = onnx.load(tmp_path / "converted.onnx")
    assert made in {node.op_type for node in converted.graph.node}
    report = inspect_and_compare(tokenyard, converted, FEEDS)
    assert report["forward_flops"] == 2 * 2 * (64 * 108 + 2048 + 80)
    assert report["parameters"] == 112 + 2064 + 85
