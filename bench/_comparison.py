"""A method's search for a learning rate, and its runs with it. Each run is kept in a file."""

import ctypes
import hashlib
import json
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path

import torch
import transformers
from _harness import ROOT
from _tuning import ABLATIONS, METHODS, Run

from tokenyard import fourier

FOLDER = ROOT / "build" / "bench" / "fourier"
PEERS = "lora", "fourierft"
SEEDS = 0, 1, 2
SEARCHED_RATES = 4
STEPS = {("dev", 1): 80, ("dev", 3): 150, ("test", 1): 200, ("test", 3): 450}
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


class UntrainedError(Exception):
    pass


def prepare_process(threads: int) -> None:
    transformers.logging.disable_progress_bar()
    transformers.logging.set_verbosity_error()
    torch.set_num_threads(threads)
    # Otherwise each activation is new pages, whose faults can be half of a step.
    libc = ctypes.CDLL(None)
    libc.mallopt(M_MMAP_MAX, 0)
    libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)


def plot_update(run: Run, task: str) -> None:
    deltas = {
        name.partition("layer.")[2]: each.get_delta_weight("default")
        for name, each in run.model.named_modules()
        if hasattr(each, "lora_A")
    }
    fourier.spectrum(deltas).plot(FOLDER / f"{task}.png", f"LoRA's update of MiniLM for {task}")


@dataclass(frozen=True)
class Contender:
    method: str
    tasks: tuple[str, ...]
    may_train: bool

    def digest(self) -> str:
        """Of the code that decides a run."""
        sources = [ROOT / "bench" / "_tuning.py"]
        if self.method not in PEERS:
            package = Path(fourier.__file__).parent
            names = "adapter", "balancing", "bands", "config", "operators"
            sources += [package / f"_{name}.py" for name in names]
        return hashlib.sha256(b"".join(each.read_bytes() for each in sources)).hexdigest()[:8]

    def mean(self, figure: str, rate: float, seed: int, split: str) -> float:
        """Over the tasks."""
        steps, tasks = STEPS[split, len(self.tasks)], "+".join(self.tasks)
        title = f"{self.method}, {tasks}, rate {rate:g}, {steps} steps, seed {seed}, {split}"
        path = FOLDER / f"{title}, {self.digest()}.json"
        if not path.exists():
            if not self.may_train:
                raise UntrainedError
            print(f"Training {title}", file=sys.stderr, flush=True)
            run = Run(self.method, self.tasks, rate, steps, seed, quick=True)
            for _ in range(steps):
                run.step()
            FOLDER.mkdir(parents=True, exist_ok=True)
            if (self.method, seed, split, len(self.tasks)) == ("lora", 0, "test", 1):
                plot_update(run, tasks)
            draft = path.with_suffix(".draft")
            draft.write_text(json.dumps({task: run.score(task, split) for task in self.tasks}))
            draft.replace(path)
        return float(
            statistics.mean(each[figure] for each in json.loads(path.read_text()).values())
        )

    def search(self) -> tuple[float, bool]:
        """Doubles or halves the rate towards a lower loss. Also says if the best is at an end."""
        if self.method in ABLATIONS:
            return Contender("ours", self.tasks, self.may_train).search()
        first = METHODS[self.method][1]
        losses = {rate: self.mean("loss", rate, 0, "dev") for rate in (first, 2 * first)}
        while len(losses) < SEARCHED_RATES:
            low, high = min(losses), max(losses)
            rate = low / 2 if losses[low] < losses[high] else 2 * high
            losses[rate] = self.mean("loss", rate, 0, "dev")
        best = min(losses, key=losses.__getitem__)
        return best, best in (min(losses), max(losses))

    def accuracy(self, seed: int) -> float:
        return self.mean("accuracy", self.search()[0], seed, "test")
