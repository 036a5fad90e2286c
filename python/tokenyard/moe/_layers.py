"""A layer whose experts are records: runs of bytes that each hold one expert's arrays."""

import copy
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray

from tokenyard import _moe
from tokenyard.moe._experts import Form, Tensor, run_fused, table_of
from tokenyard.moe._modules import Module, array_names, chosen, form_of, run_unfused

ALIGNMENT = 256


@dataclass
class Layer:
    name: str
    module: Module
    """A shallow copy, so that the model can be freed while other ranks still need its experts."""
    experts: int
    form: Form
    is_fused: bool
    _last_table: tuple[bytes, bytes] = (b"", b"")

    @classmethod
    def of(cls, name: str, module: Module) -> "Layer":
        form, is_fused = form_of(module)
        form = replace(form, transposed=False)  # A few tokens read such records faster.
        _ = form.native  # Checks the type.
        return cls(name, copy.copy(module), len(module.down_proj), form, is_fused)

    @cached_property
    def shapes(self) -> tuple[tuple[int, ...], ...]:
        """Of an expert's arrays, as the module has them."""
        shapes = replace(self.form, transposed=self.module.is_transposed).shapes
        return shapes[: len(array_names(self.module))]

    @cached_property
    def offsets(self) -> list[int]:
        """Of its arrays in a record, and of the record's end."""
        sizes = (math.prod(shape) * self.form.dtype.itemsize for shape in self.shapes)
        return [0, *itertools.accumulate(-(-size // ALIGNMENT) * ALIGNMENT for size in sizes)]

    def arrays_in(self, record: Tensor) -> list[Tensor]:
        """Views of it, with the module's shapes."""
        values = record.view(self.form.dtype)
        arrays = [
            values[offset // values.itemsize :][: math.prod(shape)].view(shape)
            for offset, shape in zip(self.offsets[:-1], self.form.shapes, strict=False)
        ]
        return [array.t() for array in arrays] if self.module.is_transposed else arrays

    def write(self, record: Tensor, arrays: Sequence[Tensor]) -> None:
        for place, array in zip(self.arrays_in(record), arrays, strict=True):
            place.copy_(array)

    def run(
        self,
        places: NDArray[np.int64],
        numbers: Sequence[int],
        tokens: Tensor,
        choices: Tensor,
        scales: Tensor,
    ) -> Tensor:
        """`choices` index the records' addresses, and the experts' numbers in the model."""
        if self.is_fused:
            if (key := places.tobytes()) != self._last_table[0]:
                self._last_table = key, table_of([places + offset for offset in self.offsets[:-1]])
            return run_fused(self.form, self._last_table[1], tokens, choices, scales)
        experts = {}
        for choice in chosen(choices, len(places)):
            record = _moe.bytes_at(int(places[choice]), self.offsets[-1], tokens.device.index)
            experts[choice] = numbers[choice], self.arrays_in(torch.from_dlpack(record))
        return run_unfused(self.module, experts, tokens, choices, scales)
