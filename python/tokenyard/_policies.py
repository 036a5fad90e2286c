"""The results of new_policy(), build_policy() and check_policy()."""

from tokenyard._records import Record, Result, record


@record
class PolicyFile(Result):
    """What new_policy() and build_policy() return."""

    _headline = "path name bytes"

    path: str
    name: str
    bytes: int
    digest: str | None
    """The SHA-256 of a module."""


@record
class Scenario(Record):
    """How a policy fared on one synthetic fleet."""

    name: str
    requests: int
    dispatched: int
    fuel_used: int | None
    """In the call that came nearest to its budget. A built-in uses none."""
    fuel_budget: int | None
    fault: str | None


@record
class PolicyCheck(Result):
    """What check_policy() returns."""

    _headline = "policy passed"

    policy: str
    name: str
    digest: str | None
    constants: dict[str, float]
    passed: bool
    scenarios: tuple[Scenario, ...]
