"""Damaged and absurd ONNX files."""

import os

import pytest
from onnx_files import build, inspect, save


def graph(nodes, functions="", **weights):
    return build(f"g (float[2, 3] x) => (y) {{ {nodes} }} {functions}", **weights)


def field(number, payload):
    """A protobuf field of bytes. The onnx package cannot write messages that nest so deep."""
    size, prefix = len(payload), [number << 3 | 2]
    while size > 127:
        prefix.append(size & 127 | 128)
        size >>= 7
    return bytes([*prefix, size]) + payload


def nested_graphs(depth):
    body = b""
    for _ in range(depth):
        body = field(1, field(4, b"If") + field(5, field(6, body)))
    return b"\x08\x08" + field(7, body)


def doubling_functions(depth):
    calls = [
        f"FUNCTION F{i} (a) => (c) {{ b = local.F{i + 1}(a)  c = local.F{i + 1}(b) }}"
        for i in range(depth)
    ]
    return graph("y = local.F0(x)", "\n".join(calls))


def nested_loops(depth):
    nodes = f"y{depth} = Relu(x)"
    for i in reversed(range(depth)):
        body = f"b (i{i}, go{i}, s{i}) => (go{i}, y{i + 1}) {{ {nodes} }}"
        nodes = f'y{i} = Loop(count, "", x) <body = {body}>'
    return graph(nodes + " y = Relu(y0)", count=10**9)


WHOLE = graph("y = MatMul(x, w)", w=(3, 100)).SerializeToString()

BAD_FILES = {
    "is empty": b"",
    "Git LFS": b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 5\n",
    "not ONNX": b"<!DOCTYPE html><title>Not found</title>",
    "truncated or damaged": WHOLE[:700],
    "has no graph": WHOLE[:2],
    "names no opset": WHOLE[: WHOLE.index(b"\x42\x04\x0a\x00\x10\x15")],
    "cycle through node 'a'": graph("y = Relu(a)  a = Add(x, b)  b = Relu(a)"),
    "'ghost', which nothing defines": graph("y = Add(x, ghost)"),
    "defined twice": graph("y = Relu(x)  y = Abs(x)"),
    "48 levels of nested subgraphs": nested_graphs(5000),
    "is recursive": graph("y = local.F(x)", "FUNCTION F (a) => (b) { b = local.F(a) }"),
    "1000000 nodes": doubling_functions(40),
    "runs of one node": nested_loops(3),
    "32 dimensions": graph("y = Unsqueeze(x, axes)", axes=list(range(40))),
    "2^50 values": graph("y = Expand(x, sizes)", sizes=[2**40, 2**40, 2, 3]),
    "overflows": graph("y = Tile(x, repeats)", repeats=[2**62, 2**62]),
    "node 'y' (MatMul): the inner sizes": graph("y = MatMul(x, w)", w=(4, 4)),
    "cannot be reshaped": graph("y = Reshape(x, sizes)", sizes=[4, -1]),
    "has no shape": build("g (float[] x) => (y) { y = Relu(x) }"),
}


@pytest.mark.parametrize("message", BAD_FILES)
def test_bad_file(tokenyard, message):
    error = tokenyard.error("inspect", save(tokenyard, BAD_FILES[message]))
    assert "model.onnx: " in error
    assert message in error


def test_what_is_not_a_file(tokenyard, tmp_path):
    assert "No such file" in tokenyard.error("inspect absent.ONNX")
    os.mkfifo(tmp_path / "pipe.onnx")
    assert "not a regular file" in tokenyard.error("inspect pipe.onnx")
    (tmp_path / "folder.onnx").mkdir()
    assert "config.json" in tokenyard.error("inspect folder.onnx")


def test_names_cannot_drive_a_terminal(tokenyard):
    model = graph("y = local.NAMED(x)").SerializeToString().replace(b"NAMED", b"\x1b[2J\xff")
    assert inspect(tokenyard, model)["unknown_operators"] == {r"local.\x1b[2J\xff": 1}
    result = tokenyard.run("inspect model.onnx")
    assert "\x1b" not in result.stdout + result.stderr
