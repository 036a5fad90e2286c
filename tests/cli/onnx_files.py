"""Writing ONNX files for the tests, and comparing what `inspect` makes of them with a real run."""

import numpy as np
import onnx
import onnx.parser
import onnxruntime
from onnx import numpy_helper


def build(text, opset=21, **weights):
    """A model in ONNX's text syntax. A weight is an array, or the shape of a random one."""
    imports = f'["" : {opset}, "com.microsoft" : 1, "local" : 1]'
    text = text.replace("FUNCTION", f'<domain: "local", opset_import: {imports}>')
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: {imports}>\n{text}")
    random = np.random.default_rng(0)
    for name, weight in weights.items():
        values = random.normal(size=weight).astype("f") if isinstance(weight, tuple) else weight
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(values), name))
    return model


def save(tokenyard, model, name="model.onnx"):
    path = tokenyard.folder / name
    path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    return path


def inspect(tokenyard, model, flags=""):
    return tokenyard.json("inspect --tensors", save(tokenyard, model), flags)


def shapes(report):
    return {tensor["name"]: tensor["shape"] for tensor in report["constants"] + report["tensors"]}


def without_declared_shapes(model):
    """So that only inference can give them."""
    del model.graph.value_info[:]
    for output in model.graph.output:
        output.ClearField("type")
    return model


def runtime_shapes(model, feeds):
    """The shape of every tensor that a node makes, as ONNX Runtime finds it."""
    model = onnx.ModelProto.FromString(model.SerializeToString())
    names = [name for node in model.graph.node for name in node.output if name]
    del model.graph.output[:]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    values = onnxruntime.InferenceSession(model.SerializeToString(), options).run(names, feeds)
    pairs = zip(names, values, strict=True)
    return {name: list(value.shape) for name, value in pairs if isinstance(value, np.ndarray)}


def inspect_and_compare(tokenyard, model, feeds, flags=""):
    expected = runtime_shapes(model, feeds)
    report = inspect(tokenyard, without_declared_shapes(model), flags)
    found = shapes(report)
    assert {name: found.get(name) for name in expected} == expected
    assert report["unknown_operators"] == {}
    return report
