"""Subgraphs, functions, and shapes that depend on the data."""

import numpy as np
import pytest
from onnx_files import build, inspect, inspect_and_compare, shapes

X = {"x": np.ones((2, 8), "f")}
PRODUCT = 2 * 2 * 8 * 8  # Of x and w.

BRANCHES = """y = If(condition) <
  then_branch = cheap () => (a) { a = MatMul(x, w) },
  else_branch = dear () => (c) { b = MatMul(x, w)  c = MatMul(b, v) }>"""


def flow(nodes, inputs="", functions="", **weights):
    return build(
        f"g (float[2, 8] x {inputs}) => (y) {{ {nodes} }} {functions}", w=(8, 8), **weights
    )


def loop(body, count="count", condition="yes", outputs="y"):
    return f"""{outputs} = Loop({count}, {condition}, x) <body = trip (int64 i, bool go, state)
        => (more, next {", slice" * outputs.count(",")}) {{ {body} }}>"""


def test_a_known_condition_takes_its_branch(tokenyard):
    nodes = f"size = Size(x)  condition = Equal(size, sixteen)  {BRANCHES}"
    report = inspect_and_compare(tokenyard, flow(nodes, v=(8, 3), sixteen=16), X)
    assert (report["forward_flops"], report["parameters"], report["notes"]) == (PRODUCT, 64, [])


def test_an_unknown_condition_takes_the_dearer_branch_that_can_run(tokenyard):
    report = inspect(tokenyard, flow(BRANCHES, ", bool condition", v=(8, 3)))
    assert (report["forward_flops"], shapes(report)["y"]) == (PRODUCT + 96, [2, 3])
    assert "dearer" in report["notes"][0]
    unfit = inspect(tokenyard, flow(BRANCHES, ", bool condition", v=(5, 3)))
    assert unfit["forward_flops"] == PRODUCT


def test_like_trips_are_one_layer(tokenyard):
    body = "more = Identity(go)  next = MatMul(state, w)  slice = Relu(next)"
    report = inspect(tokenyard, flow(loop(body, outputs="y, all"), count=10**6, yes=True))
    assert [layer["repeats"] for layer in report["layers"]] == [10**6]
    assert (report["forward_flops"], report["parameters"]) == (10**6 * PRODUCT, 64)
    assert shapes(report)["all"] == [10**6, 2, 8]


def test_trips_that_differ_are_unrolled(tokenyard):
    body = "more = Less(i, two)  made = MatMul(state, w)  next = Concat<axis = 0>(state, made)"
    report = inspect(tokenyard, flow(loop(body, count='""'), yes=True, two=2))
    assert (report["forward_flops"], shapes(report)["y"]) == ((1 + 2 + 4) * PRODUCT, [16, 8])
    assert report["notes"] == []


@pytest.mark.parametrize(
    ("count", "more", "trips", "note"),
    [
        (0, "go", 0, None),
        (5, "flag", 5, "may end early"),
        (2**63 - 1, "flag", 1, "only one is counted"),
        (2**63 - 1, "go", 1024, "only to trip 1024"),
    ],
)
def test_trip_counts(tokenyard, count, more, trips, note):
    nodes = loop(f"more = Identity({more})  next = MatMul(state, w)")
    report = inspect(tokenyard, flow(nodes, ", bool flag", count=count, yes=True))
    assert report["forward_flops"] == trips * PRODUCT
    assert note in report["notes"][0] if note else report["notes"] == []


def test_scan(tokenyard):
    nodes = """y = Scan(x) <num_scan_inputs = 1, scan_output_axes = [1],
      body = row (float[8] r) => (float[8] o) { o = MatMul(r, w) }>"""
    report = inspect_and_compare(tokenyard, flow(nodes), X)
    assert (report["forward_flops"], shapes(report)["y"]) == (PRODUCT, [8, 2])


def test_a_state_that_starts_as_a_constant_still_costs_every_trip(tokenyard):
    body = "more = Identity(go)  h = MatMul(state, w)  next = Add(h, x)"
    nodes = loop(body).replace("yes, x)", "yes, zeros)")
    model = flow(nodes, count=5, yes=True, zeros=np.zeros((2, 8), "f"))
    assert inspect(tokenyard, model)["forward_flops"] == 5 * PRODUCT


def test_functions(tokenyard):
    functions = """
      FUNCTION Dense <flip: int = 0> (a, m) => (b) { b = Gemm<transB: int = @flip>(a, m) }
      FUNCTION Pair <flip> (a, m) => (c) {
        b = local.Dense(a, m)
        c = local.Dense<flip: int = @flip>(b, m)
      }
      FUNCTION Other (a, m) => (b) { b = Transpose(a) }"""
    nodes = "p = local.Pair<flip = 1>(x, v)  q = local.Dense(p, w)  y = local.Dense(q, w)"
    model = flow(nodes, functions=functions, v=(8, 3))
    model.functions[2].name = "Dense"
    model.functions[2].overload = model.graph.node[2].overload = "turning"
    report = inspect_and_compare(tokenyard, model, X)
    assert (report["forward_flops"], report["parameters"]) == (2 * 96 + PRODUCT, 88)
    assert [layer["name"] for layer in report["layers"]] == ["p/b/b", "p/c/b", "q/b"]


MARKS = {
    "equal": "mask = Equal(chosen, which)",
    "one-hot": "hot = OneHot(chosen, eight, off_on)  mask = Gather<axis = 2>(hot, which)",
    "scatter": """sizes = Shape(scores)  zeros = ConstantOfShape(sizes)
      gates = ScatterElements<axis = 1>(zeros, chosen, top)
      gate = Gather<axis = 1>(gates, which)  mask = Greater(gate, nought)""",
}


@pytest.mark.parametrize("marks", MARKS)
@pytest.mark.parametrize("tokens", [1, 21])
def test_routed_tokens_add_up(tokenyard, marks, tokens):
    expert = f"""FUNCTION Expert (x, w, scores, top, chosen, which, eight, off_on, nought) => (y) {{
      {MARKS[marks]}
      places = NonZero(mask)
      zero = Constant<value_int = 0>()
      rows = Gather(places, zero)
      mine = Gather(x, rows)
      y = MatMul(mine, w)
    }}"""
    calls = "\n".join(
        f"y{e} = local.Expert(x, w, scores, top, chosen, e{e}, eight, off_on, nought)"
        for e in range(8)
    )
    text = f"""g (float[batch, 8] x) => (y0) {{
      scores = MatMul(x, w)
      top, chosen = TopK(scores, two)
      {calls}
    }} {expert}"""
    constants = {f"e{e}": e for e in range(8)} | {"two": [2], "eight": 8, "off_on": [0, 1]}
    model = build(text, w=(8, 8), nought=np.float32(0), **constants)
    report = inspect(tokenyard, model, f"--batch-size {tokens}")
    assert report["forward_flops"] == (1 + 2) * tokens * 2 * 64
    assert len(report["notes"]) == 1


def test_a_count_that_nothing_predicts_can_be_given(tokenyard):
    model = build("g (float[4, 5] x) => (int64[2, found] y) { y = NonZero(x) }")
    report = inspect(tokenyard, model)
    assert shapes(report)["y"] == [2, 20]
    assert "keep them all" in report["notes"][0]
    assert shapes(inspect(tokenyard, model, "--dim found=3"))["y"] == [2, 3]
