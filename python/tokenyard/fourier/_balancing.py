"""The loss that spreads tokens over the experts, as hooks round a model's forward pass."""

import warnings
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from tokenyard._errors import Error
from tokenyard.fourier._adapter import Routing
from tokenyard.fourier._layers import this_thread


def balance_loss(routing: Routing, mask: Tensor | None) -> Tensor:
    """1 if the load is even, and more if not, as in Switch Transformers. `mask` omits padding."""
    probabilities, choices = routing
    counts = torch.zeros_like(probabilities).scatter_(1, choices, 1 / choices.shape[1])
    if mask is None or mask.numel() != len(choices):
        return probabilities.shape[1] * counts.mean(0) @ probabilities.mean(0)
    weights = mask.flatten().to(probabilities)
    weights = weights / weights.sum().clamp(min=1)
    return probabilities.shape[1] * ((weights @ counts) * (weights @ probabilities)).sum()


def begin_pass(model: Any, _: object) -> None:
    board = model._board
    config = board.configs.get(board.in_use)
    board.routings.pop(this_thread(), None)
    if model.training and torch.is_grad_enabled():
        model.balance_loss = None
        if config and config.balance_weight:
            board.routings[this_thread()] = []


def end_pass(model: Any, _: object, named: dict[str, Any], output: Any) -> Any:
    board = model._board
    if not (routings := board.routings.pop(this_thread(), None)):
        return output
    if not all(each.probabilities.requires_grad for each in routings):
        hint = 'give the checkpointing {"use_reentrant": False}'
        raise Error("the routers ran without gradients, so they cannot be balanced", hint)
    losses = [balance_loss(each, named.get("attention_mask")) for each in routings]
    total = torch.stack([each.to(losses[0].device) for each in losses]).mean()
    total = board.configs[board.active].balance_weight * total
    labels, items = named.get("labels"), named.get("num_items_in_batch")
    if items is not None and labels is not None:
        # Trainer then sums over the batches that it accumulates, and does not average.
        total = total * ((labels != -100).sum() / items).to(total)
    model.balance_loss = total
    if isinstance(output, Mapping) and output.get("loss") is not None:
        output["loss"] = output["loss"] + total.to(output["loss"])  # type: ignore[index]
    elif isinstance(output, tuple) and isinstance(output[0], Tensor) and output[0].ndim == 0:
        output = output[0] + total.to(output[0]), *output[1:]
    elif items is not None:
        message = "the model gave no loss, so add model.balance_loss to the one that is trained on"
        warnings.warn(message, stacklevel=2)
    return output
