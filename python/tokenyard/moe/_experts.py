"""The fused layer, on PyTorch's tensors."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
import torch

from tokenyard import _moe
from tokenyard._errors import Error
from tokenyard.ep._group import number_of
from tokenyard.moe import _tuned

Tensor: TypeAlias = Any
Gating: TypeAlias = Literal["none", "concatenated", "interleaved"]

# In the order of their numbers in C++.
TYPES = (torch.float32, torch.bfloat16)
GATINGS = ("none", "concatenated", "interleaved")
ACTIVATIONS = ("silu", "gelu", "gelu_tanh", "relu", "relu2")
ARRAYS = ("up", "down", "up_bias", "down_bias")

# By GPU, or -1. Each has working memory, so calls at the same time need one each.
idle: defaultdict[int, list[_moe.Experts]] = defaultdict(list)


@dataclass(frozen=True)
class Gate:
    """activation(min(gate, limit)) * (clamp(up, -limit, limit) + shift)"""

    activation: Literal["silu", "gelu", "gelu_tanh", "relu", "relu2"] = "silu"
    slope: float = 1
    """SiLU is x * sigmoid(slope * x)."""
    limit: float = math.inf
    shift: float = 0


@dataclass(frozen=True)
class Form:
    """What all experts of a layer have in common."""

    dtype: Any
    hidden: int
    inner: int
    gating: Gating
    transposed: bool
    gate: Gate

    @classmethod
    def of(cls, down: Tensor, gating: Gating, transposed: bool, gate: Gate) -> "Form":
        rows, columns = down.shape[-2:]
        hidden, inner = (columns, rows) if transposed else (rows, columns)
        return cls(down.dtype, hidden, inner, gating, transposed, gate)

    @cached_property
    def shapes(self) -> tuple[tuple[int, ...], ...]:
        """Of one expert's ARRAYS."""
        wide = self.inner if self.gating == "none" else 2 * self.inner
        order = -1 if self.transposed else 1
        matrices = (wide, self.hidden)[::order], (self.hidden, self.inner)[::order]
        return *matrices, (wide,), (self.hidden,)

    @cached_property
    def is_plain(self) -> bool:
        return (self.gating, self.transposed, self.gate) == ("concatenated", False, Gate())

    @cached_property
    def native(self) -> _moe.Form:
        if self.dtype not in TYPES:
            raise Error(
                f"the experts are {self.dtype}", 'use float32 or bfloat16, as with dtype="bfloat16"'
            )
        gate = self.gate
        return _moe.Form(
            TYPES.index(self.dtype),
            self.hidden,
            self.inner,
            number_of("gating", self.gating, GATINGS),
            bool(self.transposed),
            number_of("activation", gate.activation, ACTIVATIONS),
            gate.slope,
            gate.limit,
            gate.shift,
        )


def on(device: Any) -> AbstractContextManager[object]:
    return torch.cuda.device(device) if device.type == "cuda" else nullcontext()


def table_of(columns: Sequence[Any]) -> bytes:
    """Each expert's Weights, from the addresses of each of ARRAYS. Biases may be left out."""
    table = np.zeros((len(ARRAYS), len(columns[0])), np.intp)
    table[: len(columns)] = columns
    return table.tobytes("F")


def dense(array: Tensor, dtype: Any) -> Tensor:
    # Each layer's weights push PyTorch out of the caches, so even an idle operator is slow.
    if array.dtype is dtype and array.is_contiguous() and not array.is_neg():
        return array
    return array.resolve_neg().to(dtype).contiguous()


def read_batch(form: Form, device: Any, tokens: Tensor, choices: Tensor, scales: Tensor) -> Tensor:
    """Checks a batch, and returns its choices as the kernels want them: in host memory."""
    rows, ids = tokens.shape, choices.shape
    if len(rows) != 2 or rows[1] != form.hidden:
        raise Error(f"the tokens have the shape {list(rows)}", f"give [tokens, {form.hidden}]")
    if len(ids) != 2 or ids[0] != rows[0] or ids != scales.shape:
        shapes = f"the experts' ids are {list(ids)} and their weights {list(scales.shape)}"
        raise Error(shapes, f"both must be [{rows[0]}, top_k]")
    if choices.dtype.is_floating_point:
        raise Error(f"the experts' ids are {choices.dtype}", "give integers; weights come second")
    for place in tokens.device, scales.device:
        if place != device:
            raise Error(f"the batch is on {place}, and the experts on {device}", "move it there")
    return dense(choices if choices.is_cpu else choices.cpu(), torch.int64)


