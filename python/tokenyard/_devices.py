"""The results of bench_device(), bench_models(), bench_report() and bench_memory()."""

from tokenyard._records import Record, Result, record


@record
class ProductTiming(Record):
    dtype: str
    rows: int
    inputs: int
    outputs: int
    tflops: float


@record
class DeviceBench(Result):
    """What bench_device() returns. A type that the device lacks has a rate of 0."""

    _headline = "name bf16_tflops memory_gb_per_s"

    name: str
    family: str
    price_per_hour: float
    memory_gib: float
    memory_gb_per_s: float
    bf16_tflops: float
    fp32_tflops: float
    fp8_tflops: float
    int8_tflops: float
    launch_us: float
    link_gb_per_s: float
    link_latency_us: float
    pytorch_version: str | None
    path: str | None
    products: tuple[ProductTiming, ...]


@record
class ModelsDevice(Record):
    label: str
    name: str
    host: str | None
    """None for one that was only predicted."""
    price_per_hour: float | None
    versions: dict[str, str]
    profile: str | None
    """The text of its GPU file."""


@record
class _Setting(Record):
    device: str
    network: str
    task: str
    framework: str
    mode: str
    keeps_memory: bool
    image_size: int


@record
class ModelCase(_Setting):
    """One step of a network. Measurements are None, or empty, unless the status is "ok"."""

    _headline = "device network task framework mode status median_ms predicted_ms"

    batch_size: int
    for_memory: bool
    """A short run, only for the line through peak memory."""
    status: str
    """ok, out_of_memory, timed_out, failed, or predicted for an absent device."""
    cause: str | None
    median_ms: float | None
    interval_ms: tuple[float, ...]
    steps: int | None
    first_step_ms: float | None
    peak_bytes: float | None
    parameters: int | None
    first_loss: float | None
    last_loss: float | None
    outputs: tuple[float, ...]
    predicted_ms: float | None
    prediction_error: float | None
    speedup: float | None
    """Over the same case on the baseline."""
    speed_over_pytorch: float | None
    speed_over_eager: float | None
    output_difference: float | None
    epoch_s: float | None
    epoch_cost: float | None


@record
class BatchPoint(Record):
    batch_size: float
    bytes: float


@record
class BatchLimit(Record):
    """With the ends of an 80% interval, where the points give them."""

    device: str
    batch_size: int
    low: int | None
    high: int | None


@record
class BatchFit(Record):
    fixed_bytes: float
    sample_bytes: float
    points: tuple[BatchPoint, ...]
    largest_batches: tuple[BatchLimit, ...]


@record
class MemoryFit(BatchFit, _Setting):
    """A BatchFit through the peaks of one network, task and framework."""


@record
class PaperStep(Record):
    """Training in PyTorch on a T4, beside arXiv 2603.20920."""

    network: str
    predicted_ms: float
    published_ms: float
    published_speedup: float


@record
class ModelsBench(Result):
    """What bench_models() and bench_report() return."""

    _headline = "verdict"

    version: int
    verdict: str
    baseline: str
    epoch_samples: int
    devices: tuple[ModelsDevice, ...]
    cases: tuple[ModelCase, ...]
    memory: tuple[MemoryFit, ...]
    paper: tuple[PaperStep, ...]


@record
class YearPoint(Record):
    year: float
    bytes: float
    interval_bytes: tuple[float, ...]
    """Of 80%; empty for a point that was given."""


@record
class MemoryTrend(Record):
    _headline = "degree projections"

    degree: int
    error_bytes: tuple[float, ...]
    """By degree, with each year left out in turn."""
    projections: tuple[YearPoint, ...]
    points: tuple[YearPoint, ...]
    curve: tuple[YearPoint, ...]


@record
class MemoryProjection(Result):
    """What bench_memory() returns. One of the two is None."""

    _headline = "trend batches"

    trend: MemoryTrend | None
    batches: BatchFit | None
