"""Autoscalers on two weeks of real load: GPU-hours at 99% attainment, a spike, and the forecast."""

import csv
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from _frontier import GOAL, Frontier, Knob, draw, sweep
from _harness import DATA, Scoreboard, make_parser, tokenyard

FLEET = """simulate --model llama-3.1-70b --gpu h100 --tp 4 --ttft 2000 --tpot 80 --startup-time 300
    --input-len 2000..10000 --output-len 1000..4000"""
SERIES = {name: DATA / "load" / f"servegen_{name}_10min.csv" for name in ("m-small", "m-large")}
BIN_S = 600
REQUESTS = 10_000_000
LONGEST_RUN_S = 180

HPA, HYBRID, ORACLE = "hpa + least-loaded", "hybrid + nash", "oracle + nash"
HPA_WITH_GAME = "hpa + nash"
KNOBS = {
    HPA: Knob("--hpa-target", 31, -2),
    HYBRID: Knob("--scale-margin", -0.04, 0.03),
    ORACLE: Knob("--scale-margin", -0.06, 0.03),
    HPA_WITH_GAME: Knob("--hpa-target", 38, -2),
}
ABLATION = {
    "lstm + least-loaded": Knob("--scale-margin", 0.05, 0.05),
    "reactive + nash": Knob("--scale-margin", 0.05, 0.05),
    "reactive + least-loaded": Knob("--scale-margin", 0.15, 0.05),
    "oracle + least-loaded": Knob("--scale-margin", 0, 0.03),
    "static + least-loaded": Knob("--scale-margin", -0.4, 0.1),
}


def load_flags(path: Path) -> str:
    with path.open() as file:
        requests = BIN_S * sum(float(row["rate_rps"]) for row in csv.DictReader(file))
    return f"{FLEET} --load-scale {REQUESTS / requests:.4g}"


def frontiers(name: str, knobs: dict[str, Knob], beyond: int) -> dict[str, Frontier]:
    def one(label: str) -> Frontier:
        scaler, policy = label.split(" + ")
        flags = f"{load_flags(SERIES[name])} --autoscaler {scaler} --policy {policy}"
        return sweep(flags, SERIES[name], knobs[label], beyond)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return dict(zip(knobs, pool.map(one, knobs), strict=True))


def compare(board: Scoreboard, name: str, found: dict[str, Frontier]) -> None:
    board.section(f"ServeGen {name}, simulated: GPU-hours at {GOAL:.0%} attainment")
    hours = {label: frontier.at_goal().gpu_hours for label, frontier in found.items()}
    for label in sorted(hours, key=hours.__getitem__):
        point, flag = found[label].at_goal(), found[label].knob.flag
        change = point.gpu_hours / hours[HPA] - 1
        board.figure(label, f"{point.gpu_hours:<8,.0f}{change:>+7.1%}   {flag} {point.setting:.3g}")

    def closed(baseline: str) -> float:
        return (hours[baseline] - hours[HYBRID]) / (hours[baseline] - hours[ORACLE])

    board.target("gap to the oracle closed", f"{closed(HPA):.0%}", ">= 50%", closed(HPA) >= 0.5)
    board.figure("  if the HPA routes by nash too", f"{closed(HPA_WITH_GAME):.0%}")
    seconds = max(point.wall_s for frontier in found.values() for point in frontier.points)
    board.target("slowest run", f"{seconds:.0f} s", f"< {LONGEST_RUN_S} s", seconds < LONGEST_RUN_S)


def spike(board: Scoreboard, folder: Path) -> None:
    """The longer the run, the deeper into the spike's queue its 99th percentile reaches."""
    board.section("The load triples for 30 minutes, at the usual margins: p99 TTFT, simulated")
    for name, path in SERIES.items():
        for hours in (2, 12, 48):
            part = folder / "part.csv"
            part.write_text("\n".join(path.read_text().splitlines()[: 2 + hours * 3600 // BIN_S]))
            flags = f"""{load_flags(path)} --autoscaler hybrid reactive
                --spike at={(hours - 1) * 3600}:factor=3:for=1800 --load"""
            runs = tokenyard(flags, part).json()["policies"]
            ours, theirs = (run["p99_ttft_ms"] / 1000 for run in runs)
            label = f"in the first {hours} hours of {name}"
            board.target(label, f"{ours:.1f} s", f"<= {theirs:.1f} s", ours <= theirs)


def forecasts(board: Scoreboard) -> None:
    board.section("Pinball loss of the 0.9 quantile, one step ahead, beside the last value's")
    for path in sorted((DATA / "load").glob("*.csv")):
        scores = tokenyard("forecast", path).json()["scores"]
        loss = {method: score["pinball_loss"] for method, score in scores.items()}
        ratios = (f"{m} {loss[m] / loss['last_value']:.2f}" for m in ("seasonal", "lstm", "blend"))
        board.figure(path.stem, f"{', '.join(ratios)}; covers {scores['blend']['coverage']:.1%}")


def main() -> int:
    parser = make_parser("scale", __doc__)
    parser.add_argument("--plot", type=Path, help="draw the frontiers into this picture")
    options = parser.parse_args()
    board = Scoreboard("scale")
    if not all(path.exists() for path in SERIES.values()):
        sys.exit(f"error: there are no load series in {DATA / 'load'}\nhint: set TOKENYARD_DATA")
    found = {}
    for name in SERIES:
        knobs = KNOBS if options.check else KNOBS | ABLATION
        found[name] = frontiers(name, knobs, beyond=0 if options.check else 1)
        compare(board, name, found[name])
    with tempfile.TemporaryDirectory() as folder:
        spike(board, Path(folder))
    forecasts(board)
    if options.plot:
        draw(found, options.plot)
    return board.finish(options.check)


if __name__ == "__main__":
    sys.exit(main())
