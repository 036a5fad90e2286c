import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch


@dataclass(frozen=True)
class Peer:
    """How a DWDP rank gets at the share of another."""

    way: str
    """own, in place, shared memory, mpi, tcp, cuda or cuda ipc."""
    fetched_bytes: int
    lost: bool


@dataclass(frozen=True)
class Stats:
    """Of one rank's expert layers, since they were loaded."""

    strategy: str
    rank: int
    ranks: int
    experts: tuple[int, ...]
    """That it owns, in every layer."""
    share_bytes: int
    compute_s: float
    buffer_bytes: int = 0
    fetch_s: float = 0
    """Copying weights, beside the computation or not."""
    stall_s: float = 0
    """Waiting for weights; or with EP, for the exchange and the other ranks."""
    hits: int = 0
    """Experts that were in a buffer already when a layer routed to them."""
    misses: int = 0
    reloads: int = 0
    """From disk, for lost owners."""
    peers: tuple[Peer, ...] = ()


class Stopwatch:
    """Adds up spans of a device's time, without making a GPU wait."""

    def __init__(self, device: Any) -> None:
        self._stream = (
            (lambda: torch.cuda.current_stream(device)) if device.type == "cuda" else None
        )
        self._seconds = 0.0
        self._events: deque[tuple[Any, Any]] = deque()

    @contextmanager
    def running(self) -> Iterator[None]:
        if self._stream is None:
            began = time.perf_counter()
            yield
            self._seconds += time.perf_counter() - began
            return
        start = self._stream().record_event(torch.cuda.Event(enable_timing=True))
        yield
        self._events.append(
            (start, self._stream().record_event(torch.cuda.Event(enable_timing=True)))
        )
        self._collect()

    def wait(self) -> None:
        """For the end of the last span."""
        if self._events:
            self._events[-1][1].synchronize()

    def seconds(self) -> float:
        self.wait()
        self._collect()
        return self._seconds

    def _collect(self) -> None:
        while self._events and self._events[0][1].query():
            start, end = self._events.popleft()
            self._seconds += start.elapsed_time(end) / 1000
