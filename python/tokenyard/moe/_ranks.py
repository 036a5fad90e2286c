"""How ranks agree while they load, and outlast each other at the end."""

import atexit
import ctypes
import json
import math
import operator
import os
import sys
import threading
import time
from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from tokenyard import _ep, _moe
from tokenyard._errors import Error
from tokenyard.ep import MismatchError, PeerLostError
from tokenyard.moe._modules import logger
from tokenyard.moe._strategy import Strategy

T = TypeVar("T")

PATIENCE_S = 10

living: set[Strategy] = set()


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


def leave(strategy: Strategy) -> None:
    if strategy in living:
        strategy.leave()
    free_the_unneeded()


def free_the_unneeded() -> None:
    living.difference_update(
        [each for each in list(living) if each.has_left and not each.is_needed()]
    )


def outlast(*strategies: Strategy) -> None:
    """All leave before any is waited for, since ranks may close them in different orders."""
    for strategy in strategies:
        leave(strategy)
    note_at = time.monotonic() + PATIENCE_S
    while needed := [each for each in strategies if each in living and each.is_needed()]:
        if time.monotonic() > note_at:
            note_at = math.inf
            logger.warning("note: rank %d serves its experts until the others end", needed[0].rank)
        time.sleep(0.01)
    free_the_unneeded()


@atexit.register
def outlast_all() -> None:
    # The others may be waiting for a rank that has crashed, and its launcher must see it end.
    if hasattr(sys, "last_value") and not hasattr(sys, "ps1"):
        for strategy in list(living):
            strategy.abandon()
    else:
        outlast(*living)


def disown_all() -> None:
    """A forked child has neither the threads nor the shared memory, so it must not free them."""
    shared = [each for each in living if each.name != "local"]
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(shared))
    for strategy in shared:
        strategy.has_left, strategy.lock = True, threading.Lock()
        living.remove(strategy)


os.register_at_fork(after_in_child=disown_all)
