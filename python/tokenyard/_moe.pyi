"""The classes of runtime/moe. Arrays are addresses, and one thread uses an object at a time."""

from collections.abc import Callable
from typing import Any, final

import numpy as np
from numpy.typing import NDArray

@final
class Form:
    """Type, hidden, inner, gating, transposed, activation, slope, limit and shift."""

    def __new__(cls, *fields: float) -> Form: ...

@final
class Experts:
    def run(self, form: Form, table: bytes, /, *batch_and_launch: int) -> None:
        """`table` has each expert's Weights; then Batch, scales_are_bf16, Launch."""

@final
class Shares:
    def acquire(
        self, layer: int, choices: int, count: int, places: NDArray[np.int64], /
    ) -> None: ...
    def report(self) -> dict[str, Any]: ...
    def leave(self) -> None: ...
    def is_needed(self) -> bool: ...

def experts(on_gpu: bool, /) -> Experts: ...
def shares(
    world: int,
    on_gpu: bool,
    setup: dict[str, object],
    load: Callable[[int, int], int | tuple[str, str]],
    /,
) -> Shares:
    """`load` gives an address, or an error's message and hint. The caller keeps it alive."""

def gather(world: int, mine: str, /) -> list[str]: ...
def check_placement(placement: list[list[int]], experts: int, /) -> None: ...
def bytes_at(address: int, size: int, gpu: int | None, /) -> Any: ...
def read_speed(address: int, size: int, threads: int, /) -> float: ...
