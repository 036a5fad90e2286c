import functools
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from tokenyard._errors import Error
from tokenyard.fourier import _storage
from tokenyard.fourier._adapter import Adapter
from tokenyard.fourier._balancing import begin_pass, end_pass
from tokenyard.fourier._building import build, check_name
from tokenyard.fourier._config import FourierConfig
from tokenyard.fourier._layers import (
    Switchboard,
    Trained,
    Variants,
    add_update,
    is_conv1d,
    is_linear,
)


class FourierModel(nn.Module):
    """The methods that get_fourier_model() adds to a model. They have the names of peft's."""

    _board: Switchboard
    balance_loss: Tensor | None = None
    """Of the last pass in training, with its weight. A loss that the model returns includes it."""

    @staticmethod
    def from_pretrained(
        model: Any, name: str | os.PathLike[str], is_trainable: bool = False
    ) -> Any:
        """Gives the base `model` all adapters that were saved in a folder, or on Hugging Face."""
        stored = _storage.read(name)
        board = Switchboard()
        built = {
            each: build(model, each, config, stored) for each, config in stored.configs.items()
        }
        if stored.active not in built:
            raise Error(f"{name} has no adapter {stored.active!r}", "the file is damaged")
        take_over(model, board)
        for each, modules in built.items():
            model._attach(each, stored.configs[each], modules)
        model.set_adapter(stored.active, inference_mode=not is_trainable)
        return model.train(is_trainable)

    @property
    def active_adapter(self) -> str | None:
        return self._board.active

    @property
    def fourier_config(self) -> Mapping[str, FourierConfig]:
        return dict(self._board.configs)

    def add_adapter(self, adapter_name: str, config: FourierConfig) -> None:
        """It is frozen and idle until set_adapter()."""
        self._attach(adapter_name, config, build(self, adapter_name, config))

    def load_adapter(self, name: str | os.PathLike[str], adapter_name: str) -> None:
        """The saved adapter of that name, or else the one that was active."""
        stored = _storage.read(name)
        saved = adapter_name if adapter_name in stored.configs else stored.active
        config = stored.configs[saved]
        self._attach(adapter_name, config, build(self, saved, config, stored))

    def set_adapter(self, adapter_name: str, inference_mode: bool = False) -> None:
        """Makes it the one that is used, and that is trained."""
        self._check_known(adapter_name)
        self._board.active = adapter_name
        for variants in self._variants().values():
            for name, module in variants.items():
                module.requires_grad_(name == adapter_name and not inference_mode)

    def delete_adapter(self, adapter_name: str) -> None:
        self._check_known(adapter_name)
        if adapter_name == self._board.active:
            raise Error(f"{adapter_name!r} is in use", "set another first, or unload() them all")
        del self._board.configs[adapter_name]
        for variants in self._variants().values():
            if adapter_name in variants:
                del variants[adapter_name]

    @contextmanager
    def disable_adapter(self) -> Iterator[None]:
        """Within it, the model is the original."""
        board = self._board
        before, board.is_disabled = board.is_disabled, True
        try:
            yield
        finally:
            board.is_disabled = before

    def disable_adapters(self) -> None:
        self._board.is_disabled = True

    def enable_adapters(self) -> None:
        self._board.is_disabled = False

    def get_nb_trainable_parameters(self) -> tuple[int, int]:
        """And the number of all. A complex coefficient counts as two."""
        sizes = [(each.numel(), each.requires_grad) for each in self.parameters()]
        return sum(size for size, trains in sizes if trains), sum(size for size, _ in sizes)

    def print_trainable_parameters(self) -> None:
        trainable, total = self.get_nb_trainable_parameters()
        print(f"{trainable:,} of {total:,} parameters are trained ({trainable / total:.3%})")

    def save_pretrained(
        self,
        save_directory: str | os.PathLike[str],
        state_dict: Mapping[str, Tensor] | None = None,
        is_main_process: bool = True,
        **_: Any,
    ) -> None:
        """All adapters, and nothing of the base model. Options for formats and shards are moot."""
        if not is_main_process:
            return
        board, variants = self._board, self._variants()
        layers = {
            name: {
                layer: (adapter.inputs, adapter.outputs, len(adapter.coefficients))
                for layer, each in variants.items()
                if name in each and isinstance(adapter := each[name], Adapter)
            }
            for name in board.configs
        }
        state = self.state_dict() if state_dict is None else state_dict
        tensors = {key: tensor for key, tensor in state.items() if is_ours(key)}
        active = board.active or next(iter(board.configs))
        _storage.write(
            Path(save_directory), _storage.Stored(board.configs, active, layers, tensors)
        )

    @torch.no_grad()
    def merge_and_unload(self) -> Any:
        """Adds the active adapter to the weights, and returns the model without any."""
        active = self._board.in_use
        if active is None:
            raise Error(
                "the adapter is disabled", "merge it outside disable_adapter(), or unload()"
            )
        if self._board.configs[active].is_routed:
            reason = "its router gives each token another update, so no one matrix equals it"
            raise Error(
                f"{active!r} cannot be merged: {reason}",
                "train with router_bands=0, or num_experts=1",
            )
        layers = {
            name: self.get_submodule(name)
            for name, each in self._variants().items()
            if active in each
        }
        uses = [id(each) for _, each in self.named_parameters(remove_duplicate=False)]
        for name, layer in layers.items():
            if is_linear(layer) and (
                uses.count(id(layer.weight)) > 1 or not layer.weight.is_floating_point()
            ):
                raise Error(f"the weight of {name} is tied or quantized", "keep the adapter apart")
        for layer in layers.values():
            if isinstance(layer, Trained):
                was_tied = any(uses.count(id(each)) > 1 for each in layer.original.parameters())
                if was_tied and hasattr(self, "config"):
                    self.config.tie_word_embeddings = False
                layer.original = layer.current()
            else:
                delta = layer.fourier[active].delta_weight()
                layer.weight.copy_(layer.weight + (delta.T if is_conv1d(layer) else delta))
        return self.unload()

    def unload(self) -> Any:
        """Returns the model without any adapter. Its parameters stay frozen."""
        for name, variants in self._variants().items():
            layer = self.get_submodule(name)
            if isinstance(layer, Trained):
                self.set_submodule(name, layer.original)
            else:
                variants.hook.remove()
                del layer.fourier
        for hook in self._board.hooks:
            hook.remove()
        for name in "_board", "balance_loss":
            self.__dict__.pop(name, None)
        self.__class__ = type(self).__bases__[1]
        return self

    def _variants(self) -> dict[str, Variants]:
        modules = self.named_modules()
        return {
            name.removesuffix(".fourier"): each
            for name, each in modules
            if isinstance(each, Variants)
        }

    def _check_known(self, name: str) -> None:
        if not isinstance(name, str):
            raise Error(f"{name!r} is not a name", "one adapter is active at a time")
        if name not in self._board.configs:
            raise Error(
                f"there is no adapter {name!r}", f"there are {', '.join(self._board.configs)}"
            )

    def _attach(self, name: str, config: FourierConfig, modules: dict[str, nn.Module]) -> None:
        check_name(name)
        if name in self._board.configs:
            raise Error(f"there is an adapter {name!r} already", "give another name")
        self._board.configs[name] = config
        for path, module in modules.items():
            layer = self.get_submodule(path)
            if not isinstance(module, Adapter) and not isinstance(layer, Trained):
                self.set_submodule(path, layer := Trained(layer, self._board))
            elif not hasattr(layer, "fourier"):
                layer.fourier = Variants(self._board)
                layer.fourier.hook = layer.register_forward_hook(add_update, with_kwargs=True)
            layer.fourier[name] = module.requires_grad_(False).train(self.training)


