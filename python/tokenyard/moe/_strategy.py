"""What the strategies share, and the one that needs no other rank."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from tokenyard._errors import Error
from tokenyard.moe._checkpoint import Checkpoint
from tokenyard.moe._experts import Tensor
from tokenyard.moe._layers import ALIGNMENT
from tokenyard.moe._stats import Stats, Stopwatch


class Strategy:
    """Runs the expert layers of one rank's model. Calls take turns, by `lock`."""

    name: str

    def __init__(
        self, checkpoint: Checkpoint, device: Any, rank: int, placement: list[list[int]]
    ) -> None:
        self.layers = checkpoint.layers
        self.device = device
        self.rank, self.placement = rank, placement
        self.experts = self.layers[0].experts
        self.record_bytes = max(layer.offsets[-1] for layer in self.layers)
        self.computing = Stopwatch(device)
        self.lock = threading.Lock()
        self.has_left = False

    def run(self, layer: int, tokens: Tensor, choices: Tensor, scales: Tensor) -> Tensor:
        raise NotImplementedError

    def leave(self) -> None:
        """Says that this rank runs no more. Never waits for the others."""
        self.has_left = True

    def abandon(self) -> None:
        """Leaves, and stops serving the others."""
        self.leave()

    def is_needed(self) -> bool:
        """After leave(): whether the others still use this rank's experts."""
        return False

    def figures(self) -> dict[str, Any]:
        """Further fields of Stats."""
        return {}

    def stats(self) -> Stats:
        own = tuple(self.placement[self.rank])
        share = len(own) * len(self.layers) * self.record_bytes
        with self.lock:
            found = Stats(
                self.name, self.rank, len(self.placement), own, share, self.computing.seconds()
            )
            return replace(found, **self.figures())

    def check_open(self) -> None:
        if self.has_left:
            raise Error("the model is closed", "load it again; a forked process must too")


class Local(Strategy):
    """Holds this rank's experts in memory of its own."""

    name = "local"

    def __init__(
        self, checkpoint: Checkpoint, device: Any, rank: int, placement: list[list[int]]
    ) -> None:
        super().__init__(checkpoint, device, rank, placement)
        self.numbers: Sequence[int] = placement[rank]
        shape = len(self.layers), len(self.numbers), self.record_bytes
        self._records = allocate(int(np.prod(shape)), device).view(shape)
        for layer, records in zip(self.layers, self._records, strict=True):
            for expert, record in zip(self.numbers, records, strict=True):
                layer.write(record, checkpoint.read(layer, expert))
            checkpoint.close_files()
        starts = self.record_bytes * np.arange(shape[0] * shape[1], dtype=np.int64)
        self._places = (self._records.data_ptr() + starts).reshape(shape[:2])

    def run(self, layer: int, tokens: Tensor, choices: Tensor, scales: Tensor) -> Tensor:
        with self.lock:
            self.check_open()
            return self.compute(layer, tokens, choices, scales)

    def compute(self, layer: int, tokens: Tensor, choices: Tensor, scales: Tensor) -> Tensor:
        """`choices` index `numbers`."""
        with self.computing.running():
            return self.layers[layer].run(
                self._places[layer], self.numbers, tokens, choices, scales
            )


def allocate(size: int, device: Any) -> Tensor:
    if device.type != "cpu":
        return torch.empty(size, dtype=torch.uint8, device=device)
    memory = np.empty(size + ALIGNMENT, np.uint8)  # Unlike PyTorch, NumPy asks for huge pages.
    return torch.from_numpy(memory[-memory.ctypes.data % ALIGNMENT :][:size])
