"""`inspect` on ONNX files: the command, dimensions, and what counts as a weight."""

import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx_files import build, inspect, inspect_and_compare, save, shapes

MLP = """
mlp (float[batch, 8] x) => (y) {
  h = Gemm(x, w1, b1)
  a = Relu(h)
  y = MatMul(a, w2)
}"""

DECODER = """
decoder (int64[batch_size, sequence_length] ids,
         float[batch_size, "past_sequence_length + 1"] mask,
         float[batch_size, 2, past_sequence_length, 4] past,
         float[batch_size, total_sequence_length] whole) => (y) { y = Gather(table, ids) }"""


def mlp(batch="batch"):
    return build(MLP.replace("batch", batch), w1=(8, 16), b1=(16,), w2=(16, 4))


def test_verdict_then_layers(tokenyard):
    result = tokenyard.run("inspect", save(tokenyard, mlp()), "--batch-size 10 --gpu h100")
    lines = [line.split() for line in result.stdout.splitlines()]
    assert lines[1] == ["Parameters", "208", "in", "832", "B"]
    assert lines[2] == ["Forward", "pass", "3.84", "kFLOPs", "for", "a", "batch", "of", "10"]
    assert lines[-2] == ["h", "Gemm", "10×16", "144", "2.56", "kFLOPs", "66.7%"]
    assert result.stderr == "note: --gpu does not apply to an ONNX file\n"


def test_other_models_and_commands(tokenyard):
    assert "only to ONNX" in tokenyard.run("inspect llama-3-8b --tensors").stderr
    path = save(tokenyard, mlp(), "weights.bin")
    assert tokenyard.json("inspect", path)["parameters"] == 208
    for command in ["plan", "simulate"]:
        flags = "--gpu h100 --input-len 8 --output-len 8 --request-rate 1"
        assert "only inspect and export" in tokenyard.error(command, flags, "--model", path)


def test_batch(tokenyard):
    alone = inspect(tokenyard, mlp())
    assert (alone["forward_flops"], alone["dimensions"]) == (384, {"batch": 1})
    assert "taken as 1" in alone["notes"][0]
    assert inspect(tokenyard, mlp("?"), "--batch-size 3")["outputs"][0]["shape"] == [3, 4]
    assert inspect(tokenyard, mlp(), "--dim batch=5 --batch-size 3")["shapes_batch_size"] == 5

    scaled = inspect(tokenyard, mlp("2"), "--batch-size 6")
    assert (scaled["forward_flops"], scaled["outputs"][0]["shape"]) == (6 * 384, [2, 4])
    assert sum(layer["forward_flops"] for layer in scaled["layers"]) == 6 * 384
    assert "scaled to 6" in scaled["notes"][0]


def test_dimensions_of_a_decoder(tokenyard):
    path = save(tokenyard, build(DECODER, table=(10, 4)))
    assert "--dim past_sequence_length=N" in tokenyard.error("inspect --seq-len 3", path)
    assert "did you mean 'batch_size'" in tokenyard.error("inspect", path, "--dim batchsize=1")
    flags = "--dim past_sequence_length=0 sequence_length=2"
    assert tokenyard.json("inspect", flags, path)["inputs"][0]["shape"] == [1, 2]
    assert "not a name and a size" in tokenyard.error("inspect", path, "--dim batch_size")
    report = tokenyard.json("inspect", path, "--seq-len 3 --dim past_sequence_length=7")
    assert [tensor["shape"] for tensor in report["inputs"]] == [
        [1, 3],
        [1, 8],
        [1, 2, 7, 4],
        [1, 10],
    ]


def test_expressions_and_unnamed_dimensions(tokenyard):
    inputs = 'float[s0, "2*s1", "floor(s1/2) - 1", "Max(1, (s1 + 3)//4)", "my size", ?] x'
    path = save(tokenyard, build(f"g ({inputs}) => (y) {{ y = Relu(x) }}"))
    assert "--dim 'my size=N' --dim s1=N --dim x:5=N" in tokenyard.error("inspect", path)
    report = tokenyard.json("inspect", path, ["--dim", "my size=2"], "--dim s1=9 --dim x:5=4")
    assert report["inputs"][0]["shape"] == [1, 18, 3, 3, 2, 4]


def test_a_shared_weight_counts_once(tokenyard):
    text = """g (int64[2, 3] ids) => (y) {
      e = Gather(table, ids)
      same = Identity(table)
      turned = Transpose(same)
      cast = Cast<to = 1>(turned)
      y = MatMul(e, cast)
    }"""
    report = inspect(tokenyard, build(text, table=(50, 8), unused=(9, 9)))
    assert [layer["parameters"] for layer in report["layers"]] == [400, 0]
    assert (report["weight_bytes"], report["constant_bytes"]) == (1600, 324)


def test_a_transposed_copy_of_an_embedding_is_the_same_weight(tokenyard):
    text = "g (int64[2] ids) => (y) { e = Gather(table, ids)  y = MatMul(e, head) }"
    table = np.random.default_rng(1).normal(size=(50, 8)).astype("f")
    tied = inspect(tokenyard, build(text, table=table, head=table.T))
    assert tied["parameters"] == 400
    assert "transposed copy" in tied["notes"][0]
    assert inspect(tokenyard, build(text, table=table, head=(8, 50)))["parameters"] == 800


