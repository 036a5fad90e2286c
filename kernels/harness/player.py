"""A peer as a player: one function of peers.py, or a plain copy. call.h has the protocol."""

import ctypes
import mmap
import os
import runpy
import signal
import sys
from typing import Any

import numpy

ARENA_DESCRIPTOR = 3
PLACE, UPLOAD, IDLE, RUN, DOWNLOAD = range(5)
TYPES = "float32", "bfloat16", "float16", "int32"
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4
DELAY_CYCLES = 4_000_000
Word = ctypes.c_int64


class Place(ctypes.Structure):
    _fields_ = (
        *((name, Word) for name in ("begin", "offset", "bytes", "end", "type")),
        ("dimensions", Word * 4),
        *((name, Word) for name in ("entries", "turn")),
    )


class Call(ctypes.Structure):
    _fields_ = (
        *((name, Word) for name in ("step", "threads", "arrays", "device_ns", "faulty_offset")),
        ("sizes", Word * 8),
        ("places", Place * 8),
    )


class Peer:
    def __init__(self, name: str, arena: mmap.mmap) -> None:
        self.name, self.peers = name, runpy.run_path("peers.py")
        self.call = Call.from_buffer(arena)
        self.bytes = numpy.frombuffer(arena, numpy.uint8)
        self.is_cuda = self.peers["IS_CUDA"]
        self.host: Any = self.bytes
        self.result: Any = None
        self.spare: Any = None
        if name == "numpy":
            blas = numpy.show_config("dicts")["Build Dependencies"]["blas"]
            print(f"numpy {numpy.__version__} on {blas['name']} {blas['version']}")
            self.library: Any = numpy
        else:
            import torch

            print("a copy of as many bytes" if name == "copy" else f"PyTorch {torch.__version__}")
            torch.set_grad_enabled(False)
            self.library, self.host = torch, torch.from_numpy(self.bytes)
        self.memory = self.host.cuda() if self.is_cuda else self.host
        if self.is_cuda:
            self.events = [self.library.cuda.Event(enable_timing=True) for _ in range(2)]

    def view(self, place: Place) -> Any:
        values = self.memory[place.offset : place.offset + place.bytes]
        shape = [size for size in place.dimensions if size]
        array = values.view(getattr(self.library, TYPES[place.type])).reshape(shape)
        return [array[(place.turn - i) % place.entries] for i in range(place.entries)] or array

    def place(self) -> None:
        self.places = self.call.places[: self.call.arrays]
        for place in self.places:
            self.bytes[place.begin : place.end : 4096] += 0
        self.arrays = [self.view(place) for place in self.places]
        if self.name == "copy" and self.spare is None:
            self.spare = self.memory.new_ones(2, sum(place.bytes for place in self.places) // 2)

    def compute(self) -> None:
        if self.name == "copy":
            self.spare[0].copy_(self.spare[1])
        else:
            self.result = self.peers[f"with_{self.name}"](
                self.library, *self.call.sizes[: self.peers["SIZES"]], *self.arrays
            )

    def run_on_gpu(self, with_kernel: bool) -> None:
        cuda = self.library.cuda
        start, end = self.events
        cuda._sleep(DELAY_CYCLES)  # So that Python's own time is not between the events.
        self.memory.new_zeros(4 * cuda.get_device_properties(0).L2_cache_size)
        start.record()
        if with_kernel:
            self.compute()
        end.record()
        cuda.synchronize()
        self.call.device_ns = round(1e6 * start.elapsed_time(end))

    def transfer(self, to: Any, source: Any) -> None:
        for place in self.places if self.is_cuda else ():
            to[place.begin : place.end] = source[place.begin : place.end]

    def take(self, step: int) -> None:
        if step == PLACE:
            self.place()
        elif step == UPLOAD:
            self.transfer(self.memory, self.host)
        elif step == DOWNLOAD:
            if self.result is not None:
                self.arrays[-1][...] = self.result
            self.result = None
            self.transfer(self.host, self.memory)
        elif self.is_cuda:
            self.run_on_gpu(step == RUN)
        else:
            self.compute()


def main() -> None:
    # Otherwise each large result is new pages, and a peer's time is mostly their faults.
    libc = ctypes.CDLL(None)
    libc.mallopt(M_MMAP_MAX, 0)
    libc.mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
    peer = Peer(sys.argv[1], mmap.mmap(ARENA_DESCRIPTOR, 0))
    sys.stdout.flush()
    while True:
        os.kill(os.getpid(), signal.SIGSTOP)
        peer.take(peer.call.step)


if __name__ == "__main__":
    main()
