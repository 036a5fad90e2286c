"""Work with the onnx package, in a process of its own so that its memory is not counted as ours."""

import sys
import time

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

SIZE_BYTES = 500_000_000


def write(path: str, width: int) -> None:
    """A residual network of square matrices, with all its weights inside the file."""
    weight = np.random.default_rng(0).standard_normal((width, width), dtype=np.float32)
    count = -(-SIZE_BYTES // weight.nbytes)
    nodes, weights = [], []
    for i in range(count):
        weights.append(numpy_helper.from_array(weight, f"w{i}"))
        nodes += [
            helper.make_node("MatMul", [f"x{i}", f"w{i}"], [f"p{i}"], f"product{i}"),
            helper.make_node("Gelu", [f"p{i}"], [f"a{i}"]),
            helper.make_node("Add", [f"x{i}", f"a{i}"], [f"x{i + 1}"]),
        ]
    first, last = (
        helper.make_tensor_value_info(f"x{i}", TensorProto.FLOAT, ["batch", 128, width])
        for i in (0, count)
    )
    onnx.save(helper.make_model(helper.make_graph(nodes, "deep", [first], [last], weights)), path)


def time_load(path: str) -> None:
    start = time.perf_counter()
    model = onnx.load(path)
    print(time.perf_counter() - start)
    assert model.graph.node


if __name__ == "__main__":
    if sys.argv[1] == "write":
        write(sys.argv[2], int(sys.argv[3]))
    else:
        time_load(sys.argv[2])
