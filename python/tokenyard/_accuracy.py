"""The results of validate() and calibrate(). docs/calibration.md describes them."""

from functools import cached_property

from tokenyard._columns import RunColumns
from tokenyard._records import Record, Result, record


@record
class Accuracy(Record):
    """Errors are |predicted / measured - 1|."""

    mean_error: float
    median_error: float
    bias: float
    """The median of predicted / measured - 1."""
    coverage: float | None
    """The share of measurements within their 80% interval."""


@record
class Score(Record):
    """Of a group of runs. A latency that none of them measured is None."""

    runs: int
    infeasible: int
    ttft: Accuracy | None
    tpot: Accuracy | None
    e2el: Accuracy | None


@record
class PredictedRun(Record):
    """A measured run beside its prediction. Latencies are means."""

    _headline = "source ttft_ms predicted_ttft_ms tpot_ms predicted_tpot_ms"

    source: str
    model: str
    gpu: str
    engine: str
    quantization: str
    fleet: str
    input_len: float
    output_len: float
    concurrency: int | None
    request_rate: float | None
    ttft_ms: float | None
    tpot_ms: float | None
    e2el_ms: float | None
    predicted_ttft_ms: float | None
    predicted_tpot_ms: float | None
    predicted_e2el_ms: float | None
    ttft_interval_ms: tuple[float, float] | None
    tpot_interval_ms: tuple[float, float] | None
    extrapolations: tuple[str, ...]
    infeasible: str | None
    """Why it could not be simulated."""


@record
class Predictions(Record):
    """Those of one profile for all the runs."""

    _headline = "summary"

    summary: Score
    by_model: dict[str, Score]
    by_gpu: dict[str, Score]
    by_engine: dict[str, Score]
    by_fleet: dict[str, Score]
    runs: tuple[PredictedRun, ...]

    @cached_property
    def columns(self) -> RunColumns:
        """`runs` as NumPy arrays."""
        return RunColumns._from_rows(self.runs)


@record
class Validation(Predictions, Result):
    """What validate() returns."""

    _headline = "profile summary"

    profile: str


@record
class CrossValidation(Predictions):
    """Each run is predicted by a fit that left out its group."""

    left_out: str
    groups: int


@record
class KernelAccuracy(Record):
    """Of the timings of one kind of kernel."""

    rows: int
    median_error_before: float
    median_error: float


@record
class Calibration(Result):
    """What calibrate() returns."""

    _headline = "prior profile before after"

    prior: str
    profile: str | None
    """The file that was written."""
    before: Predictions | None
    after: CrossValidation | None
    fitted: Predictions | None
    """On the very runs that the fit saw."""
    model_left_out: CrossValidation | None
    kernels: dict[str, KernelAccuracy]