def run_fused(form: Form, table: bytes, tokens: Tensor, choices: Tensor, scales: Tensor) -> Tensor:
    """On a batch that read_batch() has seen. The result has the tokens' type."""
    rows, gpu = dense(tokens, form.dtype), tokens.get_device()
    if _tuned.loaded and gpu < 0 and form.is_plain:
        tuned = _tuned.run_tuned(form.inner, table, rows, choices, scales)
        if tuned is not None:
            return tuned.to(tokens.dtype)
    is_narrow = gpu < 0 and scales.dtype is torch.bfloat16
    scales = dense(scales, torch.bfloat16 if is_narrow else torch.float32)
    output = torch.empty_like(rows)
    arrays = rows.data_ptr(), choices.data_ptr(), scales.data_ptr(), output.data_ptr()
    call = *choices.shape, *arrays, is_narrow
    if gpu < 0:
        kernels = take_kernels(gpu)
        kernels.run(form.native, table, *call, torch.get_num_threads(), 0)
    else:
        with torch.cuda.device(gpu):
            kernels = take_kernels(gpu)
            kernels.run(form.native, table, *call, 1, torch.cuda.current_stream().cuda_stream)
    idle[gpu].append(kernels)
    return output if rows is tokens else output.to(tokens.dtype)


def take_kernels(gpu: int) -> _moe.Experts:
    try:
        return idle[gpu].pop()
    except IndexError:
        return _moe.experts(gpu >= 0)


def outside_graphs(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """torch.compiler.disable, which costs time on every call, only for a compiled caller."""
    disabled = torch.compiler.disable(function)

    def choose(*values: Any, **named: Any) -> Tensor:
        return (disabled if torch.compiler.is_compiling() else function)(*values, **named)

    return choose


def refuse_gradients(*tensors: Tensor) -> None:
    if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors):
        hint = 'use torch.no_grad(); to train, give transformers experts_implementation="tokenyard"'
        raise Error("these experts have no backward pass", hint)


class Experts:
    """A layer of experts that may each lie anywhere. They are read in place, and never copied.

    Args:
        up: For each expert a contiguous [2 * inner, hidden], or with no gating [inner, hidden].
        down: For each a contiguous [hidden, inner]. All are float32, or all bfloat16.
        up_bias, down_bias: For each, one value for each output.
        gating: Where `up` has its gate: in the first half, in the even rows, or nowhere.
        transposed: Matrices are [inputs, outputs].
    """

    def __init__(
        self,
        up: Sequence[Tensor],
        down: Sequence[Tensor],
        *,
        up_bias: Sequence[Tensor] | None = None,
        down_bias: Sequence[Tensor] | None = None,
        gate: Gate | None = None,
        gating: Gating = "concatenated",
        transposed: bool = False,
    ) -> None:
        if len(down) == 0 or down[0].ndim != 2:
            raise Error("`down` is not a list of matrices", "give one for each expert")
        form = self._form = Form.of(down[0], gating, transposed, gate or Gate())
        self._device = down[0].device
        if self._device.type not in ("cpu", "cuda"):
            raise Error(f"the experts are on {self._device}", "use a CPU or a CUDA GPU")
        _ = form.native  # Checks the type and the names.
        columns = []
        self._kept = []
        for column, arrays in enumerate((up, down, up_bias, down_bias)):
            if arrays is None and column >= 2:
                columns.append([0] * len(down))
                continue
            if arrays is None or len(arrays) != len(down):
                raise Error(
                    f"`{ARRAYS[column]}` is not {len(down)} long", "give one for each expert"
                )
            for expert, array in enumerate(arrays):
                self._check(array, f"{ARRAYS[column]}[{expert}]", form.shapes[column])
            columns.append([array.data_ptr() for array in arrays])
            self._kept += [array.detach() for array in arrays]
        self._table = table_of(columns)

    def __call__(self, tokens: Tensor, experts: Tensor, weights: Tensor) -> Tensor:
        """For each of [tokens, hidden], the weighted sum of its [tokens, top_k] experts' outputs.

        -1 and the number of experts choose none.
        """
        refuse_gradients(tokens, weights)
        choices = read_batch(self._form, self._device, tokens, experts, weights)
        return run_fused(self._form, self._table, tokens, choices, weights)

    def _check(self, array: Tensor, name: str, shape: tuple[int, ...]) -> None:
        wanted = f"{list(shape)} of {self._form.dtype} on {self._device}"
        found = f"{list(array.shape)} of {array.dtype} on {array.device}"
        if found != wanted:
            raise Error(f"{name} is {found}", f"to go with down[0], it must be {wanted}")
        if not array.is_contiguous():
            raise Error(f"{name} has gaps", "make it contiguous, or see `transposed`")
