"""docs/tutorial.md on two llama.cpp servers: how well it predicts the designed policy."""

import json
import runpy
import sys
import tempfile
from pathlib import Path

from _harness import ROOT, Scoreboard, make_parser

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def main() -> int:
    parser = make_parser("loop", __doc__)
    parser.add_argument("--keep", type=Path, help="an empty folder to work in")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        runpy.run_path(str(ROOT / "tests/llama_cpp_server.py"))["write_gguf"](
            MODEL, folder / "smol.gguf"
        )
        printed, result = runpy.run_path(str(ROOT / "tests/manual/manual.py"))["run_tutorial"](
            folder
        )
    print(printed, file=sys.stderr)
    board = Scoreboard("loop")
    fitted, fresh = json.loads(result)["runs"]
    for title, run in (
        ("Round robin, in the fit", fitted),
        ("The designed policy, on fresh traffic", fresh),
    ):
        board.section(f"{title}: the error of each predicted mean")
        for name, key in ("latency", "e2el_ms"), ("TTFT", "ttft_ms"), ("TPOT", "tpot_ms"):
            label, error = f"{name}: {run[key]:,.1f} ms", run[f"predicted_{key}"] / run[key] - 1
            if run is fresh and name == "latency":
                board.target(label, f"{error:+.1%}", "within 15%", abs(error) <= 0.15)
            else:
                board.figure(label, f"{error:+.1%}")
    return board.finish(options.check)


if __name__ == "__main__":
    sys.exit(main())
