"""Rings round the origin of a 2-D spectrum, and the frequencies that experts get from them."""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from tokenyard._errors import Error
from tokenyard.fourier._config import Allotment


@lru_cache(4)
def heights(outputs: int, inputs: int) -> NDArray[np.float32]:
    """For each bin of [outputs // 2 + 1, inputs], the share of the spectrum nearer the origin."""
    rows, columns = 2 * np.fft.rfftfreq(outputs), 2 * np.fft.fftfreq(inputs)
    squares = np.add.outer(np.float32(rows**2), np.float32(columns**2))
    # The area of a quarter circle within the unit square.
    beyond = np.sqrt(np.maximum(squares - 1, 0))
    area = beyond + squares * (math.pi / 4 - np.arctan(beyond))
    return np.minimum(area, 1 - 1e-6, dtype=np.float32)  # type: ignore[no-any-return]


def mirror_rows(outputs: int) -> list[int]:
    """The rows that hold their own mirror images."""
    return [0, outputs // 2] if outputs % 2 == 0 else [0]


def divide(total: int, shares: tuple[float, ...]) -> list[int]:
    """In proportion, with at least one each."""
    marks = np.cumsum([0, *shares]) / sum(shares) * (total - len(shares))
    return [1 + int(count) for count in np.diff(marks.round())]


def draw_frequencies(
    outputs: int,
    inputs: int,
    total: int,
    allotment: Allotment,
    banded: bool,
    random: np.random.Generator,
) -> list[NDArray[np.int64]]:
    """Each expert's [count, 2] rows and columns. No two are equal, or mirror images."""
    height = heights(outputs, inputs)
    is_free = np.ones(height.shape, bool)
    is_free[mirror_rows(outputs), inputs // 2 + 1 :] = False
    drawn = []
    for expert, count in enumerate(divide(total, tuple(allotment.shares))):
        low, high = allotment.edges[expert : expert + 2] if banded else (0, 1)
        bins = np.flatnonzero(is_free & (height >= low) & (height < high))
        if count > len(bins):
            sizes = f"{len(bins)} frequencies, and expert {expert} needs {count}"
            hint = "lower n_frequency or num_experts, or train so small a layer whole"
            raise Error(f"a band of a {outputs} by {inputs} layer has {sizes}", hint)
        chosen = np.sort(random.choice(bins, count, replace=False))
        is_free.flat[chosen] = False
        drawn.append(np.stack(np.divmod(chosen, inputs), axis=1))
    return drawn
