import json
import subprocess

import pytest
from kernel_lab import LOOP, TASK, cpu_kernel, desk_for

CPU_TASKS = (
    "gemm-transposed",
    "moe",
    "swiglu",
    "gelu",
    "tanh",
    "sigmoid",
    "relu",
    "softmax",
    "rmsnorm",
)


def test_a_slow_constant_is_tuned_away_and_the_harness_rebuilds_it(tokenyard, tmp_path):
    (tmp_path / "task.toml").write_text(TASK, "utf-16")
    knob = "#include <unistd.h>\nconstexpr int kPause = 20000;  // tune: 1 20000 40000"
    (tmp_path / "slow.cpp").write_text(
        cpu_kernel(LOOP + "usleep(kPause);", knob), "utf-8-sig", newline="\r\n"
    )
    command = "kernel task.toml --start slow.cpp --out out"
    found = tokenyard.json(command)
    assert (found["verdict"], found["step"]) == ("right", 3)
    assert [step["constants"] for step in found["steps"]] == [{}, {"kPause": 40000}, {"kPause": 1}]
    assert found["peers"]["numpy"]["speedup"] == pytest.approx(
        found["peers"]["numpy"]["ms"] / found["ms"]
    )
    assert "kPause = 1;" in (tmp_path / found["source"]).read_text()
    assert "Set kPause to 40000" in (tmp_path / found["report"]).read_text()

    rebuilt = subprocess.run(
        ["make", "-s", "-j2", "-C", tmp_path / found["harness"]], capture_output=True, check=True
    )
    assert json.loads(rebuilt.stdout)["verdict"] == "right"

    assert "is right, and takes" in tokenyard.run(command, "--no-peers --no-confine").stdout
    assert json.loads((tmp_path / "out/report.json").read_text())["costs"]["experiments"] == 3
    assert "holds the study of task for cpu" in tokenyard.error("kernel relu --out out")
    (tmp_path / found["source"]).write_text("mine")
    assert "would be replaced" in tokenyard.error(command)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("summary", "sumary", "did you mean 'summary'?"),
        ('"elementwise"', '"map"', "task.toml:3: class"),
        ("shift[columns]", "shift[colums]", "task.toml:5: inputs: there is no size 'colums'"),
        ("shift[columns]", "x[columns]", "'x' cannot be a name"),
        ("shift[columns]", "shift", "'shift' is not an array"),
        ("rows=3 columns=17", "rows=3", "has no columns"),
        ("rows=64 columns=1000", "rows=1e6 columns=1e6", "is too large"),
        ("[cpu]", "version = 2\n[cpu]", "upgrade Tokenyard"),
        ("[cpu]", 'like = "gem"\n[cpu]', "did you mean 'gemm'?"),
        ("[cpu]", "[cpu]", "no kernel to start from"),
    ],
)
def test_a_bad_task_is_named(tokenyard, tmp_path, old, new, complaint):
    (tmp_path / "task.toml").write_text(TASK.replace(old, new))
    assert complaint in tokenyard.error("kernel task.toml --out out --no-peers")


def test_bad_flags_are_named(tokenyard):
    for flags, complaint in [
        ("", "gemm-skinny"),
        ("softmx --out o", "did you mean 'softmax'?"),
        ("relu", "add --out"),
        ("relu --out o --dtype f16", "bf16"),
        ("relu --out o --shape row=3", "did you mean 'rows'?"),
        ("relu --out o --start gemn", "did you mean 'gemm'?"),
        ("relu --out o --target cuda --arch hopper", "not an architecture"),
        ("gemm --out o --target cuda --shape n=100", "give a multiple of 8"),
        ("relu --out o --no-confine --llm-url 127.0.0.1:1", "always confined"),
    ]:
        assert complaint in tokenyard.error("kernel", flags)


@pytest.mark.full
def test_a_reference_that_does_not_build_is_the_tasks_fault(tokenyard, tmp_path):
    (tmp_path / "task.toml").write_text(TASK.replace("shift[j]", "shfit[j]"))
    (tmp_path / "plain.cpp").write_text(cpu_kernel())
    assert "reference:1:" in tokenyard.error("kernel task.toml --start plain.cpp --out out")


def test_an_agent_patches_profiles_and_concludes(tmp_path):
    with desk_for(tmp_path, "gemm", shape="m=64,n=64,k=64", peers=False) as desk:
        assert "void kernel(int batch, int m" in desk.opening
        assert "kDepth = 256;" in desk.call("read_kernel", candidate=1)
        patch = {"old": "first == 0, partial", "new": "true, partial", "hypothesis": "Less to add."}
        assert "wrong\nat batch=1, m=67" in desk.call("try_kernel", candidate=1, **patch)
        assert "GFLOP/s" in desk.call("profile_kernel", candidate=1)
        assert "step 1 of 2" in desk.call("conclude_kernel")
        assert "confine" in desk.call("open_kernel", task="relu", out="other", confine=False)


@pytest.mark.full
@pytest.mark.parametrize("dtype", ["f32", "bf16"])
@pytest.mark.parametrize("task", CPU_TASKS)
def test_each_shipped_cpu_kernel_is_right(optimised, task, dtype):
    found = optimised.json(f"kernel {task} --dtype {dtype} --out out --max-experiments 2")
    assert found["verdict"] == "right"
    assert [
        each["fault"] for each in [*found["steps"], *found["peers"].values()] if each["fault"]
    ] == []


@pytest.mark.full
def test_the_example_task(optimised, root):
    found = optimised.json("kernel --out out", root / "examples/kernel/distances.toml")
    assert (found["verdict"], found["peers"]["torch"]["fault"]) == ("right", None)
