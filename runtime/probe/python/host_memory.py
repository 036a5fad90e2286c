"""This process's memory, and an end to it before the machine would swap."""

import contextlib
import ctypes
import os
import re
import threading
import time
from collections.abc import Callable
from pathlib import Path

WATCH_S = 0.05
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4


def keep_freed_memory() -> None:
    """As a GPU's allocator does. glibc returns it, and the next step then waits for new pages."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_TRIM_THRESHOLD, -1)
        mallopt(M_MMAP_MAX, 0)


def figure(file: str, name: str) -> int:
    found = re.search(rf"^{name}:\s*(\d+) kB", Path(file).read_text(), re.MULTILINE)
    return 1024 * int(found[1]) if found else 0


class HostMemory:
    """Counts from when it is made, so without the framework's own libraries."""

    def __init__(self) -> None:
        self._start = figure("/proc/self/status", "VmRSS")
        # Forgets the peak so far, and makes this the process that the kernel would kill.
        for name, value in ("clear_refs", "5"), ("oom_score_adj", "1000"):
            with contextlib.suppress(OSError):
                Path("/proc/self", name).write_text(value)

    def peak_bytes(self) -> int:
        return figure("/proc/self/status", "VmHWM") - self._start

    def watch(self, limit_bytes: float | None, on_excess: Callable[[], None]) -> None:
        limit = limit_bytes or 0.95 * figure("/proc/meminfo", "MemAvailable")

        def run() -> None:
            while self.peak_bytes() < limit:
                time.sleep(WATCH_S)
            on_excess()
            os._exit(0)

        threading.Thread(target=run, daemon=True).start()
