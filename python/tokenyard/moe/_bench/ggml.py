"""A layer of experts as llama.cpp builds it on ggml's mul_mat_id, on our tensors' own memory."""

import ctypes
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tokenyard._errors import Error
from tokenyard.moe._experts import Tensor

TYPES = {torch.float32: 0, torch.int32: 26, torch.bfloat16: 30}
SPARE_BYTES = 32 << 20


class InitParams(ctypes.Structure):
    _fields_ = (("size", ctypes.c_size_t), ("memory", ctypes.c_void_p), ("no_alloc", ctypes.c_bool))


def find_folder(given: str | None) -> Path | None:
    if given is not None:
        return Path(given)
    found = find_spec("llama_cpp")
    return Path(found.origin).with_name("lib") if found and found.origin else None


class Ggml:
    def __init__(self, folder: Path) -> None:
        try:
            self._library = ctypes.CDLL(str(folder.absolute() / "libggml-cpu.so"))
        except OSError as error:
            raise Error(
                f"ggml does not load: {error}", "give the folder of libggml-cpu.so"
            ) from None
        self._library.ggml_init.argtypes = [InitParams]
        self._memory = np.zeros(0, np.uint8)
        self._call("cpu_init")

    def prepare(self, up: Tensor, down: Tensor, batch: list[Tensor]) -> Callable[[], Tensor]:
        """Builds the graph. What it returns runs it, once."""
        tokens, ids, weights = (
            batch[0].float(),
            batch[1].int().contiguous(),
            batch[2].float().contiguous(),
        )
        count, top_k = ids.shape
        hidden, wide = down.shape[1], up.shape[1]
        needed = 4 * count * top_k * (3 * wide + 5 * hidden) + SPARE_BYTES
        if len(self._memory) < needed:
            self._memory = np.ones(needed + 64, np.uint8)
        start = self._memory.ctypes.data + -self._memory.ctypes.data % 64
        context = self._call("init", InitParams(needed, start, False))
        buffers = []

        def build(name: str, *arguments: int) -> int:
            return self._call(name, context, *arguments)

        def borrow(array: Tensor) -> int:
            build("set_no_alloc", True)
            tensor = build("new_tensor_3d", TYPES[array.dtype], *array.shape[::-1])
            build("set_no_alloc", False)
            slack = array.data_ptr() % 64
            buffers.append(
                self._call(
                    "backend_cpu_buffer_from_ptr", array.data_ptr() - slack, array.nbytes + slack
                )
            )
            self._call("backend_tensor_alloc", buffers[-1], tensor, array.data_ptr())
            return tensor

        chosen = borrow(ids[None])
        rows = build("swiglu", build("mul_mat_id", borrow(up), borrow(tokens[:, None]), chosen))
        rows = build(
            "mul", build("mul_mat_id", borrow(down), rows, chosen), borrow(weights[..., None])
        )
        total, *parts = (
            build("view_2d", rows, hidden, count, 4 * hidden * top_k, 4 * hidden * choice)
            for choice in range(top_k)
        )
        for part in parts:
            total = build("add", total, part)
        graph = build("new_graph")
        self._call("build_forward_expand", graph, total)
        offset = self._call("get_data", total) - self._memory.ctypes.data
        result = torch.from_numpy(self._memory[offset:][: 4 * count * hidden].view(np.float32))

        def run(kept: object = (tokens, ids, weights)) -> Tensor:
            build("graph_compute_with_ctx", graph, torch.get_num_threads())
            for buffer in buffers:
                self._call("backend_buffer_free", buffer)
            build("free")
            return result.view(count, hidden)

        return run

    def _call(self, name: str, *arguments: Any) -> int:
        """Every number and pointer that these take fits a register."""
        function = getattr(self._library, f"ggml_{name}")
        function.restype = ctypes.c_int64
        return int(
            function(
                *(ctypes.c_int64(each) if isinstance(each, int) else each for each in arguments)
            )
        )
