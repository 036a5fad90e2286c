"""Makes an adapter's modules, new or from a file, before anything in the model is changed."""

import copy
import dataclasses
from typing import Any

from torch import nn

from tokenyard._errors import Error
from tokenyard.fourier import _storage
from tokenyard.fourier._adapter import Adapter
from tokenyard.fourier._config import FourierConfig
from tokenyard.fourier._layers import (
    Switchboard,
    Trained,
    Variants,
    find_targets,
    find_trained,
    is_adapted,
    is_linear,
    is_within,
    own_modules,
    sizes_of,
)


def check_name(name: str) -> None:
    if not name or "." in name or hasattr(Variants(Switchboard()), name):
        raise Error(
            f"an adapter cannot be called {name!r}", "PyTorch keeps that name, and dots, for itself"
        )


def build(
    model: Any, name: str, config: FourierConfig, stored: _storage.Stored | None = None
) -> dict[str, nn.Module]:
    """By the name of their layer."""
    check_name(name)
    if not isinstance(config, FourierConfig):
        raise Error(f"the configuration is a {type(config).__name__}", "give a FourierConfig")
    modules, trained = own_modules(model), find_trained(model, config)
    built: dict[str, nn.Module] = {}
    for path in trained:
        for name_within, layer in modules.items():
            is_taken = name_within != path if isinstance(layer, Trained) else is_adapted(layer)
            if is_taken and is_within(name_within, [path]):
                raise Error(f"{path} holds an adapter, and cannot be trained whole", "leave it out")
        layer = modules[path]
        built[path] = copy.deepcopy(layer.original if isinstance(layer, Trained) else layer)
    targets = list(stored.layers[name]) if stored else find_targets(model, config, trained)
    for path in set(config.allotments) - set(targets):
        raise Error(f"there is an allotment for {path}, which is no target", "see target_modules")
    for path in targets:
        layer = modules.get(path)
        sizes = sizes_of(layer) if layer is not None and is_linear(layer) else None
        if sizes is None or (stored and stored.layers[name][path][:2] != sizes):
            raise Error(
                f"the adapter's {path} is not in this model, or has another shape",
                "give its base model",
            )
        count = stored.layers[name][path][2] if stored else config.n_frequency
        adapter = Adapter(*sizes, dataclasses.replace(config, n_frequency=count), path)
        built[path] = adapter.to(modules[path].weight.device)
    for path, module in built.items():
        if any(each.is_meta for each in module.parameters()):
            raise Error(f"{path} is offloaded, or not loaded", "load the model onto its devices")
    if stored:
        for path, module in built.items():
            _storage.fill(module, f"{path}.fourier.{name}.", stored.tensors)
            if isinstance(module, Adapter) and not module.is_valid():
                raise Error(
                    f"{path} has a bad scale, or frequencies outside its spectrum",
                    "the file is damaged",
                )
    return built
