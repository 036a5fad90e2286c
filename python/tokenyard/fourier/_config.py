import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from tokenyard._errors import Error

MAX_EXPERTS = 64
HEADS = {
    None: (),
    "CAUSAL_LM": (),
    "FEATURE_EXTRACTION": (),
    "SEQ_2_SEQ_LM": (),
    "SEQ_CLS": ("classifier", "score", "pre_classifier", "classification_head"),
    "TOKEN_CLS": ("classifier", "score"),
    "QUESTION_ANS": ("qa_outputs",),
}


@dataclass(frozen=True)
class Allotment:
    """Each expert's band and budget in one layer."""

    edges: Sequence[float]
    """Between the bands, rising from 0 to 1: the share of all frequencies that is lower."""
    shares: Sequence[float]
    """Of the layer's coefficients."""

    def __post_init__(self) -> None:
        edges, shares = tuple(map(float, self.edges)), tuple(map(float, self.shares))
        rises = all(low < high for low, high in itertools.pairwise(edges))
        if len(edges) != len(shares) + 1 or not (rises and edges[0] >= 0 and edges[-1] <= 1):
            raise Error(f"the edges are {edges}", "give one more than shares, rising from 0 to 1")
        if not shares or not all(0 < share < math.inf for share in shares):
            raise Error(f"the shares are {shares}", "give a positive one for each expert")
        object.__setattr__(self, "edges", edges)
        object.__setattr__(self, "shares", shares)


@dataclass(frozen=True, kw_only=True)
class FourierConfig:
    target_modules: Sequence[str] | str | None = None
    """Ends of module names, a regular expression for whole ones, or "all-linear". By default, the
    attention's query and value."""
    task_type: str | None = None
    """As in peft. Those that classify also train and save the model's head."""
    modules_to_save: Sequence[str] = ()
    """Ends of the names of other modules to train whole."""
    num_experts: int = 4
    top_k: int | None = None
    """By default, half of the experts."""
    n_frequency: int | None = None
    """Coefficients in a layer, of all experts together. By default as many as keep the layer, with
    its router, within a quarter of the parameters of LoRA at rank 8."""
    scaling: float | None = None
    """By default from the layer's shape, so that a learning rate near 0.003 suits any."""
    router_bands: int = 16
    """The router sees the token's energy in so many bands. With 0 all gates are fixed at 1."""
    balance_weight: float = 0.01
    banded: bool = True
    """If not, each expert's frequencies are from the whole spectrum."""
    complex_coefficients: bool = True
    allotments: Mapping[str, Allotment] = field(default_factory=dict)
    """By module name, as from Spectrum.allot(). Other layers get even bands and budgets."""
    seed: int = 0

    def __post_init__(self) -> None:
        check_count("num_experts", self.num_experts, 1, MAX_EXPERTS)
        check_count("top_k", self.chosen, 1, self.num_experts)
        check_count("router_bands", self.router_bands, 0, 1024)
        check_count("seed", self.seed, 0, 2**63 - 1)
        if self.router_bands == 1:
            raise Error("router_bands is 1", "one band tells tokens nothing; give 0, or 2 or more")
        if self.n_frequency is not None:
            check_count("n_frequency", self.n_frequency, self.num_experts, 2**30)
        if self.scaling is not None and not 0 < self.scaling < math.inf:
            raise Error(f"scaling is {self.scaling}", "give a positive number, or leave it out")
        if not 0 <= self.balance_weight < math.inf:
            raise Error(f"balance_weight is {self.balance_weight}", "give 0 or more")
        task = getattr(self.task_type, "value", self.task_type)  # peft has an enumeration.
        if task not in HEADS:
            raise Error(
                f"task_type is {task!r}", f"the choices are {', '.join(filter(None, HEADS))}"
            )
        object.__setattr__(self, "task_type", task)
        saved = self.modules_to_save or ()
        object.__setattr__(
            self, "modules_to_save", (saved,) if isinstance(saved, str) else tuple(saved)
        )
        if not isinstance(self.target_modules, str | None):
            object.__setattr__(self, "target_modules", tuple(sorted(self.target_modules)))
        for name, allotment in self.allotments.items():
            if len(allotment.shares) != self.num_experts:
                counts = f"{len(allotment.shares)} bands, and there are {self.num_experts} experts"
                raise Error(f"the allotment of {name} has {counts}", "allot one for each")

    @property
    def is_routed(self) -> bool:
        return self.router_bands > 0 and self.num_experts > 1

    @property
    def chosen(self) -> int:
        """The experts that a routed token goes to."""
        return (self.num_experts + 1) // 2 if self.top_k is None else self.top_k


def check_count(name: str, value: object, low: int, high: int) -> None:
    if not isinstance(value, int) or not low <= value <= high:
        raise Error(f"{name} is {value!r}", f"it must be a whole number from {low} to {high}")
