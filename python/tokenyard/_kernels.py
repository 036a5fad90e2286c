"""The result of kernel(). See docs/kernels.md."""

from tokenyard._designing import DesignCosts
from tokenyard._records import Record, Result, record


@record
class KernelPeer(Record):
    """A library that was timed in turns with the kernel."""

    title: str
    ms: float | None
    speedup: float | None
    """The kernel's speed over the peer's."""
    fault: str | None


@record
class KernelStep(Record):
    """A kernel that was tried."""

    id: int
    parent: int | None
    author: str
    hypothesis: str
    constants: dict[str, float]
    result: str
    fault: str | None
    remarks: tuple[str, ...]


@record
class Kernel(Result):
    """What kernel() returns. On the emulator it has no time and no speed."""

    _headline = "task verdict ms source"

    task: str
    target: str
    dtype: str
    shape: dict[str, int]
    device: str
    arch: str | None
    verdict: str
    step: int | None
    source: str | None
    library: str | None
    harness: str
    report: str
    ms: float | None
    gflops: float | None
    gb_per_s: float | None
    error: float | None
    tolerance: float
    registers: int | None
    spill_bytes: int | None
    sanitizer: str | None
    peers: dict[str, KernelPeer]
    steps: tuple[KernelStep, ...]
    ending: str | None
    costs: DesignCosts
