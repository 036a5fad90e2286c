"""Tables whose columns are NumPy arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from tokenyard._records import record

Floats = NDArray[np.float64]
Strings = NDArray[np.str_]

DTYPES: dict[object, Any] = {
    Floats: np.float64,
    Strings: np.str_,
    NDArray[np.bool_]: np.bool_,
    NDArray[np.int32]: np.int32,
    NDArray[np.int64]: np.int64,
}


@record
class Columns:
    def to_dict(self) -> dict[str, NDArray[Any]]:
        """The arrays by name, as pandas.DataFrame() takes them."""
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self):,} rows of {', '.join(self.to_dict())}>"

    @classmethod
    def _from(cls, columns: Mapping[str, Any]) -> Self:
        return cls(
            **{each.name: np.asarray(columns[each.name], DTYPES[each.type]) for each in fields(cls)}
        )


@record
class Requests(Columns):
    """The columns of `simulate --csv`, in order of arrival.

    For a request that failed, times are NaN, and routers and replicas -1.
    """

    id: NDArray[np.int64]
    class_name: Strings
    arrival_s: Floats
    input_tokens: NDArray[np.int64]
    output_tokens: NDArray[np.int64]
    status: Strings
    """Either "completed" or the reason for the failure."""
    met_slo: NDArray[np.bool_]
    router: NDArray[np.int32]
    replica: NDArray[np.int32]
    cached_tokens: NDArray[np.int64]
    preemptions: NDArray[np.int32]
    held_ms: Floats
    queued_ms: Floats
    ttft_ms: Floats
    tpot_ms: Floats
    """NaN also for fewer than two output tokens."""
    e2el_ms: Floats
    prefill_replica: NDArray[np.int32]
    """-1 without a prefill pool."""

    @classmethod
    def _from_core(cls, columns: Mapping[str, Any]) -> Self:
        if not columns:
            return cls._from({field.name: [] for field in fields(cls)})
        arrays = {
            name: spell_out(*column) if isinstance(column, tuple) else column
            for name, column in columns.items()
        }
        return cls._from({"id": np.arange(len(arrays["status"])), **arrays})


@record
class RunColumns(Columns):
    """Measured runs beside their predictions. A number that a run lacks is NaN."""

    source: Strings
    model: Strings
    gpu: Strings
    engine: Strings
    quantization: Strings
    fleet: Strings
    input_len: Floats
    output_len: Floats
    concurrency: Floats
    request_rate: Floats
    ttft_ms: Floats
    tpot_ms: Floats
    e2el_ms: Floats
    predicted_ttft_ms: Floats
    predicted_tpot_ms: Floats
    predicted_e2el_ms: Floats

    @classmethod
    def _from_rows(cls, rows: Sequence[object]) -> Self:
        names = [field.name for field in fields(cls)]
        return cls._from({name: [getattr(row, name) for row in rows] for name in names})


def spell_out(names: list[str], places: NDArray[np.integer[Any]]) -> Strings:
    # Every row is as wide as the longest name, so those that no row has are left out.
    used = np.bincount(places, minlength=len(names))
    words = np.array([name if used[place] else "" for place, name in enumerate(names)])
    return np.asarray(words[places])
