"""The speed of the simulator and the planner. A peer that is not given has its stated figure."""

import csv
import shlex
import sys
import tempfile
from datetime import datetime
from pathlib import Path

from _harness import DATA, Scoreboard, make_parser, measure, tokenyard

AZURE = DATA / "traces" / "azure2023_conv.csv"

# On the machine that docs/benchmarks.md names.
STATED_VIDUR_REQUESTS_PER_CPU_S = 74.0
STATED_AICONFIGURATOR_S = 33.0

# The same fleet and load, in each tool's words. Vidur's metrics are off, which is its fastest.
REPLAY = """simulate --model llama-3.1-70b --gpu a100 --tp 2 --replicas 4 --policy round-robin
    --max-num-batched-tokens 512 --max-model-len 16384 --time-scale 3 --trace"""
VIDUR_REPLAY = """--replica_config_model_name meta-llama/Meta-Llama-3-70B
    --replica_config_device a100 --replica_config_tensor_parallel_size 2
    --cluster_config_num_replicas 4 --global_scheduler_config_type round_robin
    --replica_scheduler_config_type sarathi --sarathi_scheduler_config_chunk_size 512
    --no-metrics_config_write_metrics --no-metrics_config_enable_chrome_trace
    --no-metrics_config_store_plots --request_generator_config_type trace_replay
    --trace_request_generator_config_time_scale_factor 3
    --trace_request_generator_config_max_tokens 16384 --trace_request_generator_config_trace_file"""

PLAN = """plan --model deepseek-r1 --gpu h200 --input-len 4000 --output-len 500 --request-rate 20
    --ttft 2000 --tpot 50 --threads 2"""
AICONFIGURATOR_PLAN = """cli recommend --model deepseek-ai/DeepSeek-R1 --system h200_sxm --isl 4000
    --osl 500 --target-request-rate 20 --ttft 2000 --tpot 50"""

LARGE_FLEET = """simulate --model llama-3.1-70b --gpu h100 --tp 4 --replicas 1000
    --input-len lognormal(1000,0.8) --output-len lognormal(200,0.8) --request-rate 4000
    --num-prompts"""


def vidur_cpu_s(command: str, requests: int) -> float:
    rows = list(csv.DictReader(AZURE.read_text().splitlines()))[:requests]
    times = [datetime.fromisoformat(row["TIMESTAMP"]) for row in rows]
    with tempfile.TemporaryDirectory() as folder:
        trace = Path(folder) / "trace.csv"
        lines = [
            f"{(time - times[0]).total_seconds()},{row['ContextTokens']},{row['GeneratedTokens']}"
            for time, row in zip(times, rows, strict=True)
        ]
        trace.write_text("\n".join(["arrived_at,num_prefill_tokens,num_decode_tokens", *lines]))
        flags = shlex.join([*VIDUR_REPLAY.split(), str(trace)])
        return measure(["sh", "-c", f"{command} {flags}"]).cpu_s


def vidur_rate(command: str) -> float:
    """Without its start-up. The first run fills the cache of its fitted predictors."""
    vidur_cpu_s(command, 2)
    return 1998 / (vidur_cpu_s(command, 2000) - vidur_cpu_s(command, 2))


def replay(board: Scoreboard, vidur: str | None) -> None:
    board.section("Replaying the Azure trace, whole process")
    if not AZURE.exists():
        return board.skip(f"no trace at {AZURE}")
    run = tokenyard(REPLAY, AZURE, repeats=21)
    requests = run.json()["completed"]
    rate = requests / run.cpu_s
    peer = vidur_rate(vidur) if vidur else STATED_VIDUR_REQUESTS_PER_CPU_S
    board.figure("steps a request", f"{run.json()['steps'] / requests:.1f}")
    board.figure("requests a CPU-second", f"{rate:,.0f}")
    board.figure(f"Vidur's ({'this run' if vidur else 'stated'})", f"{peer:,.0f}")
    board.target("times as fast", f"{rate / peer:,.0f}", ">= 1,500", rate / peer >= 1500)


def large_fleet(board: Scoreboard) -> None:
    board.section("Generated requests on 1,000 replicas")
    small, large = (tokenyard(LARGE_FLEET, str(count)) for count in (1_000_000, 10_000_000))
    growth = large.cpu_s / small.cpu_s / 10
    peak_mb = max(small.peak_mb, large.peak_mb)
    board.figure("CPU-seconds for 1 and 10 million", f"{small.cpu_s:.1f} and {large.cpu_s:.1f}")
    board.target("time a request, 10 million against 1", f"{growth:.2f}", "<= 1.2", growth <= 1.2)
    board.target("peak memory", f"{peak_mb:.0f} MB", "< 200 MB", peak_mb < 200)


def planning(board: Scoreboard, aiconfigurator: str | None) -> None:
    board.section("Planning DeepSeek-R1 on H200, two threads")
    run = tokenyard(PLAN, repeats=5)
    peer_s = STATED_AICONFIGURATOR_S
    if aiconfigurator:
        peer_s = measure([aiconfigurator, *AICONFIGURATOR_PLAN.split()]).wall_s
    speed = peer_s / run.wall_s
    board.figure("GPUs in the answer", str(run.json()["best"]["gpus"]))
    board.figure("seconds", f"{run.wall_s:.2f}")
    board.figure(
        f"AIConfigurator's ({'this run' if aiconfigurator else 'stated'})", f"{peer_s:.1f}"
    )
    board.target("times as fast", f"{speed:.0f}", ">= 20", speed >= 20)


def main() -> int:
    parser = make_parser("sim", __doc__)
    parser.add_argument("--vidur", metavar="COMMAND", help="a shell command that starts Vidur")
    parser.add_argument("--aiconfigurator", metavar="PATH", help="AIConfigurator's executable")
    arguments = parser.parse_args()
    board = Scoreboard("sim")
    replay(board, arguments.vidur)
    large_fleet(board)
    planning(board, arguments.aiconfigurator)
    return board.finish(arguments.check)


if __name__ == "__main__":
    sys.exit(main())
