"""The results of bench_ep() and bench_moe()."""

from tokenyard._records import Record, Result, record


@record
class EpTiming(Record):
    """Median times of one dispatch and one combine. A baseline that could not run has None."""

    layout: str
    tokens: int
    written_bytes: float
    """What the layout makes one rank write; `copy_us` copies as much."""
    ours_us: float
    heap_us: float
    copy_us: float
    alltoallv_us: float | None
    gloo_us: float | None
    gloo_calls_us: float | None
    """Without the packing and summing round them."""


@record
class EpBench(Result):
    """What bench_ep() returns."""

    _headline = "device ranks hidden"

    device: str
    ranks: int
    hidden: int
    experts: int
    top_k: int
    dtype: str
    timings: tuple[EpTiming, ...]


@record
class LayerTiming(Record):
    """Median times of one layer of experts."""

    dtype: str
    tokens: int
    ours_ms: float
    transformers_ms: float
    transformers_back_end: str
    """The fastest of its own."""
    ggml_ms: float | None
    weights_gb_per_s: float
    """At which ours reads the chosen experts."""
    memory_gb_per_s: float


@record
class StrategyTiming(Record):
    """Prefill by all ranks together. Shares are of a rank's time, and bytes are one rank's."""

    tokens_per_s: float
    over_local: float
    predicted_over_local: float | None
    expert_bytes: int
    compute_share: float
    stall_share: float
    """In the layers of experts, but not computing."""


@record
class SweepCase(Record):
    input_len: int
    sigma: float
    steps: int
    """The prompts that each EP rank began."""
    imbalance: float
    """Of those: a step's longest, as a multiple of the mean."""
    strategies: dict[str, StrategyTiming]
    """local, ep, dwdp_in_place and dwdp_copying."""


@record
class MoeBench(Result):
    """What bench_moe() returns. A part that was not run is empty, or None."""

    _headline = "model"

    model: str
    threads: int | None
    layer: tuple[LayerTiming, ...]
    tokens_per_s: dict[str, float]
    """Of the whole model: ours_prefill, ours_decode, and the same of transformers."""
    ranks: int | None
    sweep: tuple[SweepCase, ...]
