"""FourierMoE beside peft's LoRA and FourierFT. The accuracy part is long, and resumes."""

import math
import multiprocessing
import os
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import peft
import torch
from _comparison import PEERS, SEEDS, Contender, UntrainedError, prepare_process
from _harness import DATA, Scoreboard, make_parser
from _tuning import ABLATIONS, ENCODER, METHODS, TASKS, Run, adapt

from tokenyard import fourier

SETTINGS = [*((task,) for task in TASKS), TASKS]
CORES = len(os.sched_getaffinity(0))


def time_steps(board: Scoreboard) -> None:
    runs = {
        name: Run(name, TASKS, METHODS[name][1], 100, 0, quick=False) for name in ("ours", *PEERS)
    }
    times = [{name: run.step() for name, run in runs.items()} for _ in range(48)][6:]
    mean = statistics.mean(each["ours"] for each in times)
    board.section(f"A training step of MiniLM: {1000 * mean:.0f} ms")
    ours, theirs = (
        statistics.median(each[name] / each["lora"] for each in times)
        for name in ("ours", "fourierft")
    )
    board.target("time over LoRA's", f"{ours:.2f}×", "≤ 1.15×", ours <= 1.15)
    board.figure("FourierFT's over LoRA's", f"{theirs:.2f}×")
    counts = {name: run.parameters for name, run in runs.items()}
    fits = counts["ours"] <= min(counts["fourierft"], counts["lora"] / 4)
    board.target("parameters", f"{counts['ours']:,}", f"≤ {counts['lora'] // 4:,}", fits)


def time_wide_layer(board: Scoreboard, width: int = 4096, tokens: int = 128) -> None:
    """Without the frozen layer's own product."""
    ours = fourier.Adapter(width, width, fourier.FourierConfig())
    budget = sum(each.numel() for each in ours.parameters())
    config = peft.FourierFTConfig(n_frequency=budget, target_modules=["0"])
    theirs = adapt(torch.nn.Sequential(torch.nn.Linear(width, width)), config).base_model.model[0]
    rows = torch.randn(tokens, width, requires_grad=True)
    passes: dict[str, Any] = {
        "ours": lambda: ours(rows)[0],
        "theirs": lambda: torch.nn.functional.linear(rows, theirs.get_delta_weight("default")),
    }
    times: dict[str, list[float]] = {name: [] for name in passes}
    for _ in range(7):
        for name, forward in passes.items():
            start = time.perf_counter()
            forward().square().sum().backward()
            times[name].append(time.perf_counter() - start)
    own, peer = (statistics.median(each) for each in times.values())
    board.section(
        f"The adapter's two passes at {width} by {width}, {tokens} tokens: {1000 * own:.1f} ms"
    )
    board.target("speed over FourierFT", f"{peer / own:.0f}×", "≥ 10×", peer / own >= 10)


def methods_for(tasks: tuple[str, ...]) -> list[str]:
    return [*METHODS, *(ABLATIONS if len(tasks) > 1 else ())]


def train() -> None:
    """A process for each core gets more done than as many threads."""
    every = [
        Contender(name, tasks, True) for tasks in SETTINGS[::-1] for name in methods_for(tasks)
    ]
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(min(CORES, 16), context, prepare_process, (1,)) as pool:
        list(pool.map(Contender.search, [each for each in every if each.method in METHODS]))
        list(
            pool.map(Contender.accuracy, *zip(*((c, s) for s in SEEDS for c in every), strict=True))
        )


def compare(board: Scoreboard, tasks: tuple[str, ...]) -> None:
    board.section(f"Test accuracy on {', '.join(tasks)}, with its standard error over seeds")
    means = {}
    for method in methods_for(tasks):
        contender = Contender(method, tasks, may_train=False)
        try:
            (rate, is_at_end), found = contender.search(), list(map(contender.accuracy, SEEDS))
        except UntrainedError:
            return board.skip("not trained yet: ./dev bench fourier --only accuracy")
        means[method] = statistics.mean(found)
        error = statistics.stdev(found) / math.sqrt(len(found))
        label = f"{method}, at a rate of {rate:g}{', the last tried' if is_at_end else ''}"
        board.figure(label, f"{means[method]:.1f} ± {error:.1f}")
    over_peer, over_lora = means["ours"] - means["fourierft"], means["ours"] - means["lora"]
    board.target("points over FourierFT", f"{over_peer:+.1f}", "> 0", over_peer > 0)
    least = 0 if len(tasks) > 1 else -1
    board.target("points over LoRA", f"{over_lora:+.1f}", f"> {least}", over_lora > least)


def main() -> int:
    options: Any = make_parser("fourier", __doc__, ("speed", "accuracy")).parse_args()
    prepare_process(CORES)
    board = Scoreboard("fourier")
    has_data = (DATA / "text").is_dir()
    if not has_data:
        board.skip(f"{ENCODER} has no tasks at {DATA}; set TOKENYARD_DATA")
    if "speed" in options.only:
        time_wide_layer(board)
        if has_data:
            time_steps(board)
    if "accuracy" in options.only and has_data:
        if not options.check:
            train()
        for tasks in SETTINGS:
            compare(board, tasks)
    return board.finish(options.check)


if __name__ == "__main__":
    sys.exit(main())
