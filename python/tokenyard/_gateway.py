"""The result of admin()."""

from tokenyard._records import Record, Result, record


@record
class SeatedPolicy(Record):
    name: str
    id: str
    share: float | None
    """Of the requests, for a canary."""


@record
class SeatTraffic(Record):
    completed: int
    failed: int
    mean_ttft_ms: float | None
    mean_e2el_ms: float | None


@record
class GatewayBackend(Record):
    url: str
    state: str
    in_flight: int
    max_running: int
    models: tuple[str, ...]
    metrics: dict[str, float]


@record
class GatewayStatus(Result):
    """What admin() returns. to_dict() also has the autoscaler's `scaling`."""

    _headline = "policy canary held"

    policy: SeatedPolicy
    earlier_policies: tuple[SeatedPolicy, ...]
    faulted_policies: tuple[SeatedPolicy, ...]
    canary: SeatedPolicy | None
    shadow: SeatedPolicy | None
    since_canary: dict[str, SeatTraffic]
    """For "main" and "canary", while there is one."""
    backends: tuple[GatewayBackend, ...]
    held: int
