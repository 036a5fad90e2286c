"""experts_implementation="tokenyard": the kernels, on a stock model's own parameters."""

from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import torch
from torch.autograd.function import once_differentiable
from transformers.integrations.moe import ALL_EXPERTS_FUNCTIONS

from tokenyard.moe._experts import (
    TYPES,
    Form,
    Tensor,
    outside_graphs,
    read_batch,
    run_fused,
    table_of,
)
from tokenyard.moe._modules import Module, array_names, chosen, form_of, note_unfused, run_unfused


@dataclass(frozen=True)
class Known:
    """What is known of a module, for as long as its parameters stay where they are."""

    names: tuple[str, ...]
    places: object
    form: Form
    device: Any
    table: bytes | None  # None if the kernels cannot run it.


known: WeakKeyDictionary[Module, Known] = WeakKeyDictionary()


def obstacle(form: Form, arrays: list[Tensor]) -> str | None:
    first = arrays[0]
    for array, shape in zip(arrays, form.shapes, strict=False):
        if type(array) not in (torch.Tensor, torch.nn.Parameter):
            return f"its weights are a {type(array).__name__}"
        if array.dtype not in TYPES or array.dtype != form.dtype:
            return f"its weights are {array.dtype}"
        if array.device.type not in ("cpu", "cuda") or array.device != first.device:
            return f"its weights are on {array.device}"
        if array.shape != (len(first), *shape) or not array.is_contiguous():
            return "its weights are not dense stacks"
    return None


def learn(module: Module) -> tuple[Known, list[Tensor]]:
    """Also returns its arrays."""
    found = known.get(module)
    names = found.names if found else array_names(module)
    own = module._parameters  # Its __getattr__ is slow.
    arrays = [own[name] if name in own else getattr(module, name) for name in names]
    places = [(each.data_ptr(), each.dtype, each.shape, each.is_contiguous()) for each in arrays]
    if found and found.places == places:
        return found, arrays
    form, is_fused = form_of(module)
    table = None
    if reason := obstacle(form, arrays):
        note_unfused(type(module).__name__, reason)
    elif is_fused:
        table = table_of([[expert.data_ptr() for expert in array] for array in arrays])
    known[module] = Known(names, places, form, arrays[0].device, table)
    return known[module], arrays


def unfused(
    module: Module, choices: Tensor, tokens: Tensor, scales: Tensor, *arrays: Tensor
) -> Tensor:
    each = list(zip(*(array.unbind() for array in arrays), strict=True))
    experts = {expert: (expert, each[expert]) for expert in chosen(choices, len(each))}
    return run_unfused(module, experts, tokens, choices, scales)


class Recomputed(torch.autograd.Function):
    """The kernels keep nothing, so the backward pass computes the layer again in PyTorch."""

    @staticmethod
    def forward(
        context: Any, module: Module, found: Known, choices: Tensor, *inputs: Tensor
    ) -> Tensor:
        assert found.table is not None
        context.module = module
        context.save_for_backward(choices, *inputs)
        return run_fused(found.form, found.table, inputs[0], choices, inputs[1])

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        choices, *saved = context.saved_tensors
        needs = context.needs_input_grad[3:]
        inputs = [
            each.detach().requires_grad_(need) for each, need in zip(saved, needs, strict=True)
        ]
        with torch.enable_grad():
            output = unfused(context.module, choices, *inputs)
        if output.requires_grad:
            output.backward(gradient)
        return None, None, None, *(each.grad for each in inputs)


def forward(
    module: Module, hidden_states: Tensor, top_k_index: Tensor, top_k_weights: Tensor
) -> Tensor:
    tokens, experts, weights = hidden_states, top_k_index, top_k_weights
    found, arrays = learn(module)
    choices = read_batch(found.form, found.device, tokens, experts, weights)
    if found.table is None:
        return unfused(module, choices, tokens, weights, *arrays)
    if torch.is_grad_enabled():
        return Recomputed.apply(module, found, choices, tokens, weights, *arrays)
    return run_fused(found.form, found.table, tokens, choices, weights)


def register() -> None:
    ALL_EXPERTS_FUNCTIONS.register("tokenyard", outside_graphs(forward))
