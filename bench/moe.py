"""A real model's experts beside transformers and ggml, and EP and DWDP beside whole replicas."""

import sys
from typing import Any

from _harness import Scoreboard, make_parser, tokenyard


def at_least(board: Scoreboard, label: str, ratio: float, least: float) -> None:
    board.target(label, f"{ratio:.2f}×", f"≥ {least}×", ratio >= least)


def judge_layer(board: Scoreboard, each: dict[str, Any]) -> None:
    ours = each["ours_ms"]
    board.section(f"One layer in {each['dtype']}, batches of {each['tokens']}: {ours:.2f} ms")
    label = f"speed over transformers' {each['transformers_back_end']}"
    at_least(board, label, each["transformers_ms"] / ours, 1.5 if each["dtype"] == "bf16" else 1)
    if each["ggml_ms"] is None:
        board.skip("ggml: pip install llama-cpp-python into .venv, or give --ggml")
    else:
        at_least(board, "speed over ggml", each["ggml_ms"] / ours, 1)
    if each["tokens"] == 1:
        memory = each["memory_gb_per_s"]
        at_least(
            board, f"reading, against {memory:.1f} GB/s", each["weights_gb_per_s"] / memory, 0.8
        )


def judge_case(board: Scoreboard, case: dict[str, Any], is_longest: bool) -> None:
    local, ep, in_place, copying = (
        case["strategies"][name] for name in ("local", "ep", "dwdp_in_place", "dwdp_copying")
    )
    prompts = f"{case['steps']} prompts of {case['input_len']} tokens, sigma {case['sigma']:g}"
    board.section(
        f"{prompts}, imbalance {case['imbalance']:.2f}: {local['tokens_per_s']:.0f} tokens/s"
    )
    lead = copying["over_local"] / ep["over_local"]
    if case["sigma"] == 0:
        at_least(board, "EP over local", ep["over_local"], 0.85)
        board.figure("DWDP in place over local", f"{in_place['over_local']:.2f}×")
    else:
        board.figure("EP over local", f"{ep['over_local']:.2f}×")
        at_least(board, "DWDP in place over local", in_place["over_local"], 0.95)
        board.figure(
            "its expert memory over local's",
            f"{in_place['expert_bytes'] / local['expert_bytes']:.2f}×",
        )
    if case["sigma"] > 0 and is_longest:
        at_least(board, "DWDP copying over EP", lead, 1.09)
    else:
        board.figure("DWDP copying over EP", f"{lead:.2f}×")
    if ep["predicted_over_local"] is None:
        return board.skip("the simulator cannot run this model")
    simulated = copying["predicted_over_local"] / ep["predicted_over_local"]
    error = simulated / lead - 1
    board.target(
        f"the same simulated, {simulated:.2f}×", f"{error:+.0%}", "within 10%", abs(error) <= 0.1
    )


def main() -> int:
    parser = make_parser("moe", __doc__, ("layer", "ranks"))
    parser.add_argument("--ggml", help="the folder of libggml-cpu.so")
    parser.add_argument("--seconds", help="for each strategy at 128 tokens")
    options = parser.parse_args()
    flags = [f"--{name}={value}" for name in ("ggml", "seconds") if (value := vars(options)[name])]
    flags += [f"--part={options.only[0]}"] if len(set(options.only)) == 1 else []
    results, board = tokenyard("bench moe", *flags).json(), Scoreboard("moe")
    for each in results.get("layer", []):
        judge_layer(board, each)
    if rates := results.get("tokens_per_s"):
        board.section("The whole model in bf16, in tokens/s")
        for phase in "prefill", "decode":
            ours, stock = rates[f"ours_{phase}"], rates[f"transformers_{phase}"]
            board.figure(phase, f"{ours:<14.1f}transformers {stock:.1f}")
    for case in (cases := results.get("sweep", [])):
        judge_case(board, case, case["input_len"] == max(each["input_len"] for each in cases))
    return board.finish(options.check)


if __name__ == "__main__":
    sys.exit(main())
