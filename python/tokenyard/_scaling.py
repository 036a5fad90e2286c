"""The results of forecast(), and of simulate() with an autoscaler. See docs/autoscaling.md."""

from tokenyard._records import Record, Result, record


@record
class ScalingBin(Record):
    """A stretch of a run. Replicas are means, and loads are counted in full replicas."""

    time_s: float
    duration_s: float
    requests: int
    slo_attainment: float | None
    """Of the requests that arrived in it."""
    load: float
    forecast: float | None
    """Made a start-up time earlier."""
    forecast_upper: float | None
    ready: float
    starting: float
    draining: float
    gpu_hours: float
    cost: float


@record
class Scaling(Record):
    """An autoscaler's settings, and what it did."""

    _headline = "mean_replicas most_replicas starts"

    margin: float
    hpa_target: float | None
    replica_capacity: str | None
    startup_time: float
    min_replicas: int
    max_replicas: int
    mean_replicas: float
    """That were paid for: ready, starting or draining."""
    fewest_replicas: int
    most_replicas: int
    starts: int
    stops: int
    failures: int
    bin_s: float
    over_time: tuple[ScalingBin, ...]


@record
class ForecastScore(Record):
    """Of one method."""

    pinball_loss: float
    coverage: float
    """The share of loads that were at most the upper quantile."""
    mean_error: float
    """Of the median."""


@record
class ForecastStep(Record):
    """A load, and its forecast from a horizon earlier."""

    time_s: float
    load: float | None
    forecast: float | None
    forecast_upper: float | None
    weights: dict[str, float]


@record
class Forecast(Result):
    """A backtest. Scores are by method: "blend", "last_value", "seasonal" and "lstm"."""

    _headline = "horizon_s quantile scores"

    step_s: float
    horizon_s: float
    quantile: float
    seed: int
    scored: int
    scores: dict[str, ForecastScore]
    second_half_scores: dict[str, ForecastScore]
    steps: tuple[ForecastStep, ...]
