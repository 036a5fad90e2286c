"""How well this machine's own profile predicts PyTorch's networks, and llama.cpp."""

import os
import runpy
import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from _harness import ROOT, Scoreboard, Usage, make_parser, tokenyard

BOUND = 0.25
LANGUAGE_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Of prompts and answers.
FITTED_LENGTHS = (32, 16), (192, 48), (768, 24)
OTHER_LENGTHS = (96, 64), (384, 32), (1024, 32)
ROUNDS = 3
EAGER = "bench models --device cpu --framework pytorch --mode eager --no-sweep"


def judge(board: Scoreboard, label: str, predicted: float, measured: float, unit: str) -> None:
    error = predicted / measured - 1
    board.target(
        f"{label}: {measured:,.1f} {unit}", f"{error:+.0%}", "within 25%", abs(error) <= BOUND
    )


def measure_device(profile: Path) -> Usage:
    return tokenyard("bench device --device cpu --out", profile)


def predict_networks(board: Scoreboard, profile: Path, rounds: int, *flags: str) -> None:
    """A shared machine's speed drifts, so each round has a fresh profile, and these are medians."""
    runs = []
    for index in range(rounds):
        if index > 0:
            measure_device(profile)
        runs.append(tokenyard(EAGER, "--gpu", profile, *flags).json()["cases"])
    for cases in zip(*runs, strict=True):
        times = (
            statistics.median(each[key] for each in cases) for key in ("predicted_ms", "median_ms")
        )
        judge(board, f"{cases[0]['network']} {cases[0]['task']}", next(times), next(times), "ms")


def time_llama_cpp(model: Path, threads: int) -> dict[tuple[int, int], list[Any]]:
    helper = runpy.run_path(str(ROOT / "tests" / "llama_cpp_server.py"))
    helper["write_gguf"](LANGUAGE_MODEL, model, "F32")
    server = helper["LlamaServer"](
        model, "--threads", str(threads), "--parallel", "1", "--cache-ram", "0"
    )
    runs: dict[tuple[int, int], list[Any]] = {}
    try:
        server.await_health()
        for prompt, answer in (FITTED_LENGTHS + OTHER_LENGTHS) * ROUNDS:
            flags = f"replay --base-url {server.url} --input-len {prompt} --output-len {answer}"
            runs.setdefault((prompt, answer), []).append(
                tokenyard(f"{flags} --num-prompts 1").json()
            )
    finally:
        server.kill()
    return runs


def predict_llama_cpp(board: Scoreboard, profile: Path, threads: int) -> None:
    folder = profile.parent
    runs = time_llama_cpp(folder / "model.gguf", threads)
    for name, lengths in ("fitted", FITTED_LENGTHS), ("other", OTHER_LENGTHS):
        lines = ["input_len,output_len,concurrency,ttft_ms,tpot_ms"]
        for each in lengths:
            means = (
                statistics.median(run[f"mean_{key}_ms"] for run in runs[each])
                for key in ("ttft", "tpot")
            )
            lines.append(",".join(map(str, [*each, 1, *means])))
        (folder / f"{name}.csv").write_text("\n".join(lines))
    fleet: list[str | Path] = ["--model", folder / "model.gguf", "--gpu", profile]
    tokenyard("calibrate", folder / "fitted.csv", *fleet, "--out", folder / "fitted.json")
    found = tokenyard("validate", folder / "other.csv", *fleet, "--profile", folder / "fitted.json")
    board.section(
        "llama.cpp on SmolLM2-135M in f32, calibrated on other lengths: the error of each speed"
    )
    for run in found.json()["runs"]:
        prompt = run["input_len"]
        for phase, key, tokens in ("prefill of", "ttft_ms", prompt), ("decode after", "tpot_ms", 1):
            speeds = (1e3 * tokens / run[each] for each in (f"predicted_{key}", key))
            judge(board, f"{phase} {prompt:,.0f}", next(speeds), next(speeds), "tokens/s")


def main() -> int:
    options = make_parser("device", __doc__, ("networks", "llama")).parse_args()
    board = Scoreboard("device")
    with tempfile.TemporaryDirectory() as folder:
        profile = Path(folder, "my.toml")
        usage = measure_device(profile)
        found = usage.json()
        board.section(found["name"])
        board.target("bench device", f"{usage.wall_s:.0f} s", "< 60 s", usage.wall_s < 60)
        board.figure("TFLOPS in fp32 and bf16", f"{found['fp32_tflops']}, {found['bf16_tflops']}")
        board.figure("memory", f"{found['memory_gb_per_s']} GB/s")
        if "networks" in options.only:
            board.section("Eager PyTorch: the error of each predicted step")
            predict_networks(board, profile, ROUNDS)
            board.section("The same in one round with --no-keep-memory, as glibc's allocator comes")
            predict_networks(board, profile, 1, "--no-keep-memory")
        if "llama" in options.only:
            predict_llama_cpp(board, profile, len(os.sched_getaffinity(0)))
    return board.finish(options.check)


if __name__ == "__main__":
    sys.exit(main())
