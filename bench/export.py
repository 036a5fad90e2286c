"""The speed and memory of `export`, and whether ASTRA-sim runs its traces to the end."""

import re
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from _harness import DATA, Scoreboard, make_parser, measure, tokenyard

PEER = [sys.executable, str(Path(__file__).with_name("_onnx_peer.py"))]
REPEATS = 5
MOST_MB = 100

RESNET = DATA / "onnx" / "light_resnet50.onnx"
SIMULATED = [
    "resnet50 --batch-size 32 --dp 8",
    "resnet50 --batch-size 32 --tp 2 --dp 2 --pp 2",
    "llama-3-8b --dp 32",
    "llama-3-8b --dp 8 --fsdp",
    "llama-3-8b --tp 8",
    "llama-3-8b --batch-size 4 --tp 4 --dp 2 --pp 2 --fsdp",
    "mixtral-8x7b --ep 8",
    "mixtral-8x7b --batch-size 4 --ep 8 --pp 4",
    "qwen3-30b-a3b --tp 2 --dp 8 --ep 4",
]


def translate(board: Scoreboard, folder: Path, width: int) -> None:
    model = folder / "model.onnx"
    measure([*PEER, "write", model, str(width)])
    board.section(f"{model.stat().st_size / 1e6:.0f} MB of ONNX in {width} × {width} matrices")
    loads = [measure([*PEER, "load", model]) for _ in range(REPEATS)]
    load_s = statistics.median(float(load.output) for load in loads)
    board.figure("onnx.load, the call alone", f"{load_s:.3f} s, {loads[0].peak_mb:.0f} MB")
    for form in ("astra-text", "chakra"):
        flags = f"export --format {form} --batch-size 32 --gpu h100 --dp 8 --out"
        runs = [tokenyard(flags, folder / "out", model) for _ in range(REPEATS)]
        seconds = statistics.median(run.wall_s for run in runs)
        peak_mb = max(run.peak_mb for run in runs)
        board.figure(f"{form}, the whole process", f"{seconds:.3f} s")
        board.target("  times as fast", f"{load_s / seconds:.1f}", "> 1", seconds < load_s)
        board.target("  peak memory", f"{peak_mb:.0f} MB", f"< {MOST_MB} MB", peak_mb < MOST_MB)


def simulate(board: Scoreboard, folder: Path, simulator: Path) -> None:
    for case in SIMULATED:
        name, flags = case.split(maxsplit=1)
        if name == "resnet50" and not RESNET.exists():
            board.skip(f"there is no {RESNET}")
            continue
        model: list[str | Path] = [RESNET] if name == "resnet50" else [name, "--seq-len", "4096"]
        flags = f"export --format chakra --gpu h100 {flags} --out"
        report = tokenyard(flags, folder / "trace", *model).json()
        log = subprocess.run(
            [simulator, *report["command"][1:]], cwd=folder, capture_output=True, text=True
        ).stdout
        cycles = dict(re.findall(r"sys\[(\d+)\] finished, (\d+) cycles", log))
        simulated_ms = max(map(int, cycles.values()), default=0) / 1e6
        board.figure(case, "")
        board.target(
            "  ranks finished", str(len(cycles)), str(report["gpus"]), len(cycles) == report["gpus"]
        )
        board.figure(
            "  simulated; our estimate; compute alone",
            f"{simulated_ms:.1f}; {report['iteration_ms']:.1f}; {report['compute_ms']:.1f} ms",
        )


def main() -> int:
    parser = make_parser("export", __doc__)
    parser.add_argument(
        "--astra-sim", type=Path, help="the program AstraSim_Analytical_Congestion_Unaware"
    )
    options = parser.parse_args()
    board = Scoreboard("export")
    with tempfile.TemporaryDirectory() as folder:
        for width in (1024, 192):
            translate(board, Path(folder), width)
        board.section("Chakra traces in ASTRA-sim")
        if options.astra_sim:
            simulate(board, Path(folder), options.astra_sim.resolve())
        else:
            board.skip("give --astra-sim")
    return board.finish(options.check)


if __name__ == "__main__":
    sys.exit(main())
