"""Glia's scenario: its policies, `adaptive` on public traces, and what `design` finds by itself."""

import statistics
import sys
import tempfile
from pathlib import Path
from typing import Any

from _harness import DATA, ROOT, Scoreboard, make_parser, tokenyard

GLIA = ROOT / "examples" / "glia.toml"
SEEDS = range(10)
PAPER_S = {"round-robin": 63, "least-loaded": 55, "headroom": 23}

TRACES = {"Azure": "azure2023_conv.csv", "Mooncake": "mooncake_conversation.jsonl"}
FLEETS = {
    "8B": "--model llama-3.1-8b --gpu h100 --replicas 4",
    "70B": "--model llama-3.1-70b --gpu h100 --tp 4 --replicas 4",
}
LOADS = {"light": 0.3, "medium": 0.6, "heavy": 0.9}  # Of what least-loaded can serve.


def over_seeds(*policies: str | Path, flags: str = "") -> list[dict[str, float]]:
    """Means for each of several policies."""
    runs = [
        tokenyard(f"simulate --seed {seed} {flags} --config", GLIA, "--policy", *policies).json()
        for seed in SEEDS
    ]
    keys = ("mean_e2el_ms", "p99_e2el_ms", "preempted_requests", "completed", "failed")
    return [
        {key: statistics.mean(run["policies"][i][key] for run in runs) for key in keys}
        for i in range(len(policies))
    ]


def describe(means: dict[str, float]) -> str:
    return (
        f"mean {means['mean_e2el_ms'] / 1000:.1f} s, p99 {means['p99_e2el_ms'] / 1000:.0f} s, "
        f"{means['preempted_requests'] / means['completed']:.1%} preempted"
    )


def bench_scenario(board: Scoreboard, _: Path) -> None:
    board.section(f"Glia's scenario, simulated: means over {len(SEEDS)} seeds")
    names = [*PAPER_S, "adaptive"]
    means = dict(zip(names, over_seeds(*names), strict=True))
    for name in names:
        paper = f"; the paper's mean is {PAPER_S[name]} s" if name in PAPER_S else ""
        board.figure(name, describe(means[name]) + paper)
    mean, tail = (
        means["adaptive"][key] / means["headroom"][key] - 1
        for key in ("mean_e2el_ms", "p99_e2el_ms")
    )
    board.target("adaptive's mean beside headroom's", f"{mean:+.1%}", "<= -10%", mean <= -0.1)
    board.target("its p99", f"{tail:+.1%}", "< 0%", tail < 0)
    held = over_seeds("least-loaded", "adaptive", flags="--max-hold 300 --max-held 1000")
    board.figure(
        "refused at the gateway's limits",
        "least-loaded {:.2%}, adaptive {:.2%}".format(
            *(each["failed"] / (each["failed"] + each["completed"]) for each in held)
        ),
    )


def bench_traces(board: Scoreboard, _: Path) -> None:
    board.section("adaptive's mean latency beside the best other built-in's, with 1 and 3 routers")
    if not (DATA / "traces").exists():
        board.skip(f"there are no traces in {DATA}")
        return
    changes = []
    for name, file in TRACES.items():
        for size, fleet in FLEETS.items():

            def run(flags: str, fleet: str = fleet, file: str = file) -> Any:
                return tokenyard(f"simulate {fleet} {flags} --trace", DATA / "traces" / file).json()

            busy_s = run("--policy least-loaded --request-rate inf --max-concurrency 1024")
            own_s = run("--policy least-loaded --replicas 64")
            for load, share in LOADS.items():
                scale = busy_s["duration"] / own_s["duration"] / share
                cells = []
                for routers in (1, 3):
                    runs = run(f"--policy all --routers {routers} --time-scale {scale}")["policies"]
                    latency = {each["policy"]: each["mean_e2el_ms"] for each in runs}
                    ours, best = latency.pop("adaptive"), min(latency, key=latency.__getitem__)
                    changes.append(ours / latency[best] - 1)
                    cells.append(f"{changes[-1]:+.1%} ({best})")
                board.figure(f"{name}, {size}, {load}", ", ".join(cells))
    board.target("the worst", f"{max(changes):+.1%}", "<= +3%", max(changes) <= 0.03)


def bench_search(board: Scoreboard, folder: Path) -> None:
    board.section("design on that scenario with no model, and without headroom and adaptive")
    usage = tokenyard("design --exclude headroom adaptive --config", GLIA, "--out", folder)
    designed, headroom = over_seeds(folder / "policy.wasm", "headroom")
    board.figure("the designed policy", describe(designed))
    change = designed["mean_e2el_ms"] / headroom["mean_e2el_ms"] - 1
    board.target("its mean beside headroom's", f"{change:+.1%}", "<= +5%", change <= 0.05)
    board.figure("time, for a budget of about a minute", f"{usage.wall_s:.0f} s")


def bench_together(board: Scoreboard, folder: Path) -> None:
    board.section("GPU-hours at 95% attainment beside the HPA's, on the test seeds (paper: -40%)")
    parts = {
        "scaling": "placement admission ordering priority",
        "scaling, routing and priority": "",
    }
    for name, excluded in parts.items():
        flags = f"design --max-experiments 160 --exclude built-ins {excluded} --config"
        usage = tokenyard(
            flags, GLIA.with_stem("glia-scaling"), "--out", folder / name, may_miss=True
        )
        test = usage.json()["tests"]["test"]
        low, high = test["change_interval"]
        met = (test[side]["required"]["slo_attainment"] for side in ("baseline", "challenger"))
        board.figure(
            name,
            f"{test['change']:+.1%} ({low:+.1%} to {high:+.1%}); attainment "
            + " to ".join(f"{share:.1%}" for share in met),
        )


PARTS = {
    "scenario": bench_scenario,
    "traces": bench_traces,
    "search": bench_search,
    "together": bench_together,
}


def main() -> int:
    arguments = make_parser("design", __doc__, list(PARTS)).parse_args()
    board = Scoreboard("design")
    for name in arguments.only:
        with tempfile.TemporaryDirectory() as folder:
            PARTS[name](board, Path(folder))
    return board.finish(arguments.check)


if __name__ == "__main__":
    sys.exit(main())