def test_what_is_not_a_weight(tokenyard):
    text = """g (float[1, 2, 6, 6] x, float[6, 1] positions) => (y, cos) {
      normal = BatchNormalization(x, scale, shift, mean, variance)
      sizes = Shape(x)
      filled = ConstantOfShape<value = float[1] {0.5}>(sizes)
      causal = Trilu(filled)
      masked = Sum(normal, causal, folded_mask)
      half = Constant<value_float = 0.5>()
      y = Mul(masked, half)
      angles = MatMul(positions, frequencies)
      cos = Cos(angles)
    }"""
    statistics = dict.fromkeys(["scale", "shift", "mean", "variance"], (2,))
    model = build(text, **statistics, folded_mask=(1, 1, 6, 6), frequencies=(1, 4))
    assert [weight["name"] for weight in inspect(tokenyard, model)["weights"]] == ["scale", "shift"]


def test_every_way_to_store_a_weight(tokenyard):
    text = """g (float[1, 40] x, float[40, 40] listed) => (y) {
      a = MatMul(x, listed)
      b = MatMul(a, in_node)
      c = MatMul(b, unpacked)
      d = MatMul(c, sparse)
      y = MatMul(d, external)
    }"""
    model = build(text, listed=(40, 40))
    graph, values = model.graph, np.ones((40, 40), "f")
    graph.node.append(
        helper.make_node("Constant", [], ["in_node"], value=numpy_helper.from_array(values))
    )
    graph.initializer.append(helper.make_tensor("unpacked", 1, [40, 40], values.ravel()))
    parts = numpy_helper.from_array(values[0], "sparse"), numpy_helper.from_array(np.arange(40))
    graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [40, 40]))
    external = graph.initializer.add(name="external", data_type=1, dims=[40, 40], data_location=1)
    external.external_data.add(key="location", value="absent.bin")
    report = inspect(tokenyard, model)
    assert (report["parameters"], report["forward_flops"]) == (5 * 1600, 5 * 3200)
    assert [tensor["name"] for tensor in report["inputs"]] == ["x"]


def test_weights_as_inputs(tokenyard):
    text = "g (float[N, 3, 8, 8] x, float[4, 3, 3, 3] W, float[4] B) => (y) { y = Conv(x, W, B) }"
    report = inspect(tokenyard, build(text))
    assert report["parameters"] == 112
    assert "taken for weights" in report["notes"][0]
    text = "g (float[2, 3] a, float[3, 4] b) => (y) { y = MatMul(a, b) }"
    assert inspect(tokenyard, build(text))["parameters"] == 0


def test_unknown_operators(tokenyard):
    text = """g (float[batch, 8] x) => (y) <float[batch, 5] told> {
      told = local.Mystery(x, secret)
      guessed = local.Mystery(told)
      y = MatMul(guessed, w)
    }"""
    model = build(text, opset=99, secret=(8, 5), w=(7, 2))
    report = inspect(tokenyard, model, "--batch-size 3")
    assert report["unknown_operators"] == {"local.Mystery": 2}
    assert (report["parameters"], report["forward_flops"]) == (54, 2 * 3 * 7 * 2)
    assert shapes(report)["guessed"] == [3, 5]
    for note, word in zip(report["notes"], ["newer", "declares", "guessed"], strict=True):
        assert word in note
    assert "2 × local.Mystery" in tokenyard.run("inspect model.onnx").stdout


# ResNet-50's and VGG-19's are torchvision's counts; AlexNet's is that of Caffe's.
PUBLISHED = {"resnet50": 25_557_032, "vgg19": 143_667_240, "bvlc_alexnet": 60_965_224}


@pytest.mark.parametrize("name", [*PUBLISHED, "inception_v1", "inception_v2", "squeezenet"])
def test_public_classifiers(tokenyard, data, name):
    path = data / "onnx" / f"light_{name}.onnx"
    report = tokenyard.json("inspect --tensors", path)
    assert (report["unknown_operators"], report["notes"]) == ({}, [])
    assert report["parameters"] == PUBLISHED.get(name, report["parameters"])
    assert sum(layer["parameters"] for layer in report["layers"]) == report["parameters"] > 1e6

    graph = onnx.shape_inference.infer_shapes(onnx.load(path), data_prop=True).graph
    sizes = {value.name: value.type.tensor_type.shape.dim for value in graph.value_info}
    expected = {key: [dim.dim_value for dim in dims] for key, dims in sizes.items() if dims}
    assert expected.items() <= shapes(report).items()


@pytest.mark.full
@pytest.mark.parametrize("name", [*PUBLISHED, "inception_v1", "inception_v2", "squeezenet"])
def test_public_classifiers_against_onnx_runtime(tokenyard, data, name):
    model = onnx.load(data / "onnx" / f"light_{name}.onnx")
    (image,) = inspect(tokenyard, model)["inputs"]
    inspect_and_compare(tokenyard, model, {image["name"]: np.zeros(image["shape"], "f")})


@pytest.mark.full
def test_weights_are_not_read(optimised):
    """Thousands of tensors, so that the pages round their headers are most of the file."""
    count, side = 4000, 128
    nodes = "\n".join(f"x{i + 1} = MatMul(x{i}, w{i})" for i in range(count))
    weights = {f"w{i}": np.ones((side, side), "f") for i in range(count)}
    path = save(optimised, build(f"g (float[1, {side}] x0) => (x{count}) {{ {nodes} }}", **weights))
    # A small parent, since a child's peak starts from that of the process it was forked from.
    probe = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", probe, optimised.path, "inspect", path]
    assert int(subprocess.check_output(command)) * 1024 < path.stat().st_size / 4
