"""Finds a model's layers, and attaches adapters to them."""

import re
import threading
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from tokenyard._errors import Error
from tokenyard.fourier._adapter import Routing
from tokenyard.fourier._config import HEADS, FourierConfig

# What model families call the attention's query and value, or the matrix that holds both.
USUAL_TARGETS = (
    ("q_proj", "v_proj", "q_b_proj", "kv_b_proj", "qkv_proj"),
    ("query", "value"),
    ("q_lin", "v_lin"),
    ("q", "v"),
    ("c_attn", "query_key_value", "Wqkv", "qkv"),
)


@dataclass
class Switchboard:
    """What all adapted layers of a model share."""

    configs: dict[str, FourierConfig] = field(default_factory=dict)
    active: str | None = None
    is_disabled: bool = False
    hooks: list[Any] = field(default_factory=list)
    routings: dict[int, list[Routing]] = field(default_factory=dict)
    """By thread, of the forward passes under way that want them."""

    @property
    def in_use(self) -> str | None:
        return None if self.is_disabled else self.active


def this_thread() -> int:
    return 0 if torch.compiler.is_compiling() else threading.get_ident()


class Variants(nn.ModuleDict):
    """A layer's modules, by the name of their adapter."""

    def __init__(self, board: Switchboard) -> None:
        super().__init__()
        self.board = board
        self.hook: Any = None

    def current(self) -> Any:
        return self._modules.get(self.board.in_use)


class Trained(nn.Module):
    """A module that each adapter trains a whole copy of."""

    def __init__(self, original: nn.Module, board: Switchboard) -> None:
        super().__init__()
        self.original = original
        self.fourier = Variants(board)

    def current(self) -> Any:
        copy = self.fourier.current()
        return self.original if copy is None else copy

    def forward(self, *values: Any, **named: Any) -> Any:
        return self.current()(*values, **named)

    def __getattr__(self, name: str) -> Any:
        try:
            return super().__getattr__(name)
        except AttributeError:
            if name.startswith("_") or name in ("original", "fourier"):
                raise
            return getattr(self.current(), name)


def is_conv1d(module: nn.Module) -> bool:
    """GPT-2's linear layer, whose weight is [inputs, outputs]."""
    return type(module).__name__ == "Conv1D" and hasattr(module, "nf")


def sizes_of(module: nn.Module) -> tuple[int, int]:
    """Inputs and outputs."""
    return (
        (module.nx, module.nf) if is_conv1d(module) else (module.in_features, module.out_features)
    )


def is_linear(module: nn.Module) -> bool:
    # nn.MultiheadAttention has one of that class, and never calls it.
    is_called = type(module).__name__ != "NonDynamicallyQuantizableLinear"
    return is_conv1d(module) or (isinstance(module, nn.Linear) and is_called)


def is_adapted(module: nn.Module) -> bool:
    return len(getattr(module, "fourier", ())) > 0


def ends_in(name: str, ends: Sequence[str]) -> bool:
    return any(name == end or name.endswith(f".{end}") for end in ends)


def own_modules(model: nn.Module) -> dict[str, nn.Module]:
    """Without what adapters have added, or stand in for."""
    found: dict[str, nn.Module] = {}
    for name, child in model.named_children():
        if isinstance(child, Variants):
            continue
        found[name] = child
        if not isinstance(child, Trained):
            found |= {f"{name}.{inner}": each for inner, each in own_modules(child).items()}
    return found


def find_trained(model: nn.Module, config: FourierConfig) -> list[str]:
    modules = own_modules(model)
    for end in config.modules_to_save:
        if not any(ends_in(name, [end]) for name in modules):
            raise Error(f"no module is called {end!r}", "see model.named_modules()")
    found = [
        name
        for name in modules
        if ends_in(name, [*config.modules_to_save, *HEADS[config.task_type]])
    ]
    return [name for name in found if not is_within(name.rpartition(".")[0], found)]


def is_within(name: str, parents: Sequence[str]) -> bool:
    return any(f"{name}.".startswith(f"{parent}.") for parent in parents)


def find_targets(model: nn.Module, config: FourierConfig, trained: Sequence[str]) -> list[str]:
    modules = {
        name: each for name, each in own_modules(model).items() if not is_within(name, trained)
    }
    linear = [name for name, module in modules.items() if is_linear(module)]
    given = config.target_modules
    if given is None:
        usual = ([name for name in linear if ends_in(name, ends)] for ends in USUAL_TARGETS)
        found = next(filter(None, usual), [])
    elif given == "all-linear":
        head = getattr(model, "get_output_embeddings", lambda: None)()
        heads = [
            name for name in modules if modules[name] is head or ends_in(name, HEADS["SEQ_CLS"])
        ]
        found = [name for name in linear if not is_within(name, heads)]
    elif isinstance(given, str):
        try:
            found = [
                name for name in modules if re.fullmatch(given, name) or ends_in(name, [given])
            ]
        except re.error as error:
            raise Error(f"target_modules is {given!r}: {error}", "give a list of names") from None
    else:
        found = [name for name in modules if ends_in(name, given)]
    choices = ", ".join(sorted({name.rpartition(".")[2] for name in linear}))
    if not found:
        raise Error(
            f"target_modules is {given!r}, and finds nothing", f"the linear layers are {choices}"
        )
    for end in given if isinstance(given, tuple) else ():
        if not any(ends_in(name, [end]) for name in found):
            warnings.warn(f"target_modules has {end!r}, which is none of {choices}", stacklevel=4)
    for name in set(found) - set(linear):
        kind = type(modules[name]).__name__
        raise Error(
            f"{name} is a {kind}, which takes no adapter", f"the linear layers are {choices}"
        )
    return found


def add_update(
    layer: nn.Module, values: tuple[Tensor, ...], named: dict[str, Tensor], output: Tensor
) -> Tensor:
    """A forward hook, so that the layer keeps its class, its attributes and its weights' names."""
    if (adapter := layer.fourier.current()) is None:
        return output
    update, routing = adapter(values[0] if values else next(iter(named.values())))
    routings = layer.fourier.board.routings.get(this_thread())
    if routings is not None and routing is not None and adapter.router_weight.requires_grad:
        routings.append(routing)
    return output + update.to(output.dtype)
