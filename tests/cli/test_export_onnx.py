import onnx
import pytest
from chakra.schema.protobuf import et_def_pb2 as et
from chakra_traces import Traces
from onnx_files import build, save

TEXT = "export model.onnx --gpu h100 --format astra-text --out w.txt"
CHAKRA = "export model.onnx --gpu h100 --format chakra --out m"

RESIDUAL = """g (float[{batch}, 64] x) => (y) {{
  [first] a = MatMul(x, u)
  b = Relu(a)
  [second] c = MatMul(b, v)
  [third] d = MatMul(c, w)
  y = Add(d, b)
}}"""


def residual(batch="N"):
    return build(RESIDUAL.format(batch=batch), u=(64, 128), v=(128, 32), w=(32, 128))


def sizes(report, key):
    return [layer[key] and layer[key]["bytes"] for layer in report["layers"]]


def test_public_classifiers_translate_to_both_formats(tokenyard, data, tmp_path):
    models = sorted(data.glob("onnx/*.onnx"))
    assert models
    for model in models:
        facts = tokenyard.json("inspect", model)
        flags = "--batch-size 32 --gpu h100 --dp 2"
        report = tokenyard.json("export", model, flags, "--format astra-text --out w.txt")
        rows = [line.split() for line in (tmp_path / "w.txt").read_text().splitlines()[2:]]
        assert len(rows) == len(facts["layers"])
        assert sum(int(row[10]) for row in rows) == 4 * facts["parameters"]
        flops = sum(layer["forward_flops"] for layer in report["layers"])
        assert flops == pytest.approx(32 * facts["forward_flops"])
        tokenyard.run("export", model, flags, "--tp 2 --pp 2 --format chakra --out m")
        assert Traces(tmp_path / "m").play() > 0


def test_a_fixed_batch_scales_like_a_symbolic_one(tokenyard):
    reports = []
    for batch in ("N", 2):
        save(tokenyard, residual(batch))
        reports.append(tokenyard.json(TEXT, "--batch-size 16 --tp 2")["layers"])
    assert reports[0] == reports[1]
    assert tokenyard.json(TEXT)["batch_size"] == 2


