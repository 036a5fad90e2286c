"""The error of predictions. It fits the shipped profile again, which takes most of the time."""

import csv
import sys
import tempfile
from pathlib import Path
from statistics import mean
from typing import Any

import _dwdp
from _harness import DATA, ROOT, Scoreboard, make_parser, measure, tokenyard

MEASURED = DATA / "measured"
MODELS = ("--models", DATA / "models")


def at_most(board: Scoreboard, label: str, error: float, limit: float) -> None:
    board.target(label, f"{error:.1%}", f"<= {limit:.0%}", error <= limit)


def contradicts_itself(run: dict[str, Any]) -> bool:
    """By the row alone: its fleet would be prefilling for several times as long as it ran, or else
    most of its clients only queued, though their requests are short enough to fit any cache."""
    latency_s = (run["ttft_ms"] + run["tpot_ms"] * run["output_len"]) / 1000
    prompt_tokens_per_s = run["concurrency"] * run["input_len"] / latency_s
    impossible = run["input_len"] > 8192 and prompt_tokens_per_s > 500_000
    capped = run["concurrency"] >= 512 and run["ttft_ms"] / 1000 > 0.75 * latency_s
    return bool(impossible or capped)


def cross_validation(board: Scoreboard, fit: Any) -> None:
    board.section("runs.csv, on deployments left out of the fit (10 folds)")
    score = fit["after"]["by_fleet"]["unpooled"]
    at_most(board, "TPOT, mean error", score["tpot"]["mean_error"], 0.13)
    at_most(board, "TPOT, median error", score["tpot"]["median_error"], 0.09)
    at_most(board, "TTFT, mean error", score["ttft"]["mean_error"], 0.25)
    board.figure("TTFT, median error", f"{score['ttft']['median_error']:.1%}")
    for metric in ("tpot", "ttft"):
        share = score[metric]["coverage"]
        label = f"{metric.upper()}, within the 80% interval"
        board.target(label, f"{share:.1%}", "70% to 90%", 0.7 <= share <= 0.9)
    board.figure("runs wrongly held to be infeasible", str(score["infeasible"]))

    rows = fit["after"]["runs"][: score["runs"]]
    sound = [run for run in rows if not contradicts_itself(run)]
    for metric in ("tpot_ms", "ttft_ms"):
        error = mean(abs((run[f"predicted_{metric}"] or 0) / run[metric] - 1) for run in sound)
        label = f"{metric[:4].upper()}, mean without {len(rows) - len(sound)} suspect rows"
        board.figure(label, f"{error:.1%}")

    board.section("runs.csv, with each model left out in turn")
    score = fit["model_left_out"]["by_fleet"]["unpooled"]
    at_most(board, "TPOT, mean error", score["tpot"]["mean_error"], 0.20)
    board.figure("TPOT, median error", f"{score['tpot']['median_error']:.1%}")
    board.figure("TPOT, within the 80% interval", f"{score['tpot']['coverage']:.1%}")
    board.figure("TTFT, mean error", f"{score['ttft']['mean_error']:.1%}")

    board.section("disaggregated_runs.csv, on deployments left out of the fit")
    score = fit["after"]["by_fleet"]["pooled"]
    at_most(board, "TPOT, median error", score["tpot"]["median_error"], 0.20)
    board.figure("TTFT, median error", f"{score['ttft']['median_error']:.1%}")


def shipped_fit(board: Scoreboard, folder: Path) -> None:
    fit = measure([ROOT / "dev", "fit", "--json", "--out", folder / "fit.json"]).json()
    cross_validation(board, fit)
    board.section("Kernel tables, once fitted: median error")
    for kernel, accuracy in fit["kernels"].items():
        board.figure(kernel, f"{accuracy['median_error']:.1%}")
    same = (folder / "fit.json").read_bytes() == (ROOT / "presets" / "profile.json").read_bytes()
    board.target("the fit gives the shipped profile", "yes" if same else "no", "yes", same)


def deepep(board: Scoreboard, folder: Path) -> None:
    board.section("DeepEP on 2 to 8 nodes, with the shipped profile: median error")
    with (ROOT / "build" / "kernel_timings.csv").open() as source:
        reader = csv.DictReader(source)
        rows = [row for row in reader if row["kernel"] != "experts" and int(row["ep"] or 0) > 8]
    with (folder / "deepep.csv").open("w") as table:
        writer = csv.DictWriter(table, rows[0].keys())
        writer.writeheader()
        writer.writerows(rows)
    kernels = tokenyard("calibrate --kernels", folder / "deepep.csv").json()["kernels"]
    for kernel, accuracy in kernels.items():
        board.figure(f"{kernel}, {accuracy['rows']} rows", f"{accuracy['median_error_before']:.1%}")


def unseen_sources(board: Scoreboard, folder: Path) -> None:
    board.section("Sources that the fit never saw")
    logs = MEASURED / "per_request"
    tokenyard("calibrate", logs / "RTXPRO6000_Llama-3.1-8B", "--out", folder / "rtx.json")
    qwen = logs / "RTXPRO6000_Qwen3-30B-A3B-Instruct-2507"
    score = tokenyard("validate", qwen, "--profile", folder / "rtx.json").json()["summary"]
    at_most(board, "Qwen's latency, calibrated on Llama", score["e2el"]["mean_error"], 0.15)
    score = tokenyard("validate", logs).json()["summary"]
    board.figure("all three logs' latency, uncalibrated", f"{score['e2el']['mean_error']:.1%}")
    score = tokenyard("validate", MEASURED / "splitwise_perf_model.csv").json()["summary"]
    board.figure("Splitwise's TPOT, median error", f"{score['tpot']['median_error']:.1%}")


def main() -> int:
    parser = make_parser("accuracy", __doc__)
    parser.add_argument("--no-fit", action="store_true", help="skip what needs the fit")
    arguments = parser.parse_args()
    board = Scoreboard("accuracy")
    if MEASURED.exists():
        with tempfile.TemporaryDirectory() as folder:
            if not arguments.no_fit:
                shipped_fit(board, Path(folder))
                deepep(board, Path(folder))
            unseen_sources(board, Path(folder))
        seconds = tokenyard("validate", MEASURED / "runs.csv", *MODELS).wall_s
        board.section("Validating runs.csv")
        board.target("seconds", f"{seconds:.1f}", "< 60", seconds < 60)
    else:
        board.skip(f"no public data at {DATA}")
    _dwdp.compare(board)
    return board.finish(arguments.check)


if __name__ == "__main__":
    sys.exit(main())
