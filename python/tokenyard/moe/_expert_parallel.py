"""Expert parallelism: the tokens go to the experts.

Ranks meet in rounds: a dispatch, the experts, a combine. To the group, every layer's experts have
numbers of their own, so a row says which layer it is for, and ranks need not be at the same one.
While a rank is not in a forward pass, a thread joins the rounds for it with an empty batch. Once it
has left, that thread sends every rank a farewell in each round; all stop when all have.
"""

import itertools
import threading
import time
from typing import Any

import numpy as np
import torch

from tokenyard import _ep, ep
from tokenyard._errors import Error
from tokenyard.moe._experts import Tensor, on
from tokenyard.moe._modules import Module
from tokenyard.moe._strategy import Local

MAX_TOKENS = 4096
MAX_TOP_K = 32
GRACE_S = 0.005  # generate() takes less than this between two forward passes.
LONGEST_NAP_S = 0.01


class Passes:
    """Watches whether a model is about to come to its next layer of experts."""

    def __init__(self, model: Module, longest_s: float) -> None:
        self._longest_s = longest_s  # No hook tells of a pass that Ctrl-C ended.
        self._outermost: int | None = None
        self._top = id(model)
        self.touch()
        for module in {model, model.base_model}:
            module.register_forward_pre_hook(self._begin)
            module.register_forward_hook(self._end, always_call=True)

    def touch(self) -> None:
        self._last = time.monotonic()

    def are_under_way(self) -> bool:
        patience = GRACE_S if self._outermost is None else self._longest_s
        return time.monotonic() < self._last + patience

    def _begin(self, module: Module, *_: object) -> None:
        self.touch()
        if self._outermost is None or id(module) == self._top:
            self._outermost = id(module)

    def _end(self, module: Module, *_: object) -> None:
        self.touch()
        if self._outermost == id(module):
            self._outermost = None


class ExpertParallel(Local):
    name = "ep"

    def join(self, model: Module, world: _ep.World, timeout: float, host: str) -> None:
        """Collective."""
        top_k = getattr(model.config.get_text_config(), "num_experts_per_tok", None)
        self._top_k = top_k if isinstance(top_k, int) else MAX_TOP_K
        self._first_farewell = len(self.layers) * self.experts
        firsts = range(0, self._first_farewell, self.experts)
        form = self.layers[0].form
        self._group = ep.Group(
            experts=self._first_farewell + world.size,
            top_k=self._top_k,
            hidden=form.hidden,
            dtype=form.dtype,
            max_tokens=MAX_TOKENS,
            world=world,
            device=self.device,
            placement=[
                [first + expert for first in firsts for expert in held]
                + [self._first_farewell + rank]
                for rank, held in enumerate(self.placement)
            ],
            timeout=timeout,
            host=host,
        )
        self._failure: BaseException | None = None
        self._passes = Passes(model, timeout / 2)
        self._last_rows = time.monotonic()
        self._stall_s = 0.0
        self._server = threading.Thread(target=self._serve, name="tokenyard-ep", daemon=True)
        self._server.start()

    def run(self, layer: int, tokens: Tensor, choices: Tensor, scales: Tensor) -> Tensor:
        ids = choices.numpy()
        if ids.shape[1] > self._top_k:
            hint = f"the ranks agreed on {self._top_k} when the model was loaded"
            raise Error(f"a token chose {ids.shape[1]} experts", hint)
        if (strays := ids[(ids < -1) | (ids > self.experts)]).size:
            hint = f"experts are numbered from 0; -1 and {self.experts} choose none"
            raise Error(f"a token chose expert {strays[0]}, and there are {self.experts}", hint)
        ids = np.where((ids < 0) | (ids == self.experts), -1, ids + layer * self.experts)
        if spare := self._top_k - ids.shape[1]:
            ids = np.pad(ids, ((0, 0), (0, spare)), constant_values=-1)
            scales = torch.nn.functional.pad(scales, (0, spare))
        rows = tokens.to(self.layers[layer].form.dtype)
        start = time.perf_counter()
        with self.lock:
            self.check_open()
            computed = self.computing.seconds()
            parts = [
                self._round(*(each[first : first + MAX_TOKENS] for each in (rows, ids, scales)))[0]
                for first in range(0, max(len(rows), 1), MAX_TOKENS)
            ]
            self._passes.touch()
            self._stall_s += time.perf_counter() - start - (self.computing.seconds() - computed)
        return joined(parts).to(tokens.dtype)

    def abandon(self) -> None:
        self._failure = Error("this rank is exiting", "see its output")
        self._server.join()
        self._group.close()

    def is_needed(self) -> bool:
        return self._server.is_alive()

    def figures(self) -> dict[str, Any]:
        return {"stall_s": self._stall_s, "buffer_bytes": self._group.buffer_bytes}

    def _round(self, tokens: Tensor, ids: Any, scales: Tensor) -> tuple[Tensor, int]:
        """Also returns how many ranks have left."""
        if isinstance(self._failure, Error):
            raise self._failure
        if self._failure is not None:
            raise Error(f"an exchange ended in {self._failure!r}", "load the model again")
        try:
            experts = torch.from_numpy(ids).to(self.device)
            handle = self._group.route(experts, scales, layout="rank_major")
            outputs, farewells = self._answer(handle, handle.dispatch(tokens))
            return handle.combine(outputs), farewells
        except BaseException as failure:
            self._failure = failure
            self._group.close()  # Or the others would wait for the rest of the round.
            raise

    def _answer(self, handle: ep.Handle, rows: Tensor) -> tuple[Tensor, int]:
        if len(rows) == 0:
            return rows.clone(), 0
        held, slots = len(self.numbers), handle.experts.cpu().numpy().astype(np.int64)
        farewell = len(self.layers)
        layers = slots.max(1) // held if held else np.full(len(rows), farewell)
        edges = [0, *(np.flatnonzero(np.diff(layers)) + 1).tolist(), len(rows)]
        parts, farewells = [], 0
        for first, end in itertools.pairwise(edges):
            if (layer := int(layers[first])) == farewell:
                farewells += end - first
                parts.append(torch.zeros_like(rows[first:end]))
                continue
            choices = torch.from_numpy(np.maximum(slots[first:end] - layer * held, -1))
            parts.append(self.compute(layer, rows[first:end], choices, handle.weights[first:end]))
            self._last_rows = time.monotonic()
        return joined(parts), farewells

    def _stand_in(self) -> bool:
        """One round with no tokens of our own. Returns whether all ranks have left."""
        ranks, form = len(self.placement), self.layers[0].form
        ids = np.full((ranks if self.has_left else 0, self._top_k), -1)
        ids[:, 0] = self._first_farewell + np.arange(len(ids))
        tokens = torch.zeros(len(ids), form.hidden, dtype=form.dtype, device=self.device)
        return self._round(tokens, ids, torch.zeros(ids.shape, device=self.device))[1] == ranks

    def _serve(self) -> None:
        with torch.no_grad(), on(self.device):
            while self._failure is None:
                if not self.has_left and self._passes.are_under_way():
                    time.sleep(2 * GRACE_S)
                    continue
                with self.lock:
                    try:
                        if self._stand_in():
                            return self._group.close()
                    except Exception:
                        return  # The next forward pass raises it.
                # A round in which all are idle ends at once.
                if (idle_s := time.monotonic() - self._last_rows) > 0.001:
                    time.sleep(min(idle_s / 20, LONGEST_NAP_S))


def joined(parts: list[Tensor]) -> Tensor:
    return parts[0] if len(parts) == 1 else torch.cat(parts)