def test_tensor_parallelism_gathers_outputs_and_adds_input_gradients(tokenyard):
    save(tokenyard, residual())
    report = tokenyard.json(TEXT, "--batch-size 8 --tp 4 --dp 2")
    assert report["policy"] == "HYBRID_DATA_MODEL"
    assert sizes(report, "forward_message") == [8 * width * 4 // 4 for width in (128, 32, 128)]
    assert sizes(report, "input_gradient_message") == [None, 8 * 128 * 4, 8 * 32 * 4]
    assert sizes(report, "weight_gradient_message") == [64 * 128, 128 * 32, 32 * 128]
    halved = tokenyard.json(TEXT, "--batch-size 8 --tp 4 --dp 2 --dtype bf16")
    assert sizes(halved, "weight_gradient_message")[0] == 64 * 128 // 2


def test_a_skip_connection_crosses_pipeline_stages(tokenyard, tmp_path):
    save(tokenyard, residual())
    tokenyard.run(CHAKRA, "--batch-size 8 --micro-batches 2 --pp 3")
    middle = Traces(tmp_path / "m").ranks[1]
    received = {
        (node.comm_src, node.comm_size) for node in middle if node.type == et.COMM_RECV_NODE
    }
    assert received == {(0, 4 * 128 * 4), (2, 4 * (128 + 32) * 4)}


def test_a_shared_weight_is_reduced_once(tokenyard):
    text = "g (float[1, 16] x) => (y) { a = MatMul(x, w)  t = Transpose(w)  y = MatMul(a, t) }"
    save(tokenyard, build(text, w=(16, 8)))
    assert sizes(tokenyard.json(TEXT, "--dp 2"), "weight_gradient_message") == [512, None]
    assert sizes(tokenyard.json(CHAKRA, "--dp 2 --pp 2"), "weight_gradient_message") == [512, 512]


def test_a_fused_operators_experts_are_dealt_out(tokenyard, tmp_path):
    text = """g (float[N, 32] x) => (y) {
      scores = MatMul(x, gate)
      y = com.microsoft.MoE<k = 2>(x, scores, up, "", down)
    }"""
    save(tokenyard, build(text, gate=(32, 4), up=(4, 16, 32), down=(4, 32, 16)))
    report = tokenyard.json(CHAKRA, "--batch-size 5 --ep 2")
    assert sum(layer["parameters"] for layer in report["layers"]) == 128 + 4096 / 2
    exchanges = Traces(tmp_path / "m").collectives(0, et.ALL_TO_ALL)
    assert [node.comm_size for node in exchanges] == [5 * 2 * 32 * 4] * 4
    save(tokenyard, residual())
    assert "no MoE operator" in tokenyard.error(CHAKRA, "--ep 2")


def test_an_unknown_operator_is_named_and_takes_time(tokenyard):
    save(tokenyard, build("g (float[4, 8] x) => (float[4, 8] y) { y = local.Magic(x) }"))
    assert "local.Magic" in tokenyard.run(TEXT).stderr
    report = tokenyard.json(TEXT)
    assert report["unknown_operators"] == {"local.Magic": 1}
    assert report["layers"][0]["forward_ns"] > 0


def test_names_stay_one_plain_field(tokenyard, tmp_path):
    model = residual()
    for index, name in ((0, "=1+1 a,b"), (2, "/same"), (3, "same")):
        model.graph.node[index].name = name
    save(tokenyard, model)
    (tmp_path / "t.csv").write_text("layer,forward_ns\n/same,7\n")
    tokenyard.run(TEXT, "--times t.csv")
    rows = [line.split() for line in (tmp_path / "w.txt").read_text().splitlines()[2:]]
    assert [row[0] for row in rows] == ["1_1_a_b", "same", "same_2"]
    assert rows[1][2] == "7"


def test_a_recurrent_cell_takes_its_steps_in_turn(tokenyard):
    def passes(steps, batch):
        text = f"g (float[{steps}, {batch}, 8] x) => (y) {{ y = RNN<hidden_size = 4>(x, w, r) }}"
        save(tokenyard, build(text, w=(1, 4, 8), r=(1, 4, 4)))
        report = tokenyard.json(TEXT, "--tp 2")
        assert report["batch_size"] == batch
        assert sizes(report, "forward_message") == [None]
        return report["layers"][0]

    long, wide = passes(100, 2), passes(2, 100)
    assert long["forward_flops"] == wide["forward_flops"]
    assert long["input_gradient_ns"] == long["forward_ns"] > 40 * wide["forward_ns"]
    assert long["weight_gradient_ns"] == pytest.approx(wide["weight_gradient_ns"], rel=0.01)


def test_the_batch_may_be_another_axis(tokenyard):
    save(tokenyard, build("g (float[20, 4, 8] x) => (y) { y = MatMul(x, w) }", w=(8, 8)))
    assert "set --batch-axis" in tokenyard.json(TEXT, "--batch-size 8")["notes"][0]
    report = tokenyard.json(TEXT, "--batch-size 8 --batch-axis 1")
    assert report["layers"][0]["forward_flops"] == 2 * 20 * 8 * 64
    assert "no input has an axis 3" in tokenyard.error(TEXT, "--batch-axis 3")


def test_external_weights_are_not_replaced(tokenyard, tmp_path):
    onnx.save(residual(), tmp_path / "model.onnx", save_as_external_data=True, location="w.txt")
    assert "would replace" in tokenyard.error(TEXT)


def test_weights_that_pytorch_merged_are_reduced_apart(tokenyard):
    text = """g (float[1, 8] x) => (y) {
      "onnx::2" = Identity("onnx::1")
      "onnx::3" = Identity("onnx::1")
      "second.bias" = Identity("first.bias")
      ["/first/MatMul"] a = MatMul(x, "onnx::1")
      b = Add(a, "first.bias")
      ["/second/MatMul"] c = MatMul(b, "onnx::2")
      d = Add(c, "second.bias")
      ["/second_1/MatMul"] y = MatMul(d, "onnx::3")
    }"""
    model = build(text, **{"onnx::1": (8, 8), "first.bias": (8,)})
    for producer, expected in (("", [288, None, None]), ("pytorch", [288, 288, None])):
        model.producer_name = producer
        save(tokenyard, model)
        assert sizes(tokenyard.json(TEXT, "--dp 2"), "weight_gradient_message") == expected
