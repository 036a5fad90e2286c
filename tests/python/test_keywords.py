import inspect
import logging
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import tokenyard

SMALL = {"model": "llama-3.1-8b", "gpu": "h100", "num_prompts": 20, "request_rate": 5}


def commands_of(program):
    return re.findall(
        r"^  (\w+(?: \w+)?)  ", program.run("--help").stdout.split("Example")[0], re.MULTILINE
    )


def test_every_flag_of_every_command_is_a_keyword(optimised):
    stubs = (Path(tokenyard.__file__).parent / "_commands.pyi").read_text()
    commands = commands_of(optimised)
    assert "plan" in commands
    for command in set(commands) - {"serve", "emulate", "evolve", "mcp", "completion"}:
        name = {"list": "catalog", "policy": "check_policy"}.get(command, command.replace(" ", "_"))
        usage = optimised.run(command, "--help").stdout
        flags = set(re.findall(r"(?:^  |also |(?<=\w), )--([\w-]+)(?=[ ,\n])", usage, re.MULTILINE))
        keywords = {flag.replace("-", "_") for flag in flags} - {"help", "json", "class"}
        assert "config" in keywords
        assert keywords <= set(inspect.signature(getattr(tokenyard, name)).parameters)
        stub = stubs.split(f"def {name}(")[1].split(") ->")[0]
        assert keywords <= set(re.findall(r"^    (\w+): ", stub, re.MULTILINE))


def test_values_of_many_types_mean_the_same(optimised, tmp_path):
    trace = tmp_path / os.fsdecode(b"caf\xe9.csv")
    trace.write_text("ts,a,b\n0,100,5\n1,200,5\n")
    result = tokenyard.simulate(
        model="llama-3.1-8b",
        gpu=(name for name in ["h100"]),
        gpu_price={"h100": np.float64(3.5)},
        tensor_parallel_size=np.int64(2),
        tp=None,
        replicas=np.array(3),
        gpu_memory_utilization=np.float32(0.8),
        enable_prefix_caching=np.False_,
        request_rate=float("inf"),
        trace=trace,
        columns={"time": "ts:s", "input": "a", "output": "b"},
    )
    assert result.to_dict() == optimised.json(
        "simulate --model llama-3.1-8b --gpu h100 --gpu-price 3.5 --tp 2 --replicas 3",
        "--gpu-memory-utilization 0.8 --no-enable-prefix-caching --request-rate inf",
        "--columns time=ts:s,input=a,output=b --trace",
        trace,
    )


def test_keywords_override_a_config_file(tmp_path):
    config = tmp_path / "fleet.toml"
    config.write_text("tp = 2\nreplicas = 5\njson = true\n")
    assert tokenyard.simulate(**SMALL, config=config, replicas=3).gpus == 6


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"replica": 2}, "argument 'replica'; did you mean 'replicas'"),
        ({"zzz": None}, "see help(tokenyard.simulate)"),
        ({"tp": 2, "tensor_parallel_size": 2}, "both tp and tensor_parallel_size"),
        ({"tp": True}, "tp takes Integer | None, not bool"),
        ({"tp": [1, 2]}, "not list"),
        ({"overlap": "no"}, "not str"),
        ({"engine_version": 0.20}, "engine_version takes str"),
        ({"policy": [None]}, "not NoneType"),
    ],
)
def test_a_wrong_call_is_a_type_error(keywords, message):
    with pytest.raises(TypeError, match=re.escape(message)):
        tokenyard.simulate(**SMALL, **keywords)


def test_only_what_may_stand_alone_is_positional():
    assert tokenyard.inspect("qwen3-8b") == tokenyard.inspect(model="qwen3-8b")
    with pytest.raises(TypeError, match="multiple values"):
        tokenyard.inspect("qwen3-8b", model="qwen3-8b")
    with pytest.raises(TypeError, match="by keyword"):
        tokenyard.plan("qwen3-8b")


def test_a_path_is_not_cut_short_at_a_null(tmp_path):
    with pytest.raises(ValueError, match="null"):
        tokenyard.simulate(**SMALL, csv=f"{tmp_path}/a\0b")


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"tensor_parallel_size": 0}, "tensor_parallel_size: '0' is out of range"),
        ({"ttft": float("nan")}, "ttft: 'nan' is not a number"),
        ({"gpu": []}, 'hint: try gpu="h100", or see `tokenyard list`'),
        ({"draft_layers": 1}, "hint: add draft_tokens=3"),
        ({"redundant_experts": 8, "balance_experts": False}, "leave out balance_experts=False"),
        ({"trace": "-", "input_len": 5}, "input_len and trace both give lengths"),
        ({"engine": "--tp"}, "unknown value '--tp'"),
        ({"trace": os.fsdecode(b"absent\xff.csv")}, "cannot read absent"),
    ],
)
def test_errors_speak_of_keywords(keywords, message):
    with pytest.raises(tokenyard.Error, match=re.escape(message)) as caught:
        tokenyard.simulate(**SMALL | keywords)
    assert type(caught.value) is tokenyard.Error
    assert caught.value.hint


def test_notes_are_kept_and_logged_and_nothing_is_printed(caplog, capfd):
    result = tokenyard.simulate(**SMALL, output_len=5)
    note = "prompts have 1024 tokens; set input_len or trace"
    assert result.notes == (note,)
    assert caplog.record_tuples == [("tokenyard", logging.WARNING, f"note: {note}")]
    assert capfd.readouterr() == ("", "")


def test_the_stubs_check_a_script(tmp_path):
    # Strict mode fails on an ignore that is not needed.
    (tmp_path / "script.py").write_text(
        """
from pathlib import Path
from typing import assert_type
import numpy as np
import tokenyard

run = tokenyard.simulate(model="a", gpu=["b"], tp=np.int64(2), trace=Path("c"), policy="d")
assert_type(run.p99_ttft_ms, float)
assert_type(run.requests.ttft_ms, np.typing.NDArray[np.float64])
assert_type(tokenyard.simulate(policy="all"), tokenyard.Comparison)
assert_type(tokenyard.simulate(policy=["a", "b"]), tokenyard.Comparison)
assert_type(tokenyard.simulate(autoscaler="hpa", policy="a"), tokenyard.Simulation)
assert_type(tokenyard.simulate(autoscaler=["a", "b"], policy="a"), tokenyard.Comparison)
assert_type(tokenyard.plan(ttft=2000, gpu_price={"a": 2.5}).best.gpus, int)
assert_type(tokenyard.inspect("a").parameters, int)
assert_type(tokenyard.validate(["a", Path("b")]).summary.runs, int)
tokenyard.plan(replica=2)  # type: ignore[call-arg]
tokenyard.plan(tp="2")  # type: ignore[arg-type]
run.completed = 0  # type: ignore[misc]
"""
    )
    # As a file of ours, so that errors in the stubs themselves are shown.
    stubs = (Path(tokenyard.__file__).parent / "_commands.pyi").read_text()
    (tmp_path / "stubs.pyi").write_text(stubs)
    command = [sys.executable, "-m", "mypy", "--strict", "script.py", "stubs.pyi"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
