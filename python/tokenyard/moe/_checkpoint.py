"""Loads a model without its experts, and reads those one at a time."""

import os
import threading
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any

import torch
import transformers
from safetensors import SafetensorError, safe_open
from transformers import core_model_loading as loading

from tokenyard._errors import Error
from tokenyard.moe._experts import Tensor
from tokenyard.moe._layers import Layer
from tokenyard.moe._modules import Module, array_names, is_experts

HUB_OPTIONS = ("cache_dir", "force_download", "local_files_only", "revision", "subfolder", "token")
# Those that treat each expert alone.
CONVERSIONS = ("MergeModulelist", "Concatenate", "Transpose", "Interleave")

# Ranks may be threads, and transformers changes global settings while it loads.
loading_lock = threading.Lock()


@dataclass
class Source:
    """Where a stacked parameter comes from: by pattern, the files and names of its tensors."""

    converter: Any = None
    tensors: dict[str | None, list[tuple[str, str]]] = field(
        default_factory=lambda: defaultdict(list)
    )


def identity_of(path: str) -> tuple[int, ...]:
    status = os.stat(path)
    return status.st_ino, status.st_size, status.st_mtime_ns


class Checkpoint:
    def __init__(self) -> None:
        self.layers: list[Layer] = []
        self._sources: dict[str, Source] = {}
        self._identities: dict[str, tuple[int, ...]] = {}
        self._open: dict[str, Any] = {}
        self._files = ExitStack()

    def load_the_rest(self, name: Any, model_class: Any, options: dict[str, Any]) -> Module:
        """With transformers' own loader, so that all its options and conversions hold."""
        hub = {key: options[key] for key in HUB_OPTIONS if key in options}
        config = options.get("config") or transformers.AutoConfig.from_pretrained(name, **hub)
        if getattr(config, "quantization_config", None) or options.get("quantization_config"):
            raise Error(f"{name} is quantized", "use a checkpoint in bfloat16 or float32")
        stock = model_class or transformers.MODEL_FOR_CAUSAL_LM_MAPPING.get(type(config), None)
        if stock is None:
            raise Error(f"{name} is not a causal language model", "name its class in model_class")

        def load(model: Module, _: object, files: list[str], how: Any, *more: object) -> object:
            others = self._take_experts(model, files, how.weight_mapping or [])
            return stock._load_pretrained_model(model, others, files, how, *more)

        # transformers finds a model's conversions by the name and the module of its class.
        members = {"_load_pretrained_model": staticmethod(load), "__module__": stock.__module__}
        stand_in: Any = type(stock.__name__, (stock,), members)
        try:
            with loading_lock:
                model = stand_in.from_pretrained(name, **options)
        finally:
            self.close_files()
        model.__class__ = stock
        return model

    def read(self, layer: Layer, expert: int) -> list[Tensor]:
        """The expert's arrays, as they are stored: perhaps in another type, perhaps mapped."""
        return [
            self._read_array(f"{layer.name}.{name}", expert, layer.experts, shape)
            for name, shape in zip(array_names(layer.module), layer.shapes, strict=True)
        ]

    def close_files(self) -> None:
        self._open.clear()
        self._files.close()

    def _file(self, path: str) -> Any:
        if path not in self._open:
            try:
                if self._identities.setdefault(path, identity_of(path)) != identity_of(path):
                    raise Error(f"{path} has changed since the model was loaded", "load it again")
                self._open[path] = self._files.enter_context(safe_open(path, "pt"))
            except (OSError, SafetensorError) as error:
                raise Error(f"cannot read {path}: {error}", "download it again") from error
        return self._open[path]

    def _take_experts(self, model: Module, files: list[str], mapping: list[Any]) -> dict[str, Any]:
        """Takes their parameters out of the empty model, and returns the other tensors, unread."""
        self.layers = [
            Layer.of(name, each) for name, each in model.named_modules() if is_experts(each)
        ]
        if not self.layers:
            hint = "its experts must be of a class that has transformers' experts_implementation"
            raise Error(f"{type(model).__name__} has no layer of experts", hint)
        if not files or not all(str(path).endswith(".safetensors") for path in files):
            raise Error("the weights are not in safetensors files", "save the model again")
        self._sources = {
            f"{layer.name}.{name}": Source()
            for layer in self.layers
            for name in array_names(layer.module)
        }
        renamings = [each for each in mapping if isinstance(each, loading.WeightRenaming)]
        converters = [each for each in mapping if isinstance(each, loading.WeightConverter)]
        by_pattern = {pattern: each for each in converters for pattern in each.source_patterns}
        parameters, prefix = model.state_dict(), model.base_model_prefix
        paths: dict[str, str] = {}
        for path in map(os.path.abspath, files):
            paths |= dict.fromkeys(self._file(path).keys(), path)
        others = {}
        for key in sorted(paths, key=loading.dot_natural_key):
            target, pattern = loading.rename_source_key(
                key, renamings, converters, prefix, parameters
            )
            if target not in parameters and key in parameters:
                target, pattern = key, None
            if source := self._sources.get(target):
                source.converter = by_pattern.get(pattern)
                source.tensors[pattern].append((paths[key], key))
            else:
                others[key] = self._file(paths[key]).get_slice(key)
        for layer in self.layers:
            for name in array_names(layer.module):
                module = model.get_submodule(layer.name)
                delattr(module, name)
                setattr(module, name, torch.empty(0))  # For _init_weights.
        return others

    def _read_array(self, name: str, expert: int, experts: int, shape: tuple[int, ...]) -> Tensor:
        source = self._sources[name]
        steps = source.converter.operations if source.converter else []
        kinds = [type(step).__name__ for step in steps]
        if unknown := set(kinds) - set(CONVERSIONS):
            hint = "load it with transformers, and save it with save_original_format=False"
            raise Error(f"{name} needs {unknown.pop()}, which cannot be done by expert", hint)
        patterns = source.converter.source_patterns if source.converter else [None]
        found: Any = {}
        for pattern in patterns:
            tensors = source.tensors[pattern]
            if "MergeModulelist" in kinds:
                count = len(tensors)
                found[pattern] = [
                    self._file(path).get_tensor(key) for path, key in tensors[expert : expert + 1]
                ]
            else:
                stacks = [self._file(path).get_slice(key) for path, key in tensors]
                count = sum(stack.get_shape()[0] for stack in stacks)
                found[pattern] = [
                    stack[expert : expert + 1] for stack in stacks if count == experts
                ]
            if count != experts:
                hint = "a file is missing, or config.json is another model's"
                raise Error(f"the checkpoint has {count} experts for {name}, not {experts}", hint)
        for step in steps:
            if getattr(step, "check_dims", False):
                (array,) = first_of(found)
                fits = array.shape == shape
                step = loading.Transpose(*((0, 0) if fits else (step.dim0, step.dim1)))
            try:
                found = step.convert(found, patterns, source.converter.target_patterns)
            except RuntimeError as error:
                raise Error(
                    f"the parts of {name} do not fit: {error}", "download it again"
                ) from None
        array = first_of(found)[0]
        if array.shape != shape or array.element_size() < 2 or not array.is_floating_point():
            stored = f"{list(array.shape)} of {array.dtype}"
            raise Error(
                f"an expert of {name} is {stored}", f"config.json says {list(shape)}, unquantized"
            )
        return array


def first_of(found: dict[str, Any]) -> Tensor:
    """A stack of one expert. Conversions give a tensor, or a list of one."""
    value = next(iter(found.values()))
    return value[0] if isinstance(value, list) else value
