"""Shapes and types against the cases that the onnx package gives to runtimes."""

import warnings

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx_files import save, without_declared_shapes

# Their shapes depend on images, strings or overlaps of boxes. Each must note its assumption.
UNKNOWABLE = {"ImageDecoder", "NonMaxSuppression", "StringNormalizer", "StringSplit"}


def as_tensor(value):
    if isinstance(value, onnx.TensorProto):
        return value
    return numpy_helper.from_array(np.asarray(value))


def is_tensor(value):
    return value is not None and not isinstance(value, list)


def prepare(case):
    """Stores the case's inputs in its model, since some of them decide shapes."""
    model = onnx.ModelProto.FromString(case.model.SerializeToString())
    graph = model.graph
    makers = []

    def store(name, value):
        graph.initializer.append(as_tensor(value))
        graph.initializer[-1].name = name
        return name

    for declared, value in zip(graph.input, case.data_sets[0][0], strict=True):
        if is_tensor(value):
            store(declared.name, value)
        elif value is None:
            makers.append(onnx.helper.make_node("Optional", [], [declared.name]))
        else:
            items = [store(f"{declared.name}/{i}", item) for i, item in enumerate(value)]
            makers.append(onnx.helper.make_node("SequenceConstruct", items, [declared.name]))
    del graph.input[:]
    graph.node.extend(makers)  # After their readers, which the reader must put right.
    return without_declared_shapes(model)


def expected_outputs(case):
    names = {"float": "float32", "double": "float64"}
    for output in case.data_sets[0][1]:
        for value in [output] if is_tensor(output) else output or []:
            tensor = as_tensor(value)
            name = onnx.TensorProto.DataType.Name(tensor.data_type).lower()
            yield names.get(name, name), list(tensor.dims)


def sort_cases(tokenyard, cases):
    """Names of those that come out right, that differ with a note, and that are wrong."""
    right, excused, wrong = [], [], {}
    for case in cases:
        try:
            report = tokenyard.json("inspect", save(tokenyard, prepare(case)))
        except AssertionError as error:
            wrong[case.name] = str(error)
            continue
        found = [(output["type"], output["shape"]) for output in report["outputs"]]
        types = {node.op_type for node in case.model.graph.node}
        if found == list(expected_outputs(case)) and not report["unknown_operators"]:
            right.append(case.name)
        elif types & UNKNOWABLE and report["notes"]:
            excused.append(case.name)
        else:
            wrong[case.name] = (found, list(expected_outputs(case)), report["notes"])
    return right, excused, wrong


@pytest.fixture(scope="module")
def cases():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # They divide by zero on purpose.
        return [
            case
            for case in collect_testcases(None)
            if all("training" not in opset.domain for opset in case.model.opset_import)
            and all(opset.domain != "ai.onnx.ml" for opset in case.model.opset_import)
        ]


def test_every_operator(optimised, cases):
    right, _, wrong = sort_cases(optimised, [c for c in cases if "_expanded" not in c.name])
    assert wrong == {}
    assert len(right) > 1000


@pytest.mark.full
def test_every_operator_and_its_expansion_under_sanitizers(tokenyard, cases):
    right, _, wrong = sort_cases(tokenyard, cases)
    assert wrong == {}
    assert len(right) > 2000


def test_no_standard_operator_is_unknown(tokenyard):
    types = {schema.name for schema in onnx.defs.get_all_schemas() if schema.domain == ""}
    types -= {"If", "Loop", "Scan", "SequenceMap"}
    # After an unknown operator, a node that does not fit its input is let off.
    nodes = [onnx.helper.make_node("Mystery", [], ["x"])]
    nodes += [onnx.helper.make_node(name, ["x"], [name]) for name in sorted(types)]
    model = onnx.helper.make_model(onnx.helper.make_graph(nodes, "all", [], []))
    report = tokenyard.json("inspect", save(tokenyard, model))
    assert report["unknown_operators"] == {"Mystery": 1}
    assert not any("newer" in note for note in report["notes"])
