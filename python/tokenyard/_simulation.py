"""The results of simulate(). docs/simulation.md defines the metrics."""

from collections.abc import Iterator

from tokenyard._columns import Requests
from tokenyard._records import Record, Result, record
from tokenyard._scaling import Scaling


@record
class Layout(Record):
    """How one replica is spread over its GPUs."""

    tp: int
    pp: int
    dp: int
    ep: int
    dwdp: int


@record
class Pool(Layout):
    """Replicas that are alike."""

    gpus: int
    replicas: int
    max_num_seqs: int
    max_num_batched_tokens: int


@record
class ClientMetrics(Record):
    """Those of `vllm bench serve`, and a few more. Tokens and times are of completed requests."""

    _headline = "completed failed slo_attainment p99_ttft_ms p99_tpot_ms"

    completed: int
    failed: int
    failure_reasons: dict[str, int]
    duration: float
    """In seconds, to the end of the last request."""
    total_input_tokens: int
    total_output_tokens: int
    request_throughput: float
    request_goodput: float
    output_throughput: float
    total_token_throughput: float
    slo_attainment: float
    """The share of all requests that completed within their objectives."""
    mean_ttft_ms: float
    median_ttft_ms: float
    p90_ttft_ms: float
    p99_ttft_ms: float
    mean_tpot_ms: float
    median_tpot_ms: float
    p90_tpot_ms: float
    p99_tpot_ms: float
    mean_itl_ms: float
    median_itl_ms: float
    p90_itl_ms: float
    p99_itl_ms: float
    mean_e2el_ms: float
    median_e2el_ms: float
    p90_e2el_ms: float
    p99_e2el_ms: float


@record
class Metrics(ClientMetrics):
    """With those that only the engines know."""

    preemptions: int
    preempted_requests: int
    prefix_hit_rate: float
    request_time_ms: dict[str, float]
    """The mean latency, split into phases."""


@record
class ClassMetrics(Metrics):
    """Of one request class."""

    ttft_objective_ms: float | None
    tpot_objective_ms: float | None


@record
class FleetRun(Metrics, Pool):
    """A fleet, and how it served a workload.

    With a prefill pool, `gpus` counts both pools, and the layout and limits are the decode pool's.
    """

    _headline = "model gpu fleet policy " + Metrics._headline

    model: str
    gpu: str
    engine: str
    max_model_len: int
    kv_cache_tokens: int
    policy: str
    routers: int
    fleet: str
    """In words."""
    prefill: Pool | None
    pool_usage: dict[str, float]
    """How busy "prefill" and "decode" are; empty without pools."""
    gpu_hours: float
    cost: float
    """In dollars, as all costs are."""
    cost_per_hour: float
    cost_per_million_output_tokens: float
    cost_per_million_tokens: float
    tokens_per_s_per_gpu: float
    tokens_per_s_per_user: float
    request_rate: float | None
    seed: int
    steps: int
    ttft_interval_ms: tuple[float, float] | None
    """The 80% interval of the mean."""
    tpot_interval_ms: tuple[float, float] | None
    extrapolations: tuple[str, ...]
    """How this fleet or load differs from all that were measured."""
    gpu_time_share: dict[str, float]
    classes: dict[str, ClassMetrics]
    autoscaler: str | None
    scaling: Scaling | None
    """If it is not None, `gpus`, `replicas` and `fleet` are those at the start."""


@record
class PolicyRun(FleetRun):
    """A run under one policy, with each of its requests."""

    requests: Requests


@record
class Simulation(PolicyRun, Result):
    """What simulate() returns for one policy."""


@record
class Comparison(Result):
    """What simulate() returns for several policies or autoscalers.

    Index it by place, or by a name: "nash", "hpa" or "hpa + nash".
    """

    _headline = "policies"

    policies: tuple[PolicyRun, ...]

    def __getitem__(self, policy: int | str) -> PolicyRun:
        if isinstance(policy, str):
            for run in self.policies:
                if policy in (run.policy, run.autoscaler, f"{run.autoscaler} + {run.policy}"):
                    return run
            raise KeyError(policy)
        return self.policies[policy]

    def __iter__(self) -> Iterator[PolicyRun]:
        return iter(self.policies)

    def __len__(self) -> int:
        return len(self.policies)
