"""The ranks of one strategy, as processes that can be stopped and continued together."""

import ctypes
import itertools
import multiprocessing
import os
import signal
import time
from collections.abc import Sequence
from multiprocessing.connection import Connection
from typing import Any

import torch
import transformers

from tokenyard import moe
from tokenyard._errors import Error
from tokenyard.moe._modules import is_experts

STRATEGIES: dict[str, dict[str, Any]] = {
    "local": {"strategy": "local"},
    "ep": {"strategy": "ep"},
    "dwdp_in_place": {"strategy": "dwdp", "fetch": "in_place"},
    "dwdp_copying": {"strategy": "dwdp", "fetch": "prefetch"},
}
PR_SET_PDEATHSIG = 1
TIMEOUT_S = 3600

ports = itertools.count(os.getpid() % 5000 * 10 + 1024)  # On one host they are only names.


class TimeIsUpError(Exception):
    pass


class Shared(ctypes.Structure):
    _fields_ = (("is_over", ctypes.c_bool), ("stopped_s", ctypes.c_double))


class Rank:
    """Prefills one prompt after another, and counts each layer's part of it when that is done."""

    def __init__(self, name: str, strategy: str, rank: int, tokens: Any, shared: Shared) -> None:
        # The model's stopwatch must not count the other strategies' turns.
        wall = time.perf_counter
        time.perf_counter = lambda: wall() - shared.stopped_s
        options = STRATEGIES[strategy]
        self._model = moe.from_pretrained(name, dtype="bfloat16", timeout=TIMEOUT_S, **options)
        self._rank, self._tokens, self._shared = rank, tokens, shared
        layers = [module for module in self._model.modules() if is_experts(module)]
        self._layers, self._length = len(layers), 0
        self._entered = self._inside_s = 0.0
        for layer in layers:
            layer.register_forward_pre_hook(self._enter)
            layer.register_forward_hook(self._count)
        self.skew = self._warm_up(layers)

    def work(self, lengths: Sequence[int], seed: int) -> dict[str, Any]:
        torch.manual_seed(seed + self._rank)
        before, start, self._inside_s = moe.stats(self._model), time.perf_counter(), 0
        try:
            for length in itertools.cycle(lengths):
                self._prefill(length)
        except TimeIsUpError:
            pass
        took, after = time.perf_counter() - start, moe.stats(self._model)
        computed = after.compute_s - before.compute_s
        return {
            "compute_share": computed / took,
            "stall_share": max(self._inside_s - computed, 0) / took,
            "expert_bytes": after.share_bytes + after.buffer_bytes,
            "skew": self.skew,
        }

    def _prefill(self, length: int) -> None:
        self._length = length
        vocabulary = self._model.get_input_embeddings().num_embeddings
        self._model(torch.randint(vocabulary, (1, length)), logits_to_keep=1)

    def _enter(self, *_: object) -> None:
        self._entered = time.perf_counter()

    def _count(self, *_: object) -> None:
        self._inside_s += time.perf_counter() - self._entered
        if self._shared.is_over:
            raise TimeIsUpError
        self._tokens[self._rank] += self._length / self._layers

    def _warm_up(self, layers: list[Any]) -> float:
        """Returns how unequally popular experts are, as the deviation of a log-normal."""
        variations = []

        def note(layer: Any, values: tuple[Any, ...], named: dict[str, Any]) -> None:
            ids = [*values, *named.values()][1]
            counts = ids.flatten().bincount(minlength=layer.num_experts).double()
            variations.append(counts.var() / counts.mean() ** 2 - 1 / counts.mean())

        hooks = [layer.register_forward_pre_hook(note, with_kwargs=True) for layer in layers]
        torch.manual_seed(0)
        self._prefill(128)
        for hook in hooks:
            hook.remove()
        return float(torch.stack(variations).mean().clamp(min=0.01).log1p().sqrt())


def serve(line: Connection, core: int, environment: dict[str, str], *arguments: Any) -> None:
    # A stopped process would outlive a parent that is killed.
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, int(signal.SIGKILL))
    os.sched_setaffinity(0, {core})
    os.environ.update(environment)
    os.environ.pop("OMPI_COMM_WORLD_SIZE", None)
    transformers.logging.disable_progress_bar()
    torch.set_num_threads(1)
    try:
        rank = Rank(*arguments)
        line.send(None)
        while True:
            line.send(rank.work(*line.recv()))
    except Error as error:
        line.send(error)


class Crew:
    def __init__(self, name: str, strategy: str, cores: Sequence[int]) -> None:
        context = multiprocessing.get_context("spawn")
        self.strategy = strategy
        self._tokens = context.RawArray("d", len(cores))
        self._shared = context.RawValue(Shared)
        self._stopped_at = 0.0
        self._lines, self._processes = [], []
        shared = dict.fromkeys(("WORLD_SIZE", "LOCAL_WORLD_SIZE"), str(len(cores)))
        shared |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(next(ports))}
        for rank, core in enumerate(cores):
            ours, theirs = context.Pipe()
            arguments = name, strategy, rank, self._tokens, self._shared
            process = context.Process(
                target=serve, args=(theirs, core, shared | {"RANK": str(rank)}, *arguments)
            )
            process.start()
            theirs.close()
            self._lines.append(ours)
            self._processes.append(process)

    def answers(self) -> list[Any]:
        try:
            found = [line.recv() for line in self._lines]
        except EOFError:
            raise Error(f"a rank of {self.strategy} has died", "memory may have run out") from None
        for answer in found:
            if isinstance(answer, Error):
                raise answer
        return found

    def begin(self, lengths: Sequence[Sequence[int]], seed: int) -> None:
        self._shared.is_over = False
        self._tokens[:] = [0] * len(self._lines)
        for line, own in zip(self._lines, lengths, strict=True):
            line.send((own, seed))

    def run_for(self, seconds: float) -> float:
        """Returns how long it really was."""
        start = time.perf_counter()
        self._go_on()
        time.sleep(seconds)
        self.stop()
        return time.perf_counter() - start

    def end(self) -> tuple[float, list[Any]]:
        """The tokens of all ranks, and what each has to say."""
        tokens = sum(self._tokens)
        self._shared.is_over = True
        self._go_on()
        answers = self.answers()
        self.stop()
        return tokens, answers

    def stop(self) -> None:
        self._signal(signal.SIGSTOP)
        self._stopped_at = time.perf_counter()

    def _go_on(self) -> None:
        self._shared.stopped_s += time.perf_counter() - self._stopped_at
        self._signal(signal.SIGCONT)

    def _signal(self, number: int) -> None:
        for process in self._processes:
            if process.pid is not None and process.is_alive():
                os.kill(process.pid, number)

    def close(self) -> None:
        for process in self._processes:
            process.kill()
            process.join()
