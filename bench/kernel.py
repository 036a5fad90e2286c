"""The kernel lab's CPU kernels, tuned with no model, beside OpenBLAS and PyTorch."""

import statistics
import sys
import tempfile
from typing import Any

from _harness import Scoreboard, make_parser, tokenyard

# With each group's peer and target. Fused tasks are those that PyTorch needs several passes for.
GROUPS = {
    "gemm": (("gemm", "gemm-skinny", "gemm-batched", "gemm-transposed"), "numpy", 0.9),
    "fused": (("moe", "swiglu", "rmsnorm"), "torch", 1.5),
    "single": (("softmax", "gelu", "silu", "sigmoid", "tanh", "relu"), "torch", None),
}


def averages(ratios: list[float]) -> str:
    kinds = statistics.geometric_mean, statistics.median, statistics.mean
    return "geometric {:.2f}×, median {:.2f}×, mean {:.2f}×".format(*(of(ratios) for of in kinds))


def main() -> int:
    parser = make_parser("kernel", __doc__, tuple(GROUPS))
    parser.add_argument("--seconds", default="25", help="of tuning, for each task")
    options, board = parser.parse_args(), Scoreboard("kernel")
    over_pytorch = []
    for group in options.only:
        tasks, peer, least = GROUPS[group]
        board.section(f"Speed over {'OpenBLAS' if peer == 'numpy' else 'PyTorch eager'}: {group}")
        ratios = []
        for task in tasks:
            with tempfile.TemporaryDirectory() as out:
                found: Any = tokenyard(
                    f"kernel {task} --max-time {options.seconds} --out", out
                ).json()
            speeds = {
                name: each["speedup"] for name, each in found["peers"].items() if each["speedup"]
            }
            over_pytorch += [speeds["torch"]] if "torch" in speeds else []
            if peer not in speeds:
                board.skip(f"{task}: {peer} did not run")
                continue
            ratios.append(speeds.pop(peer))
            speeds.pop("start", None)
            others = "".join(f", {name} {ratio:.2f}×" for name, ratio in speeds.items())
            label = f"{task}: {found['ms']:.2f} ms{others}"
            if least is None:
                board.figure(label, f"{ratios[-1]:.2f}×")
            else:
                board.target(label, f"{ratios[-1]:.2f}×", f"≥ {least}×", ratios[-1] >= least)
        if ratios:
            board.figure("together", averages(ratios))
    if over_pytorch:
        board.section("All tasks")
        board.figure("over PyTorch eager", averages(over_pytorch))
    return board.finish(options.check)


if __name__ == "__main__":
    sys.exit(main())
