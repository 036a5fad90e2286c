"""What an autoscaler pays for its attainment, as its margin is swept."""

import math
import sys
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from _harness import tokenyard

GOAL = 0.99
MOST_RUNS = 12


@dataclass
class Knob:
    flag: str
    first: float
    safer: float  # The step that buys attainment.


@dataclass
class Point:
    setting: float
    gpu_hours: float
    missed: float
    wall_s: float = 0


@dataclass
class Frontier:
    knob: Knob
    points: list[Point]  # The least safe first.

    def at_goal(self) -> Point:
        """Between the runs on either side of it, by the logarithm of their misses."""
        low, high = next(
            (a, b) for a, b in pairwise(self.points) if b.missed <= 1 - GOAL < a.missed
        )
        share = math.log(low.missed / (1 - GOAL)) / math.log(low.missed / high.missed)
        return Point(
            low.setting + share * (high.setting - low.setting),
            low.gpu_hours + share * (high.gpu_hours - low.gpu_hours),
            1 - GOAL,
        )


def sweep(flags: str, series: Path, knob: Knob, beyond: int) -> Frontier:
    """Steps until the goal lies between two runs, and then `beyond` more on the safe side."""

    def run(setting: float) -> Point:
        usage = tokenyard(f"{flags} {knob.flag}={setting:.4f} --load", series)
        report = usage.json()
        missed = max(1 - report["slo_attainment"], 1e-7)
        return Point(setting, report["gpu_hours"], missed, usage.wall_s)

    points = [run(knob.first)]
    while len(points) < MOST_RUNS:
        if points[0].missed <= 1 - GOAL:
            points.insert(0, run(points[0].setting - knob.safer))
        elif sum(point.missed <= 1 - GOAL for point in points) <= beyond:
            points.append(run(points[-1].setting + knob.safer))
        else:
            return Frontier(knob, points)
    sys.exit(f"error: {MOST_RUNS} runs did not cross {GOAL:.0%}: {flags}")


def draw(found: dict[str, dict[str, Frontier]], path: Path) -> None:
    """A panel for each series. Static fleets cost too much to share the axis."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 4.2), layout="constrained")
    panels = figure.subplots(1, len(found), sharey=True, squeeze=False)[0]
    for panel, (name, frontiers) in zip(panels, found.items(), strict=True):
        colours: dict[str, str] = {}
        for label, frontier in frontiers.items():
            scaler, policy = label.split(" + ")
            if scaler == "static":
                continue
            panel.plot(
                [point.gpu_hours for point in frontier.points],
                [100 * point.missed for point in frontier.points],
                "o-" if policy == "nash" else "s--",
                color=colours.setdefault(scaler, f"C{len(colours)}"),
                markersize=4,
                label=label,
            )
        panel.axhline(100 * (1 - GOAL), color="grey", linewidth=0.8)
        panel.set(title=f"ServeGen {name}, simulated", xlabel="GPU-hours", yscale="log")
        panel.yaxis.set_major_formatter("{x:g}")
        panel.xaxis.set_major_formatter("{x:,.0f}")
    panels[0].set_ylabel("Requests that miss an objective (%)")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(path, dpi=110)
