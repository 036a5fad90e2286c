"""FourierMoE beside peft's LoRA and FourierFT. The accuracy part takes hours, and resumes."""

import hashlib
import json
import math
import statistics
import sys
import time
from pathlib import Path
from typing import Any

import peft
import torch
import transformers
from _harness import DATA, ROOT, Scoreboard, make_parser
from _tuning import ENCODER, METHODS, TASKS, Run, adapt

from tokenyard import fourier

FOLDER = ROOT / "build" / "bench" / "fourier"
SETTINGS = [*((task,) for task in TASKS), TASKS]
PEERS, ABLATIONS = ("lora", "fourierft"), ("no router", "no bands", "real only")
SEEDS = (0, 1, 2)
SEARCH_STEPS, STEPS = 100, 300  # Twice as many for the three tasks together.
RATE_FACTORS = (1 / 3, 1, 3, 9)


def time_steps(board: Scoreboard) -> None:
    runs = {name: Run(name, TASKS, METHODS[name][1], 100, 0) for name in ("ours", *PEERS)}
    times = [{name: run.step() for name, run in runs.items()} for _ in range(66)][6:]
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


class Results:
    """Each run is kept in a file whose name covers the code that made it."""

    def __init__(self, may_train: bool) -> None:
        self.may_train = may_train
        self.ours = sorted(Path(fourier.__file__).parent.glob("_[abc]*.py"))

    def of(
        self, method: str, tasks: tuple[str, ...], rate: float, steps: int, seed: int, split: str
    ) -> dict[str, float]:
        steps *= 2 if len(tasks) > 1 else 1
        title = f"{method}, {'+'.join(tasks)}, rate {rate:.2g}, {steps} steps, seed {seed}, {split}"
        sources = [ROOT / "bench" / "_tuning.py", *([] if method in PEERS else self.ours)]
        digest = hashlib.sha256(b"".join(each.read_bytes() for each in sources)).hexdigest()[:8]
        path = FOLDER / f"{title}, {digest}.json"
        if not path.exists():
            if not self.may_train:
                raise LookupError(title)
            print(f"Training {title}", file=sys.stderr, flush=True)
            run = Run(method, tasks, rate, steps, seed)
            for _ in range(steps):
                run.step()
            FOLDER.mkdir(parents=True, exist_ok=True)
            if (method, seed, split, len(tasks)) == ("lora", 0, "test", 1):
                plot_update(run, tasks[0])
            (draft := FOLDER / "draft").write_text(
                json.dumps({task: run.accuracy(task, split) for task in tasks})
            )
            draft.replace(path)
        return dict(json.loads(path.read_text()))

    def accuracies(self, method: str, tasks: tuple[str, ...]) -> tuple[float, list[float]]:
        """The best rate, and with it each seed's mean over the tasks."""

        def mean(rate: float, steps: int, seed: int, split: str) -> float:
            return statistics.mean(self.of(method, tasks, rate, steps, seed, split).values())

        searched = "ours" if method in ABLATIONS else method
        rates = [METHODS[searched][1] * factor for factor in RATE_FACTORS]
        scores = [self.of(searched, tasks, rate, SEARCH_STEPS, 0, "dev") for rate in rates]
        best = max(zip(rates, scores, strict=True), key=lambda each: sum(each[1].values()))[0]
        return best, [mean(best, STEPS, seed, "test") for seed in SEEDS]


def plot_update(run: Run, task: str) -> None:
    layers = {name: each for name, each in run.model.named_modules() if hasattr(each, "lora_A")}
    deltas = {
        name.partition("layer.")[2]: each.get_delta_weight("default")
        for name, each in layers.items()
    }
    fourier.spectrum(deltas).plot(FOLDER / f"{task}.png", f"LoRA's update of MiniLM for {task}")


def compare(board: Scoreboard, results: Results, tasks: tuple[str, ...]) -> None:
    board.section(f"Test accuracy on {', '.join(tasks)}, with its standard error over seeds")
    means = {}
    for method in (*PEERS, "ours", *(ABLATIONS if len(tasks) > 1 else ())):
        try:
            rate, found = results.accuracies(method, tasks)
        except LookupError:
            return board.skip("not trained yet: ./dev bench fourier --only accuracy")
        means[method], error = (
            statistics.mean(found),
            statistics.stdev(found) / math.sqrt(len(found)),
        )
        board.figure(f"{method}, at a rate of {rate:.2g}", f"{means[method]:.1f} ± {error:.1f}")
    over_peer, over_lora = means["ours"] - means["fourierft"], means["ours"] - means["lora"]
    board.target("points over FourierFT", f"{over_peer:+.1f}", "> 0", over_peer > 0)
    least = 0 if len(tasks) > 1 else -1
    board.target("points over LoRA", f"{over_lora:+.1f}", f"> {least}", over_lora > least)


def main() -> int:
    options: Any = make_parser("fourier", __doc__, ("speed", "accuracy")).parse_args()
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    board = Scoreboard("fourier")
    has_data = (DATA / "text").is_dir()
    if not has_data:
        board.skip(f"{ENCODER} has no tasks at {DATA}; set TOKENYARD_DATA")
    if "speed" in options.only:
        time_wide_layer(board)
        if has_data:
            time_steps(board)
    if "accuracy" in options.only and has_data:
        results = Results(may_train=not options.check)
        for tasks in SETTINGS:
            compare(board, results, tasks)
    return board.finish(options.check)


if __name__ == "__main__":
    sys.exit(main())
