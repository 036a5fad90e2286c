"""Simulated DWDP beside the figures of arXiv 2604.01621, none of which the fit has seen."""

from statistics import mean
from typing import Any

from _harness import Scoreboard, tokenyard

FLEET = """--model deepseek-r1 --quantization nvfp4 --kv-cache-dtype fp8 --gpu gb200
    --engine trtllm"""
PREFILL = f"simulate {FLEET} --max-num-batched-tokens 32768 --output-len 1"
LAYOUTS = ("--dp 4", "--dwdp 4")
ROOFLINE_SPEED_UPS = {1024: 0.10, 8192: 0.73, 16384: 1.27, 32768: 1.17}
USER_SPEEDS = (20, 40, 60, 80, 100)


def both(flags: str) -> list[Any]:
    return [tokenyard(f"{PREFILL} {layout} {flags}").json() for layout in LAYOUTS]


def beside(board: Scoreboard, label: str, ours: str, published: str) -> None:
    board.figure(label, f"{ours:<14}published {published}")


def one_prompt_each(board: Scoreboard) -> None:
    speed_ups = {}
    for tokens, published in ROOFLINE_SPEED_UPS.items():
        ep, dwdp = both(f"--input-len {tokens} --num-prompts 4 --request-rate inf")
        speed_ups[tokens] = ep["request_time_ms"]["prefill"] / dwdp["request_time_ms"]["prefill"]
        label = f"speed-up at batch 1, {tokens // 1024}K"
        beside(board, label, f"{speed_ups[tokens]:.2f}", f"{published:.2f}")
    crosses = speed_ups[8192] < 1 < speed_ups[16384]
    board.target("crosses over between 8K and 16K", "yes" if crosses else "no", "yes", crosses)


def full_steps(board: Scoreboard) -> None:
    """A step takes four whole prompts, so the ranks' steps differ in length."""
    ep, dwdp = both("--input-len 6554..8192 --max-num-seqs 4 --max-concurrency 64")
    speed_up = dwdp["request_throughput"] / ep["request_throughput"]
    beside(board, "speed-up at 8K, 32,768 tokens a step", f"{speed_up:.2f}", "1.17")
    shares = ep["gpu_time_share"]
    beside(board, "EP's time communicating", f"{shares['communication']:.0%}", "10%")
    beside(board, "EP's time waiting", f"{shares['stragglers']:.0%}", "12%")


def end_to_end(board: Scoreboard) -> None:
    """The highest goodput of 288 GPUs at each speed for a user."""
    question = f"""plan {FLEET} --input-len 6554..8192 --output-len 1024 --total-gpus 288 --margin 0
        --ttft 10000 --prefill-max-num-batched-tokens 32768 --prefill-max-num-seqs 4"""
    gains, waits = [], []
    for speed in USER_SPEEDS:
        ep, dwdp = (
            tokenyard(f"{question} --tpot {1000 / speed} --prefill-{layout[2:]}").json()["best"]
            for layout in LAYOUTS
        )
        rates = [fleet["sustained"]["tokens_per_s_per_gpu"] for fleet in (ep, dwdp)]
        gains.append(rates[1] / rates[0] - 1)
        waits.append(dwdp["median_ttft_ms"] / ep["median_ttft_ms"])
    beside(board, "tokens/s per GPU, at 20 to 100 per user", f"{mean(gains):+.1%}", "+8.8%")
    beside(board, "median TTFT there, against EP's", f"{mean(waits):.2f} times", "worse")


def compare(board: Scoreboard) -> None:
    board.section("DWDP 4 against attention-DP with EP: DeepSeek-R1 in nvfp4 on GB200, simulated")
    one_prompt_each(board)
    full_steps(board)
    end_to_end(board)
