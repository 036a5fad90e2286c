"""`tokenyard bench ep`, and the library as a C program finds it."""

import sys
from pathlib import Path

import pytest
from launchers import MPIRUN, run

import tokenyard as module

SMALL = "bench ep --hidden 64 --experts 6 --top-k 2 --ranks 2"
NO_TORCH = ["--python", "false"]


def test_it_times_each_layout_and_batch_and_says_what_it_left_out(tokenyard):
    result = tokenyard.run(SMALL, "--tokens 1,40 --layout rank-major", NO_TORCH)
    assert "2 ranks (CPU): rows of 64 bf16, top 2 of 6 experts" in result.stdout
    assert "Gloo is left out" in result.stderr
    assert "expert-major" not in result.stdout


def test_the_installed_command_and_the_function_find_their_programs():
    installed = Path(sys.executable).with_name("tokenyard")
    assert "Alltoallv" in run(installed, *SMALL.split(), "--tokens", 2, *NO_TORCH)
    bench = module.bench_ep(ranks=1, hidden=64, dtype="f32", tokens=[3, 5], python="false")
    # One rank gets all eight choices, or each token once; and then the sums.
    written = [(each.layout, each.written_bytes / 256) for each in bench.timings]
    assert written == [
        ("expert-major", 27),
        ("expert-major", 45),
        ("rank-major", 6),
        ("rank-major", 10),
    ]
    assert all(each.alltoallv_us > 0 and each.gloo_us is None for each in bench.timings)


@pytest.mark.full
def test_gloo_runs_where_there_is_pytorch(optimised):
    for each in optimised.json(SMALL, "--tokens 7")["timings"]:
        assert 0 < each["gloo_calls_us"] < each["gloo_us"]


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("bench", "needs the name"),
        ("bench pe", "unknown command 'bench pe'"),
        ("bench ep --ranks 3", "cannot share 256 experts"),
        ("bench ep --experts 4", "cannot choose 8 of 4"),
        ("bench ep --tokens 1,x", "--tokens"),
        ("bench ep --device cuda", "no CUDA back end"),
    ],
)
def test_bad_flags_are_named(tokenyard, words, complaint):
    assert complaint in tokenyard.error(words)


def test_the_c_example_builds_against_the_installed_package(root, tmp_path):
    run("cmake", "--install", root / "build" / "release", "--prefix", tmp_path / "prefix")
    source, build = root / "examples" / "ep", tmp_path / "build"
    strict = "-DCMAKE_C_FLAGS=-Wall -Wextra -Wpedantic -Werror"
    run(
        "cmake",
        "-GNinja",
        "-S",
        source,
        "-B",
        build,
        f"-DCMAKE_PREFIX_PATH={tmp_path}/prefix",
        strict,
    )
    run("cmake", "--build", build)
    lines = run(*MPIRUN, "-n", 2, build / "layer").splitlines()
    assert sorted(lines) == ["rank 0: 1.5 7.0", "rank 1: 16.5 42.0"]
