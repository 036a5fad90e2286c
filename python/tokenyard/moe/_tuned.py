"""A kernel from `tokenyard kernel moe`, in place of the built-in one."""

import ctypes
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import torch

from tokenyard._errors import Error

DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16}
SIGNATURE = "1 {} tokens,top_k,experts,hidden,inner x,choices,scales,up,down,y"
MOST_VALUES = 1 << 30

loaded: dict[Any, ctypes.CDLL] = {}  # By type.


def load_kernel(folder: str | os.PathLike[str] | None) -> None:
    """Uses the CPU kernel in `folder` for all plain SwiGLU experts of its type. None undoes it.

    It runs in this process, unconfined, and was compiled for the processor that tuned it.
    """
    if folder is None:
        return loaded.clear()
    path = Path(folder) / "kernel.so" if Path(folder).is_dir() else Path(folder)
    hint = "give the --out of `tokenyard kernel moe --target cpu`"
    try:
        # Under its own name, a library that was rebuilt since an earlier call would not be read.
        with tempfile.TemporaryDirectory() as scratch:
            library = ctypes.CDLL(shutil.copy(path, scratch))
        library.ty_kernel_signature.restype = ctypes.c_char_p
    except (AttributeError, OSError) as error:
        raise Error(f"cannot load {path}: {error}", hint) from None
    found = library.ty_kernel_signature().decode(errors="replace")
    dtypes = {SIGNATURE.format(name): dtype for name, dtype in DTYPES.items()}
    if found not in dtypes:
        raise Error(f"{path} is a kernel of another task, or version: {found!r}", hint)
    loaded[dtypes[found]] = library


def run_tuned(inner: int, table: bytes, rows: Any, choices: Any, scales: Any) -> Any:
    """None if the call is not one that the task covers."""
    library, ids = loaded.get(rows.dtype), choices.numpy()
    weights = np.frombuffer(table, np.intp).reshape(-1, 4)
    if library is None or weights[:, 2:].any():  # Biases.
        return None
    fits = 0 < ids.size * max(inner, rows.shape[1]) <= MOST_VALUES
    if not fits or ids.min() < -1 or ids.max() > len(weights):
        return None
    # Experts that no token chose may not have been fetched, and a kernel is free to read them.
    is_chosen = np.isin(np.arange(len(weights)), ids)
    if not is_chosen.any():
        return None
    weights = np.where(is_chosen[:, None], weights, weights[is_chosen.argmax()])
    output, factors = torch.empty_like(rows), scales.float().contiguous()
    arrays = ids.astype(np.int32), weights[:, 0].copy(), weights[:, 1].copy()
    narrow, up, down = (each.ctypes.data for each in arrays)
    library.ty_kernel_run(
        (ctypes.c_int64 * 5)(*ids.shape, len(weights), rows.shape[1], inner),
        (ctypes.c_void_p * 6)(
            rows.data_ptr(), narrow, factors.data_ptr(), up, down, output.data_ptr()
        ),
        torch.get_num_threads(),
        None,
    )
    return output
