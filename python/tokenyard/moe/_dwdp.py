"""Distributed weights: the experts come to the tokens. The work is in runtime/moe/dwdp."""

from typing import Any

import numpy as np
import torch

from tokenyard import _ep, _moe
from tokenyard._errors import Error
from tokenyard.moe._checkpoint import Checkpoint
from tokenyard.moe._experts import Tensor, on
from tokenyard.moe._modules import logger
from tokenyard.moe._stats import Peer
from tokenyard.moe._strategy import Strategy


class Loader:
    """Gives C++ the address of a record that is fresh from disk, or an error's words."""

    def __init__(self, checkpoint: Checkpoint, record_bytes: int) -> None:
        self._checkpoint = checkpoint
        self._record = torch.zeros(record_bytes, dtype=torch.uint8, device="cpu")
        self._layer = -1
        self.reloads_quietly = True

    def __call__(self, index: int, expert: int) -> int | tuple[str, str]:
        if not self.reloads_quietly:
            self.reloads_quietly = True
            logger.warning("note: a rank is lost, so its experts are read from disk from now on")
        if index != self._layer:
            self._checkpoint.close_files()  # Or all that was read would stay mapped.
        self._layer, layer = index, self._checkpoint.layers[index]
        try:
            with torch.inference_mode():
                layer.write(self._record, self._checkpoint.read(layer, expert))
        except Error as error:
            return error.message, error.hint
        except Exception as error:
            return f"cannot read expert {expert} of {layer.name}: {error!r}", "see the checkpoint"
        return int(self._record.data_ptr())


class Dwdp(Strategy):
    name = "dwdp"

    def __init__(
        self,
        checkpoint: Checkpoint,
        device: Any,
        world: _ep.World,
        placement: list[list[int]],
        **options: object,
    ) -> None:
        super().__init__(checkpoint, device, world.rank, placement)
        sizes = {"layers": len(self.layers), "experts": self.experts, "placement": placement}
        setup = sizes | {"expert_bytes": self.record_bytes} | options
        self._loader = Loader(checkpoint, self.record_bytes)
        with on(device):
            self._shares = _moe.shares(world.address, device.type == "cuda", setup, self._loader)
        checkpoint.close_files()
        self._loader.reloads_quietly = False
        self._places = np.zeros(self.experts, np.int64)

    def run(self, layer: int, tokens: Tensor, choices: Tensor, scales: Tensor) -> Tensor:
        with self.lock, on(self.device):
            self.check_open()
            self.computing.wait()  # The last layer's buffer is about to be filled again.
            self._shares.acquire(layer, choices.data_ptr(), choices.numel(), self._places)
            with self.computing.running():
                numbers = range(self.experts)
                return self.layers[layer].run(self._places, numbers, tokens, choices, scales)

    def leave(self) -> None:
        with self.lock, on(self.device):
            super().leave()
            self.computing.wait()
            self._shares.leave()

    def is_needed(self) -> bool:
        return self._shares.is_needed()

    def figures(self) -> dict[str, Any]:
        found = self._shares.report()
        return found | {"peers": tuple(Peer(*peer) for peer in found["peers"])}
