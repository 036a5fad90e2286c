"""`tokenyard bench models`, with the real frameworks."""

import json
import math
import signal
import subprocess
import sys
import time

import pytest

import tokenyard as module

pytestmark = pytest.mark.full

TINY = "--device cpu --gpu my.toml --image-size 32 --batch-size 4 --seconds 0 --no-sweep"
ONE = f"bench models {TINY} --network conv6 --task train --framework pytorch --mode eager"


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    path = tmp_path_factory.mktemp("device") / "my.toml"
    assert module.bench_device(device="cpu", seconds=0, out=path).pytorch_version
    return path.read_text()


@pytest.fixture(autouse=True)
def device_file(profile, tmp_path):
    (tmp_path / "my.toml").write_text(profile)


@pytest.mark.parametrize("network", ["conv6", "vgg16", "resnet18", "cyclegan"])
def test_both_frameworks_compute_and_learn_the_same(optimised, network):
    cases = optimised.json("bench models", TINY, "--mode eager --steps 12 --network", network)[
        "cases"
    ]
    torch_train, other_train, torch_infer, other_infer = cases
    assert [each["status"] for each in cases] == ["ok"] * 4
    assert len({each["parameters"] for each in cases}) == 1
    assert len(set(torch_infer["outputs"])) > 8
    assert other_infer["outputs"] == pytest.approx(torch_infer["outputs"], rel=1e-3, abs=1e-4)
    assert other_train["first_loss"] == pytest.approx(torch_train["first_loss"], rel=1e-4)
    for each in torch_train, other_train:
        assert each["last_loss"] < 0.9 * each["first_loss"]
        assert each["interval_ms"][0] <= each["median_ms"] <= each["interval_ms"][1]
        assert each["peak_bytes"] > 16 * each["parameters"]


def test_a_short_run_learns_the_task_and_not_only_its_labels(optimised):
    (case,) = optimised.json(ONE.replace("--batch-size 4", "--batch-size 16"), "--steps 80")[
        "cases"
    ]
    assert case["last_loss"] < math.log(8) / 2


def test_compiled_steps_give_the_same_results(optimised):
    cases = optimised.json("bench models", TINY, "--network conv6 --task infer")["cases"]
    compiled = [each for each in cases if each["mode"] == "compiled"]
    assert [each["framework"] for each in compiled] == ["pytorch", "tensorflow"]
    assert all(
        each["output_difference"] < 1e-4 and each["speed_over_eager"] > 0 for each in compiled
    )


@pytest.mark.parametrize("network", ["conv6", "vgg16", "resnet18", "cyclegan"])
def test_our_graph_costs_what_pytorchs_own_export_does(optimised, root, tmp_path, network):
    script = f"""
import torch, problem, torch_networks
part = torch_networks.build(problem.Problem({network!r}, 64, 2, 0))[0]
torch.onnx.export(part, torch.zeros(2, 3, 64, 64), {str(tmp_path / "m.onnx")!r}, dynamo=False,
                  training=torch.onnx.TrainingMode.TRAINING, do_constant_folding=False)
"""
    subprocess.run(
        [sys.executable, "-B", "-c", script], cwd=root / "runtime/probe/python", check=True
    )
    optimised.run("export m.onnx --gpu my.toml --format astra-text --out step.txt")
    rows = [line.split() for line in (tmp_path / "step.txt").read_text().splitlines()[2:]]
    words = "bench report --gpu my.toml --task infer --batch-size 2 --network"
    (case,) = optimised.json(words, network)["cases"]
    assert sum(int(row[2]) for row in rows) / 1e6 == pytest.approx(case["predicted_ms"], rel=0.01)


def test_memory_grows_with_the_batch(optimised):
    words = ONE.replace("--no-sweep", "").replace("32 --batch-size 4", "64 --batch-size 64")
    (fit,) = optimised.json(words, "--steps 1 --gpu t4")["memory"]
    assert [point["batch_size"] for point in fit["points"]] == [16, 32, 64]
    saved_bytes = 4 * 2 * (32 * 64**2 + 64 * 32**2 + 128 * 16**2)
    assert saved_bytes < fit["sample_bytes"] < 10 * saved_bytes
    assert fit["largest_batches"][-1]["device"] == "T4"


@pytest.mark.parametrize("framework", ["pytorch", "tensorflow"])
def test_running_out_of_memory_is_a_result(optimised, framework):
    words = ONE.replace("conv6", "conv6 vgg16").replace("pytorch", framework)
    cases = optimised.json(words, "--max-memory 0.35")["cases"]
    assert [each["status"] for each in cases] == ["ok", "out_of_memory"]
    assert cases[1]["predicted_ms"] > 0


def test_so_is_running_out_of_time(optimised):
    assert "timed out" in optimised.run(ONE, "--max-time 0.2").stdout


def test_an_interrupted_run_keeps_its_cases_and_a_later_one_adds_to_them(optimised, tmp_path):
    path = tmp_path / "all.json"
    words = optimised.words([ONE.replace("conv6", "conv6 vgg16 resnet18"), "--out all.json"])
    with subprocess.Popen(words, cwd=tmp_path) as process:
        while not path.exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    optimised.run(ONE.replace("train", "infer"), "--out all.json")
    cases = json.loads(path.read_text())["cases"]
    assert [(each["network"], each["task"]) for each in cases] == [
        ("conv6", "train"),
        ("conv6", "infer"),
    ]
    assert sorted(each.name for each in tmp_path.iterdir()) == ["all.json", "my.toml"]
