"""Prefill on several ranks with each strategy, over prompt lengths and their spread.

A shared machine's speed drifts by more than the strategies differ. So all are loaded at once, and
get the cores in short turns: the others are stopped meanwhile.
"""

import math
import os
import re
import statistics
from argparse import Namespace
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import ArrayLike

from tokenyard._errors import Error
from tokenyard.moe._bench.crew import STRATEGIES, Crew
from tokenyard.moe._bench.prediction import Core, predict

TURN_S = 0.2
STRATUM, CANDIDATES = 4, 512
PROCESS_BYTES = 500 << 20


def draw_lengths(mean: int, sigma: float, ranks: int, seed: int, longest: int) -> list[list[int]]:
    """Too few prompts fit in the time for chance to even out. So each run of four has one from each
    quarter of the log-normal, in an order whose imbalance is near that of independent draws.
    """
    random, normal = np.random.default_rng(seed), statistics.NormalDist()
    edges = [-math.inf, *(normal.inv_cdf(i / STRATUM) for i in range(1, STRATUM)), math.inf]
    # The mean of each quarter, as a multiple of the whole's.
    means = STRATUM * np.diff([normal.cdf(edge - sigma) for edge in edges])
    lengths = np.clip((mean * means).round(), 1, longest).astype(int)
    runs = random.permuted(np.tile(lengths, (CANDIDATES, ranks, 1)), axis=2)
    independent = imbalance(random.lognormal(0, sigma, (ranks, 100_000)))
    typical = sorted(runs, key=lambda run: abs(imbalance(run) - independent))[: CANDIDATES // 8]
    return [own.tolist() for own in np.concatenate(typical, axis=1)]


def imbalance(lengths: ArrayLike) -> float:
    """Of [ranks, steps]: a step's longest prompt, as a multiple of the mean."""
    return float(np.max(lengths, axis=0).mean() / np.mean(np.asarray(lengths)))


def those_begun(lengths: list[list[int]], tokens: float) -> list[list[int]]:
    """Of ranks that go in step."""
    steps = int(np.searchsorted(np.sum(lengths, axis=0).cumsum(), tokens)) + 1
    return [own[:steps] for own in lengths]


def groups_that_fit(config: Any, ranks: int) -> list[list[str]]:
    """Strategies to load together. Each group has `local` to be compared with."""
    with torch.device("meta"):
        weights = 2 * transformers.AutoModelForCausalLM.from_config(config).num_parameters()
    free = 1024 * int(re.findall(r"MemAvailable:\s*(\d+)", Path("/proc/meminfo").read_text())[0])
    local, *others = STRATEGIES
    for groups in [others], [[name] for name in others]:
        needed = (ranks + len(groups[0])) * weights + ranks * (1 + len(groups[0])) * PROCESS_BYTES
        if needed < free:
            return [[local, *group] for group in groups]
    sizes = f"{needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB are free"
    raise Error(f"comparing the strategies needs {sizes}", "use a smaller --model, or --part layer")


def run_case(
    crews: list[Crew], lengths: list[list[int]], seconds: float, seed: int
) -> dict[str, Any]:
    for crew in crews:
        crew.begin(lengths, seed)
    had = dict.fromkeys(crews, 0.0)
    random = np.random.default_rng(seed)
    while min(had.values()) < seconds:
        for index in random.permutation(len(crews)):
            had[crews[index]] += crews[index].run_for(TURN_S)
    found = {}
    for crew in crews:
        tokens, answers = crew.end()
        if tokens == 0:
            raise Error(f"no layer ended within {seconds:.2g} s", "raise --seconds")
        means = {key: statistics.mean(each[key] for each in answers) for key in answers[0]}
        found[crew.strategy] = means | {"tokens": tokens, "tokens_per_s": tokens / had[crew]}
    return found


def measure(options: Namespace) -> dict[str, Any]:
    cores = sorted(os.sched_getaffinity(0))[: options.ranks]
    if len(cores) < options.ranks:
        raise Error(
            f"{options.ranks} ranks need a core each, and there are {len(cores)}", "lower --ranks"
        )
    config = transformers.AutoConfig.from_pretrained(options.model)
    longest = getattr(config.get_text_config(), "max_position_embeddings", 1 << 20) - 1
    cases = [
        {"input_len": mean, "sigma": sigma, "strategies": {}}
        for sigma in options.sigma
        for mean in options.input_len
    ]
    core, notes = Core.measure(), set()
    for group in groups_that_fit(config, options.ranks):
        with ExitStack() as stack:
            crews = [
                stack.enter_context(closing(Crew(options.model, name, cores))) for name in group
            ]
            for crew in crews:
                crew.answers()
                crew.stop()
            for case in cases:
                lengths = draw_lengths(
                    case["input_len"], case["sigma"], len(cores), options.seed, longest
                )
                seconds = options.seconds * math.sqrt(case["input_len"] / 128) * (1 + case["sigma"])
                found = run_case(crews, lengths, seconds, options.seed)
                begun = those_begun(lengths, found.get("ep", found["local"])["tokens"])
                if "ep" in found:
                    case["steps"] = len(begun[0])
                    case["imbalance"] = imbalance(begun)
                try:
                    predicted = predict(options.model, core, begun, found["local"])
                except Error as error:
                    predicted = {}
                    notes.add(f"there is no prediction: {error.message}")
                for name, each in found.items():
                    case["strategies"][name] = {
                        "tokens_per_s": each["tokens_per_s"],
                        "over_local": each["tokens_per_s"] / found["local"]["tokens_per_s"],
                        "predicted_over_local": predicted.get(name),
                        "expert_bytes": int(each["expert_bytes"]),
                    } | {key: each[key] for key in ("compute_share", "stall_share")}
    return {"ranks": options.ranks, "sweep": cases, "notes": sorted(notes)}