def is_ours(key: str) -> bool:
    return ".fourier." in key


@functools.cache
def adapted_class(base: Any) -> type:
    """It has the base's name, which Trainer and generate() read."""

    def __getstate__(self: Any) -> dict[str, Any]:
        """A tensor of a graph cannot be copied."""
        return {**base.__getstate__(self), "balance_loss": None}

    members = {
        "__module__": base.__module__,
        "__getstate__": __getstate__,
        # So that Trainer, when it resumes, does not list them all as missing.
        "_keys_to_ignore_on_save": property(
            lambda self: {key for key in self.state_dict() if not is_ours(key)}
        ),
        # Trainer then calls this, which would tie a frozen weight to a trained copy.
        "tie_weights": lambda *_, **__: None,
    }
    return type(base.__name__, (FourierModel, base), members)


def take_over(model: Any, board: Switchboard) -> None:
    if isinstance(model, FourierModel):
        raise Error(
            "the model has FourierMoE adapters already", "use add_adapter() or load_adapter()"
        )
    model.requires_grad_(False)
    model.__class__ = adapted_class(model.__class__)
    model._board = board
    board.hooks = [
        model.register_forward_pre_hook(begin_pass),
        model.register_forward_hook(end_pass, with_kwargs=True),
    ]


def get_fourier_model(
    model: Any, config: FourierConfig | None = None, adapter_name: str = "default"
) -> Any:
    """Freezes the model, and adds an adapter that starts as no change.

    It is changed in place, keeps its class's name and methods, and gains those of FourierModel.
    """
    config = config or FourierConfig()
    modules = build(model, adapter_name, config)
    take_over(model, Switchboard())
    model._attach(adapter_name, config, modules)
    model.set_adapter(adapter_name)
    return model
