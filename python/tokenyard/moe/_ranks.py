"""How ranks agree while they load, and outlast each other at the end."""

import atexit
import json
import operator
import os
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from tokenyard import _ep, _moe
from tokenyard._errors import Error
from tokenyard.ep import MismatchError, PeerLostError
from tokenyard.moe._strategy import Strategy

T = TypeVar("T")

# With the process that made each, as a forked child must not speak for it.
living: dict[Strategy, int] = {}


def together(world: _ep.World, step: Callable[[], T]) -> T:
    """Runs a step that may fail on some ranks only, and then raises on all of them."""
    try:
        result = step()
    except Exception as error:
        _moe.gather(
            world.address, json.dumps(str(error).partition("\n")[0][:300] or repr(error)[:300])
        )
        raise
    for rank, complaint in enumerate(_moe.gather(world.address, "")):
        if complaint:
            failure = PeerLostError(
                f"rank {rank}: {json.loads(complaint)}", "see that rank's output"
            )
            failure.rank = rank
            raise failure
    return result


def check_same(world: _ep.World, **settings: str) -> None:
    for what, mine in settings.items():
        first, *others = _moe.gather(world.address, mine)
        for rank, theirs in enumerate(others, 1):
            if theirs != first:
                failure = MismatchError(
                    f"rank {rank} has another {what} than rank 0", "give every rank the same"
                )
                failure.rank = rank
                raise failure


def read_placement(
    given: Sequence[Sequence[int]] | None, experts: int, ranks: int
) -> list[list[int]]:
    if given is None:
        return [run.tolist() for run in np.array_split(np.arange(experts), ranks)]
    placement = [[operator.index(expert) for expert in held] for held in given]
    if len(placement) != ranks:
        hint = "give a list of experts for each rank"
        raise Error(f"the placement has {len(placement)} lists, for {ranks} ranks", hint)
    _moe.check_placement(placement, experts)
    return placement


def keep(strategy: Strategy) -> None:
    living[strategy] = os.getpid()


def leave(strategy: Strategy) -> None:
    """Also lets go of every strategy that nobody needs any more."""
    if living.get(strategy) == os.getpid():
        strategy.leave()
    for each in list(living):
        if each.has_left and not each.is_needed():
            living.pop(each, None)


def outlast(*strategies: Strategy) -> None:
    """All leave before any is waited for, since ranks may close them in different orders."""
    for strategy in strategies:
        leave(strategy)
    for strategy in strategies:
        while strategy.is_needed():
            time.sleep(0.01)
        living.pop(strategy, None)


@atexit.register
def outlast_all() -> None:
    outlast(*(strategy for strategy, maker in list(living.items()) if maker == os.getpid()))
