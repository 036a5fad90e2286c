"""The module is that of the wheel, which ./dev test installs into .venv."""

import csv
import dataclasses
import json
import pickle
import typing

import numpy as np
import pytest

import tokenyard

SMALL = {"model": "llama-3.1-8b", "gpu": "h100", "input_len": "200..900", "output_len": "1..40"}
LOAD = {**SMALL, "request_rate": 30, "num_prompts": 300}
QUESTION = {**SMALL, "request_rate": 60, "ttft": 300, "tpot": 30}


def flags(keywords):
    pairs = ((f"--{name}", str(value)) for name, value in keywords.items())
    return [word for pair in pairs for word in pair]


def assert_typed(value, hint, json):
    """Every key of the JSON is an attribute, of the declared type and with the same value."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if type(None) in arguments:
        assert (value is None) == (json is None)
        if value is not None:
            assert_typed(value, arguments[0], json)
    elif origin in (tuple, dict):
        assert type(value) is origin
        assert len(value) == len(json)
        for key in json if origin is dict else range(len(json)):
            assert_typed(value[key], arguments[origin is dict], json[key])
    elif dataclasses.is_dataclass(hint):
        assert type(value) is hint
        assert value.to_dict() == json
        hints = typing.get_type_hints(hint)
        for key in json.keys() - {"notes"}:
            assert_typed(getattr(value, key), hints[key], json[key])
        assert all(getattr(value, key) is not None or "None" in str(hints[key]) for key in hints)
    else:
        assert type(value) is hint
        assert value == json


@pytest.fixture
def runs(tmp_path):
    path = tmp_path / "runs.csv"
    rows = [f"llama-3.1-8b,h100,{tp},500,30,{n},{30 + n},7" for tp in (1, 2, 3) for n in (1, 4)]
    header = "model,gpu,tp,input_len,output_len,concurrency,ttft_ms,tpot_ms"
    path.write_text("\n".join([header, *rows]))
    return path


@pytest.fixture
def assert_mirrors(optimised):
    def check(command, kind, keywords, function=None):
        result = getattr(tokenyard, function or command)(**keywords)
        assert_typed(result, kind, optimised.json(command, flags(keywords)))
        assert result.text == optimised.run(command, flags(keywords)).stdout
        assert len(repr(result)) < 2500
        assert pickle.loads(pickle.dumps(result)) == result

    return check


@pytest.mark.parametrize(
    ("command", "kind", "keywords"),
    [
        ("simulate", tokenyard.Simulation, LOAD),
        ("simulate", tokenyard.Simulation, {**LOAD, "prefill_tp": 2, "class": "chat:ttft=50"}),
        ("simulate", tokenyard.Simulation, {**LOAD, "num_prompts": 0}),
        ("simulate", tokenyard.Comparison, {**LOAD, "policy": "all", "replicas": 2}),
        ("plan", tokenyard.Plan, QUESTION),
        ("inspect", tokenyard.Inspection, {"model": "deepseek-r1", "gpu": "h200,b200"}),
        ("inspect", tokenyard.Inspection, {"model": "qwen3-8b"}),
    ],
)
def test_a_result_is_what_the_command_prints(assert_mirrors, command, kind, keywords):
    assert_mirrors(command, kind, keywords)


def test_so_are_those_about_a_changing_load(assert_mirrors, tmp_path):
    series = tmp_path / "load.csv"
    series.write_text("t_s,rate_rps\n0,1\n300,3\n600,2\n")
    scaled = {**SMALL, "load": series, "replica_capacity": "input=900:output=90"}
    assert_mirrors("forecast", tokenyard.Forecast, {"load": series})
    assert_mirrors("simulate", tokenyard.Simulation, {**scaled, "autoscaler": "hybrid"})
    runs = tokenyard.simulate(**scaled, autoscaler=["lstm", "oracle"])
    assert runs["oracle"] is runs["oracle + nash"] is runs[1]


def test_so_are_those_about_measured_runs(assert_mirrors, runs):
    assert_mirrors("validate", tokenyard.Validation, {"runs": runs})
    assert_mirrors("calibrate", tokenyard.Calibration, {"runs": runs, "folds": 2})


@pytest.mark.parametrize("layout", [{"format": "astra-text"}, {"format": "chakra", "pp": 2}])
def test_so_is_an_export(assert_mirrors, tmp_path, layout):
    training = {"model": "qwen3-8b", "gpu": "h100", "seq_len": 512, "dp": 2, "tp": 2, **layout}
    assert_mirrors("export", tokenyard.Export, {**training, "out": tmp_path / "qwen"})


def test_a_replay_has_a_field_for_every_key(optimised):
    url = optimised.start("emulate --port 0 --model llama-3.1-8b --gpu h100").ready["urls"][0]
    result = tokenyard.replay(base_url=url, num_prompts=3, output_len=2, header=["x-team: a"])
    assert_typed(result, tokenyard.Replay, result.to_dict())
    assert result.total_output_tokens == 6


def field(number, *parts):
    """Of a protobuf message that is shorter than 128 bytes."""
    if isinstance(parts[0], int):
        return bytes([number << 3, parts[0]])
    body = b"".join(parts)
    return bytes([number << 3 | 2, len(body)]) + body


def test_so_is_the_inspection_of_an_onnx_file(optimised, tmp_path):
    """y = x @ w, where x has the shape ["rows", 2] and w [2, 3]."""
    shape = field(2, field(1, field(2, b"rows")), field(1, field(1, 2)))
    x = field(11, field(1, b"x"), field(2, field(1, field(1, 1), shape)))
    w = field(5, field(1, 2), field(1, 3), field(2, 1), field(8, b"w"), field(9, bytes(24)))
    node = field(1, field(1, b"x"), field(1, b"w"), field(2, b"y"), field(4, b"MatMul"))
    graph = field(7, node, w, x, field(12, field(1, b"y")))
    path = tmp_path / "product.onnx"
    path.write_bytes(field(1, 8) + graph + field(8, field(2, 17)))

    result = tokenyard.inspect(path, tensors=True, dim={"rows": np.int64(5)})
    assert (result.parameters, result.forward_flops) == (6, 2 * 5 * 6)
    expected = optimised.json("inspect", path, "--tensors --dim rows=5")
    assert_typed(result, tokenyard.GraphInspection, expected)


def test_so_is_the_catalog(assert_mirrors):
    assert_mirrors("list", tokenyard.Catalog, {}, function="catalog")


def test_the_arrays_are_the_rows_of_the_csv_file(tmp_path):
    path = tmp_path / "requests.csv"
    classes = ["chat:share=3:ttft=25", "batch:share=1"]
    result = tokenyard.simulate(
        **LOAD, csv=path, classes=classes, max_model_len=800, prefill_replicas=2, replicas=2
    )
    assert 0 < result.failed < result.completed
    rows = list(csv.DictReader(path.read_text().splitlines()))
    columns = result.requests.to_dict()
    assert [name.replace("class_name", "class") for name in columns] == list(rows[0])
    for (name, array), key in zip(columns.items(), rows[0], strict=True):
        if array.dtype.kind == "U":
            assert array.tolist() == [row[key] for row in rows]
        else:
            empty = (
                np.nan
                if name.endswith("_ms")
                else -1
                if name.endswith(("router", "replica"))
                else 0
            )
            np.testing.assert_allclose(array, [float(row[key] or empty) for row in rows], 1e-12)
    assert np.nanmean(result.requests.ttft_ms) == pytest.approx(result.mean_ttft_ms)
    assert result.requests.met_slo.mean() == pytest.approx(result.slo_attainment)


def test_arrays_have_their_declared_types_even_when_they_are_not_kept():
    kept = tokenyard.simulate(**LOAD)
    dropped = tokenyard.simulate(**LOAD, keep_requests=False)
    assert (len(kept.requests), len(dropped.requests)) == (300, 0)
    assert kept == dropped
    for name, array in kept.requests.to_dict().items():
        assert array.dtype.type is getattr(dropped.requests, name).dtype.type


def test_each_policy_has_its_own_requests():
    comparison = tokenyard.simulate(**LOAD, replicas=3, policy=["round-robin", "random"])
    assert [run.policy for run in comparison] == ["round-robin", "random"]
    assert np.bincount(comparison["round-robin"].requests.replica).tolist() == [100, 100, 100]
    assert comparison[1].requests.ttft_ms.mean() == pytest.approx(comparison[1].mean_ttft_ms)
    assert len(tokenyard.simulate(**LOAD, policy=["random"])) == 1


def test_the_winner_of_a_plan_has_its_requests_and_can_be_run_again():
    best = tokenyard.plan(**QUESTION, enable_prefix_caching=False, classes=["a", "b"]).best
    assert (best.keywords["replicas"], best.keywords["classes"]) == (best.replicas, ["a", "b"])
    again = tokenyard.simulate(**best.keywords)
    assert again.to_dict().items() <= best.to_dict().items()
    np.testing.assert_array_equal(best.requests.e2el_ms, again.requests.e2el_ms)


def test_validation_has_columns(runs):
    validation = tokenyard.validate(runs)
    columns = validation.columns
    assert columns.concurrency.tolist() == [1, 4] * 3
    assert np.isnan(columns.predicted_tpot_ms).tolist() == [False] * 4 + [True] * 2  # TP 3.
    errors = np.abs(np.nan_to_num(columns.predicted_tpot_ms) / columns.tpot_ms - 1)
    assert errors.mean() == pytest.approx(validation.summary.tpot.mean_error)


def test_results_cannot_be_changed():
    inspection = tokenyard.inspect("qwen3-8b")
    with pytest.raises(dataclasses.FrozenInstanceError):
        inspection.parameters = 0
    inspection.to_dict().clear()
    assert inspection.to_dict()["parameters"] == inspection.parameters


def test_an_infeasible_plan_says_what_binds(optimised):
    question = {**QUESTION, "tpot": 0.01}
    with pytest.raises(tokenyard.InfeasibleError) as caught:
        tokenyard.plan(**question)
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.message == optimised.json("plan", flags(question), status=1)["error"]
    assert error.hint


def test_a_design_has_every_key_of_its_json(tmp_path):
    fleet = {"model": "llama-3-8b", "gpu": "a10", "replicas": 3, "policy": "random"}
    traffic = {"input_len": "100..3000", "output_len": 50, "request_rate": 5, "num_prompts": 300}
    result = tokenyard.design(
        **fleet, **traffic, exclude="built-ins", max_experiments=8, seeds=2, out=tmp_path
    )
    assert result.to_dict() == json.loads((tmp_path / "report.json").read_text())
    assert result.tests["test"].challenger.objective < result.tests["test"].baseline.objective
