"""The results of plan(). docs/planning.md describes the search."""

from typing import Any

from tokenyard._columns import Requests
from tokenyard._keywords import Keywords
from tokenyard._mirror import COMMANDS
from tokenyard._records import Record, Result, record
from tokenyard._simulation import FleetRun, Layout


@record
class Sustained(Record):
    """A fleet's figures were its load to go on, without the time that the last requests take."""

    request_goodput: float
    tokens_per_s_per_gpu: float
    cost_per_million_output_tokens: float
    cost_per_million_tokens: float


@record
class Candidate(FleetRun):
    """A fleet that meets the objectives, with the run that showed it."""

    _headline = "gpu gpus fleet cost_per_hour slo_attainment"

    sustained: Sustained
    deployment_args: tuple[str, ...]
    workload_args: tuple[str, ...]
    command: str
    """The command line that repeats the run."""

    @property
    def keywords(self) -> dict[str, Any]:
        """The arguments with which simulate() repeats the run."""
        arguments = self.deployment_args + self.workload_args
        return Keywords("simulate", COMMANDS["simulate"]).from_arguments(arguments)


@record
class Margin(Record):
    """The factors by which the winner could be slower than predicted, and still do."""

    steps: float
    ttft: float


@record
class BestCandidate(Candidate):
    """The winner, which also held on other seeds."""

    worst_seed_attainment: float
    margin: Margin
    requests: Requests


@record
class FrontierPoint(Layout):
    """A fleet under a load at which no other of its GPU is both faster and more efficient."""

    gpu: str
    fleet: str
    tokens_per_s_per_user: float
    tokens_per_s_per_gpu: float
    meets_objectives: bool


@record
class PoolComparison(Record):
    """The best fleets with and without pools, as places in Plan.candidates."""

    pooled: int | None
    unpooled: int | None
    within_error: bool
    verdict: str


@record
class Plan(Result):
    """What plan() returns."""

    _headline = "best"

    best: BestCandidate
    candidates: tuple[Candidate, ...]
    """In rank order."""
    frontier: tuple[FrontierPoint, ...]
    margin: str | None
    """In words."""
    pools: PoolComparison | None
    layouts: int
    """How many fit in memory."""
    simulations: int
