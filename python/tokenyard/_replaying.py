"""The results of replay(). docs/emulation.md defines them."""

from tokenyard._records import Result, record
from tokenyard._simulation import ClientMetrics


@record
class ReplayedClass(ClientMetrics):
    """Of one request class."""

    ttft_objective_ms: float | None
    tpot_objective_ms: float | None


@record
class Replay(ClientMetrics, Result):
    """How an endpoint served a workload."""

    _headline = "base_url model " + ClientMetrics._headline

    base_url: str
    endpoint: str
    model: str
    failure_statuses: dict[str, int]
    """How many requests failed with each HTTP status."""
    failure_examples: dict[str, str]
    """The first message for each of `failure_reasons` that had one."""
    max_send_lag_ms: float
    """The most by which a request left later than it was due."""
    request_rate: float | None
    seed: int
    classes: dict[str, ReplayedClass]
