"""Adapters on disk: one safetensors file, with their configurations in its header.

It has the name under which Trainer looks for weights, so that it can resume from one.
"""

import dataclasses
import json
import os
import tempfile
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from tokenyard._errors import Error
from tokenyard.fourier._config import Allotment, FourierConfig

FILE_NAME = "model.safetensors"
HEADER_KEY = "tokenyard.fourier"
VERSION = 1


@dataclasses.dataclass
class Stored:
    configs: dict[str, FourierConfig]
    active: str
    layers: dict[str, dict[str, tuple[int, int, int]]]
    """By adapter and module: inputs, outputs and coefficients."""
    tensors: dict[str, Tensor]


def holds_other_weights(path: Path) -> bool:
    try:
        with safe_open(path, "pt") as file:
            return HEADER_KEY not in (file.metadata() or {})
    except (OSError, SafetensorError):
        return path.exists()


def write(folder: Path, stored: Stored) -> None:
    path = folder / FILE_NAME
    if (folder / "config.json").exists() or holds_other_weights(path):
        raise Error(f"{folder} holds a model", "give the adapter a folder of its own")
    configs = {name: dataclasses.asdict(config) for name, config in stored.configs.items()}
    header = {
        "version": VERSION,
        "configs": configs,
        "active": stored.active,
        "layers": stored.layers,
    }
    tensors = {
        name: tensor.detach().cpu().contiguous().clone() for name, tensor in stored.tensors.items()
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".saving-", dir=folder) as scratch:
            draft = Path(scratch) / FILE_NAME
            save_file(tensors, draft, {"format": "pt", HEADER_KEY: json.dumps(header)})
            with draft.open("rb") as file:
                os.fsync(file.fileno())
            draft.replace(path)
    except (OSError, SafetensorError) as error:
        raise Error(f"cannot write {path}: {error}", "what was there is unchanged") from error


def locate(name: str | os.PathLike[str]) -> Path:
    if (path := Path(name)).exists() or path.is_absolute() or len(path.parts) != 2:
        return path if path.is_file() else path / FILE_NAME
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(str(name), FILE_NAME))
    except Exception as error:
        raise Error(
            f"there is no folder {name}, and Hugging Face does not give it", "check the name"
        ) from error


def config_from(fields: dict[str, Any]) -> FourierConfig:
    allotments = {name: Allotment(**each) for name, each in fields["allotments"].items()}
    fields["allotments"] = allotments
    return FourierConfig(**fields)


def read(name: str | os.PathLike[str]) -> Stored:
    path, hint = locate(name), "give a folder that save_pretrained() of a FourierModel wrote"
    try:
        with safe_open(path, "pt") as file:
            if HEADER_KEY not in (file.metadata() or {}):
                raise Error(f"{path} is not a FourierMoE adapter", hint)
            header = json.loads(file.metadata()[HEADER_KEY])
            if header["version"] != VERSION:
                versions = f"version {header['version']}, and this release reads {VERSION}"
                raise Error(f"{path} has {versions}", "upgrade Tokenyard")
            configs = {adapter: config_from(each) for adapter, each in header["configs"].items()}
            layers = {
                adapter: {
                    layer: (int(a), int(b), int(c))
                    for layer, (a, b, c) in header["layers"][adapter].items()
                }
                for adapter in configs
            }
            keys = file.keys()
            tensors = {key: file.get_tensor(key).clone() for key in keys}
            return Stored(configs, header["active"], layers, tensors)
    except (OSError, SafetensorError) as error:
        raise Error(f"cannot read {path}: {error}", hint) from error
    except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
        raise Error(f"the header of {path} is damaged: {error!r}", hint) from error


def fill(module: Any, prefix: str, tensors: dict[str, Tensor]) -> None:
    """Loads the tensors whose names have that prefix, which must be all that the module has."""
    own = {
        key.removeprefix(prefix): tensor
        for key, tensor in tensors.items()
        if key.startswith(prefix)
    }
    try:
        module.load_state_dict(own)
    except RuntimeError as error:
        cause = " ".join(str(error).split("\n")[1].split())
        raise Error(
            f"{prefix[:-1]} does not fit: {cause}", "the adapter is another model's"
        ) from None
