"""Each kind of input at ten times its usual size, under a cap on memory."""

import json
import math
import os
import random
import re
import resource
import sys
import tempfile
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from _harness import ROOT, Scoreboard, make_parser, tokenyard

CAP_MB = 1000
CASES = """
a trace of 2 million requests, with its CSV
    simulate {fleet} --trace trace.csv --csv out.csv
the same, with its page and timeline
    simulate {fleet} --trace trace.csv --html out.html --timeline out.json
120,000 requests with prefix hashes
    simulate {fleet} --trace hashes.jsonl --policy prefix-aware
a plan for the 2 million
    plan --model llama-3.1-8b --gpu h100 --trace trace.csv --ttft 2000
a plan for 2,000 requests a second
    plan --model llama-3.1-70b --gpu h100 {lengths} --request-rate 2000 --tpot 50
10,000 replicas
    simulate {fleet} {lengths} --replicas 10000 --request-rate 50000 --num-prompts 100000
a model of 800 layers
    simulate --model deep.json --gpu b300 --tp 8 {lengths} --request-rate 1
a load of 140 days
    forecast load.csv --html out.html
a recording of 200,000 requests
    calibrate live.jsonl --gpu h100 --folds 0
a table of 16,000 runs
    validate runs.csv
a study on 200,000 requests
    design {fleet} {lengths} --request-rate 60 --num-prompts 200000 {briefly} --out study
an ONNX graph of 34,000 products
    export deep.onnx --format chakra --gpu h100 --dp 2 --out traces/
traces for 1,024 ranks
    export llama-3.1-8b --format chakra --seq-len 4096 --gpu h100 --dp 1024 --out ranks/
""".format(
    fleet="--model llama-3.1-8b --gpu h100 --replicas 8",
    lengths="--input-len 1000 --output-len 100",
    briefly="--seeds 1 --max-experiments 2 --exclude built-ins",
)


def write_lines(name: str, lines: Iterable[str], heading: str = "") -> None:
    with open(name, "w") as file:
        file.write(heading and heading + "\n")
        file.writelines(line + "\n" for line in lines)


def write_graph(products: int) -> None:
    import onnx.parser

    weights = ", ".join(f"float[2, 2] w{i} = {{1, 2, 3, {i}}}" for i in range(products))
    nodes = " ".join(f"x{i + 1} = MatMul(x{i}, w{i})" for i in range(products))
    text = '<ir_version: 10, opset_import: ["" : 21]>'
    text += f"g (float[8, 2] x0) => (x{products}) <{weights}> {{ {nodes} }}"
    Path("deep.onnx").write_bytes(onnx.parser.parse_model(text).SerializeToString())


def write_inputs() -> None:
    draw = random.Random(0).randint
    write_lines(
        "trace.csv",
        (f"{i / 60:.3f},{draw(50, 2000)},{draw(5, 200)}" for i in range(2_000_000)),
        "time,input_tokens,output_tokens",
    )
    turns = (
        {
            "timestamp": 50 * i,
            "input_length": 12288,
            "output_length": 50,
            "hash_ids": [24 * (i // 4) + n for n in range(24)],
        }
        for i in range(120_000)
    )
    write_lines("hashes.jsonl", map(json.dumps, turns))
    write_lines(
        "load.csv",
        (
            f"{600 * i},{20 + 10 * math.sin(i * math.pi / 72) + draw(0, 3):.2f}"
            for i in range(20_160)
        ),
        "time,rate",
    )
    row = json.loads((ROOT / "tests/fuzz/seeds/trace/recorded.jsonl").read_text().splitlines()[0])
    write_lines(
        "live.jsonl",
        (
            json.dumps(row | {"timestamp_us": 30_000 * i, "hash_ids": [2 * i, 2 * i + 1]})
            for i in range(200_000)
        ),
    )
    runs = (f"qwen3-8b,h100,{draw(100, 2000)},50,{draw(1, 16)},40,8" for _ in range(16_000))
    write_lines("runs.csv", runs, "model,gpu,input_len,output_len,concurrency,ttft_ms,tpot_ms")
    config = json.loads((ROOT / "presets/models/llama-3.1-70b.json").read_text())
    Path("deep.json").write_text(json.dumps(config | {"num_hidden_layers": 800}))
    write_graph(34_000)


def main() -> int:
    options = make_parser("sizes", __doc__).parse_args()
    board = Scoreboard("sizes")
    board.section(f"Peak memory, with no more than {CAP_MB:,} MB to be had")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        # A child's peak starts from its parent's memory, so this process must stay small.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_inputs).result()
        resource.setrlimit(resource.RLIMIT_DATA, (CAP_MB * 10**6,) * 2)
        for name, flags in re.findall(r"(.+)\n    (.+)", CASES):
            try:
                usage = tokenyard(flags)
                board.target(
                    name, f"{usage.peak_mb:.0f} MB, {usage.wall_s:.0f} s", "it finishes", True
                )
            except SystemExit as failure:
                board.target(name, "fails", "it finishes", False)
                print(failure)
    return board.finish(options.check)


if __name__ == "__main__":
    sys.exit(main())
