"""The result of design(). See docs/design.md."""

from tokenyard._records import Record, Result, record


@record
class DesignScore(Record):
    """Means over some runs."""

    objective: float
    required: dict[str, float]
    meets_requirements: bool
    dropped: int
    """Beyond those that the baseline drops."""
    starved: int


@record
class DesignTest(Record):
    """The baseline and the challenger on held-out traffic."""

    runs: int
    baseline: DesignScore
    challenger: DesignScore | None
    change: float | None
    """Of the objective, as a share of the baseline's."""
    change_interval: tuple[float, ...] | None
    fault: str | None


@record
class RequestGroup(Record):
    """The requests of a class, or of a range of prompt lengths."""

    name: str
    requests: int
    mean_e2el_ms: float
    p99_e2el_ms: float
    p99_ttft_ms: float
    slo_attainment: float


@record
class Diagnosis(Record):
    """Where the time went, on the test seeds."""

    mean_phase_ms: dict[str, float]
    preempted_share: float
    prefix_hit_rate: float
    kv_usage: float
    imbalance: float
    mean_replicas: float
    classes: tuple[RequestGroup, ...]
    prompt_lengths: tuple[RequestGroup, ...]


@record
class Ablation(Record):
    """The winner on the validation seeds, with one constant back at its default."""

    name: str
    value: float
    default: float
    at_default: DesignScore | None


@record
class DesignCandidate(Record):
    """A policy that was tried."""

    id: int
    parent: int | None
    context: int
    author: str
    hypothesis: str
    constants: dict[str, float]
    training: str
    validation: DesignScore | None
    fault: str | None


@record
class DesignCosts(Record):
    """Of all of a study's runs."""

    experiments: int
    experiment_s: float
    calls: int
    failed_calls: int
    prompt_tokens: int
    completion_tokens: int
    call_s: float


@record
class Design(Result):
    """What design() returns. Unless it `wins`, the files hold the baseline."""

    _headline = "wins objective module"

    wins: bool
    reason: str | None
    meets_requirements: bool
    objective: str
    requirements: tuple[str, ...]
    baseline: str
    challenger: int | None
    source: str | None
    module: str
    report: str
    serve_command: tuple[str, ...]
    warnings: tuple[str, ...]
    tests: dict[str, DesignTest]
    before: Diagnosis
    after: Diagnosis | None
    ablations: tuple[Ablation, ...]
    candidates: tuple[DesignCandidate, ...]
    endings: tuple[str, ...]
    costs: DesignCosts
