"""What transformers' experts modules are, in our terms."""

import itertools
import logging
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, TypeAlias

import torch
from torch.nn import functional

from tokenyard.moe._experts import GATINGS, Form, Gate, Gating, Tensor

Module: TypeAlias = Any

logger = logging.getLogger("tokenyard")

FORMULAS: dict[Any, Callable[[Tensor, float], Tensor]] = {
    "silu": lambda x, slope: x * torch.sigmoid(slope * x),
    "gelu": lambda x, _: functional.gelu(x),
    "gelu_tanh": lambda x, _: functional.gelu(x, approximate="tanh"),
    "relu": lambda x, _: x.relu(),
    "relu2": lambda x, _: x.relu().square(),
}


def is_experts(module: Module) -> bool:
    """Whether @use_experts_implementation made its class."""
    return all(hasattr(module, flag) for flag in ("has_gate", "has_bias", "is_transposed"))


def array_names(module: Module) -> tuple[str, ...]:
    """Of its stacked parameters, in the order of ARRAYS."""
    matrices = "gate_up_proj" if module.has_gate else "up_proj", "down_proj"
    return *matrices, *(f"{name}_bias" for name in matrices if module.has_bias)


def apply_gate(module: Module, projected: Tensor) -> Tensor:
    return module._apply_gate(projected) if module.has_gate else module.act_fn(projected)


def evaluate(gate: Gate, gating: Gating, projected: Tensor) -> Tensor:
    if gating == "none":
        return FORMULAS[gate.activation](projected.clamp(max=gate.limit), gate.slope)
    is_halved = gating == "concatenated"
    values, up = projected.chunk(2, -1) if is_halved else (projected[:, ::2], projected[:, 1::2])
    return evaluate(gate, "none", values) * (up.clamp(-gate.limit, gate.limit) + gate.shift)


def candidates(module: Module) -> Iterator[tuple[Gating, Gate]]:
    def constants(suffix: str) -> list[float]:
        named = (value for name, value in vars(module).items() if name.endswith(suffix))
        return [float(value) for value in named if isinstance(value, int | float)]

    gatings: Sequence[Any] = GATINGS[1:] if module.has_gate else GATINGS[:1]
    slopes, limits = [1.0, *constants("alpha")], [math.inf, *constants("limit")]
    for gating, *fields in itertools.product(gatings, FORMULAS, slopes, limits, (0, 1)):
        yield gating, Gate(*fields)


def recognise_gate(module: Module) -> tuple[Gating, Gate] | None:
    """By what it computes, since each model spells it in its own way."""
    learns = any(True for child in module.children() for _ in child.parameters())
    if learns or getattr(module, "has_post_expert_norm", False):
        return None
    inner = module.down_proj.shape[-2 if module.is_transposed else -1]
    shape = max(2, 2048 // inner), inner * (2 if module.has_gate else 1)
    with torch.device("cpu"), torch.no_grad(), torch.autocast("cpu", enabled=False):
        draws = torch.randn(
            2, *shape, generator=torch.Generator().manual_seed(0), dtype=torch.float32
        )
        probe = draws[0] * (3 * draws[1]).exp()  # From tiny to well past any limit.
        wanted = apply_gate(module, probe.clone())
        for gating, gate in candidates(module):
            found = evaluate(gate, gating, probe)
            # An activation's own rounding grows with what it is multiplied by.
            scale = evaluate(Gate("relu", limit=gate.limit, shift=1), gating, probe.abs() + 1)
            if (
                found.shape == wanted.shape
                and ((found - wanted).abs() <= 2e-6 * (scale + found.abs())).all()
            ):
                return gating, gate
    return None


def form_of(module: Module) -> tuple[Form, bool]:
    """Also whether the fused kernels compute it. If not, only the shapes mean anything."""
    found = recognise_gate(module)
    gating, gate = found or ("concatenated" if module.has_gate else "none", Gate())
    if found is None:
        note_unfused(type(module).__name__, "its gate or norm is not one that the kernels have")
    return Form.of(module.down_proj, gating, module.is_transposed, gate), found is not None


@cache
def note_unfused(name: str, reason: str) -> None:
    logger.warning("note: %s runs on PyTorch's operators: %s", name, reason)


def run_unfused(
    module: Module,
    experts: Mapping[int, tuple[int, Sequence[Tensor]]],
    tokens: Tensor,
    choices: Tensor,
    scales: Tensor,
) -> Tensor:
    """`experts` has, for each id in `choices`, its number in the model and its arrays."""

    def project(rows: Tensor, matrix: Tensor, bias: Tensor | None = None) -> Tensor:
        return functional.linear(rows, matrix.T if module.is_transposed else matrix, bias)

    total = torch.zeros_like(tokens, dtype=torch.promote_types(tokens.dtype, torch.float32))
    for choice, (number, arrays) in experts.items():
        token, which = (index.to(tokens.device) for index in torch.where(choices == choice))
        rows = project(tokens[token].to(arrays[0].dtype), *arrays[::2])
        rows = project(apply_gate(module, rows), *arrays[1::2])
        if getattr(module, "has_post_expert_norm", False):
            rows = module._apply_post_expert_norm(rows, torch.full_like(token, number))
        total = total.index_add(0, token, rows.to(total.dtype) * scales[token, which, None])
    return total.to(tokens.dtype)


def chosen(choices: Tensor, experts: int) -> list[int]:
    return [expert for expert in choices.unique().tolist() if 0 <= expert < experts]
