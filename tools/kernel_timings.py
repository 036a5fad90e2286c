"""Samples the public Parquet kernel tables into the one table that `tokenyard calibrate` reads."""

import csv
import hashlib
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

Row = dict[str, Any]

COLUMNS = [
    "kernel",
    "gpu",
    "engine",
    "type",
    "tokens",
    "batch",
    "inputs",
    "outputs",
    "heads",
    "kv_heads",
    "head_dim",
    "window",
    "experts",
    "top_k",
    "tp",
    "ep",
    "latency_ms",
]
ROWS_PER_GROUP = 150
TYPES = {
    "bfloat16": "bf16",
    "fp8": "fp8",
    "fp8_block": "fp8-blocks",
    "nvfp4": "nvfp4",
    "int4_wo": "int4",
    "w4a16_mxfp4": "mxfp4",
    "w4a8_mxfp4_mxfp8": "mxfp4",
}
LONGEST_FLOOR_MS = {"gemm": 0.025, "latent-decode": 0.08, "latent-prefill": 0.08}
MOST_TOKENS = 16384
HIDDEN = 1024  # The width of a token, where a table gives only a message's size.


def gemm(row: Row) -> Iterator[Row]:
    if row["m"] <= MOST_TOKENS and min(row["n"], row["k"]) >= 256 and row["k"] <= 16384:
        shape = {"tokens": row["m"], "inputs": row["k"], "outputs": row["n"]}
        yield {"kernel": "gemm", "type": row["gemm_dtype"], **shape}


def experts(row: Row) -> Iterator[Row]:
    tp, ep = row["moe_tp_size"], row["moe_ep_size"]
    gated = "nongated" not in row["kernel_source"] and row["hidden_size"] not in (1024, 2688)
    usual = min(tp, ep) == 1 and tp <= 8 and ep <= 64 and row["num_tokens"] <= MOST_TOKENS
    if gated and usual and row["distribution"] == "power_law_1.01":
        yield {
            "kernel": "experts",
            "type": row["moe_dtype"],
            "tokens": row["num_tokens"],
            "inputs": row["hidden_size"],
            "outputs": row["inter_size"],
            "experts": row["num_experts"],
            "top_k": row["topk"],
            "tp": tp,
            "ep": ep,
        }


def attention(row: Row) -> Iterator[Row]:
    latent, prefill = "mla" in row["op_name"], "context" in row["op_name"]
    tokens, batch = row["isl"] + row["step"], row["batch_size"]
    if tokens < 512 or (prefill and tokens * batch > MOST_TOKENS) or tokens * batch > 1 << 22:
        return
    shape = {"heads": row["num_heads"]}
    if not latent:
        shape |= {"kv_heads": row["num_key_value_heads"], "head_dim": row["head_dim"]}
        shape["window"] = int(row.get("window_size") or 0) or None
        if row["head_dim"] > 256 or row["num_heads"] < 4 * row["num_key_value_heads"]:
            return
    elif row["num_heads"] < 8:
        return
    kernel = ("latent" if latent else "attention") + ("-prefill" if prefill else "-decode")
    yield {
        "kernel": kernel,
        "type": row["kv_cache_dtype"],
        "tokens": tokens,
        "batch": batch,
    } | shape


def collective(row: Row) -> Iterator[Row]:
    """Engines bring their own all-reduce, and capture it in a graph."""
    nccl = "nccl_dtype" in row
    wanted = row["op_name"] == "all_gather" and row["nccl_dtype"] == "half" if nccl else True
    if wanted and "eager" not in row["kernel_source"] and 4096 <= row["message_size"] <= 1 << 27:
        shape = {"tokens": row["message_size"] // HIDDEN, "inputs": HIDDEN, "tp": row["num_gpus"]}
        yield {"kernel": "all-gather" if nccl else "all-reduce", "type": "bfloat16", **shape}


def deepep(row: Row) -> Iterator[Row]:
    """Dispatch is in fp8 and combine in bf16. 20 SMs is DeepEP's default."""
    direct = row["op_name"] == "ll"
    ranks = row["node_num"] * (4 if "GB200" in row["device"] else 8)
    sizes = range(1, 513) if direct else range(256, MOST_TOKENS + 1)
    if row["num_token"] not in sizes or row["num_topk"] < 4 or row.get("dispatch_sms", 20) != 20:
        return
    for way, kind in (("dispatch", "fp8"), ("combine", "bfloat16")):
        micros = row[f"{way}_avg_t_us" if direct else f"{way}_transmit_us"]
        yield {
            "kernel": "low-latency" if direct else "high-throughput",
            "engine": None,
            "type": kind,
            "tokens": row["num_token"],
            "inputs": row["hidden_size"],
            "top_k": row["num_topk"],
            "ep": ranks,
            "latency_ms": (micros + row.get(f"{way}_notify_us", 0)) / 1000,
        }


READERS: dict[str, Callable[[Row], Iterator[Row]]] = {
    "gemm": gemm,
    "moe": experts,
    "context_attention": attention,
    "generation_attention": attention,
    "context_mla": attention,
    "generation_mla": attention,
    "custom_allreduce": collective,
    "nccl": collective,
    "wideep_deepep_ll": deepep,
    "wideep_deepep_normal": deepep,
}


def host_bound(rows: list[Row]) -> bool:
    """Some kernels were timed outside a graph, so that their times are largely the host's."""
    floor_ms: float = min(row["latency_ms"] for row in rows)
    return floor_ms > LONGEST_FLOOR_MS.get(rows[0]["kernel"], 1e9)


def sample(path: Path) -> Iterator[Row]:
    reader = READERS.get(path.stem.removesuffix("_perf"))
    if not reader:
        return
    engine = path.parent.name.split("-")[0]
    source = {"gpu": path.parents[1].name.split("_")[0], "engine": engine.replace("nccl", "")}
    table = pq.read_table(path)
    groups = defaultdict(list)
    for original in table.to_pylist():
        for row in reader(original):
            if row["type"] in TYPES:
                full = source | {"latency_ms": original.get("latency")} | row
                groups[row["type"]].append(full | {"type": TYPES[row["type"]]})
    for _, rows in sorted(groups.items()):
        rows.sort(key=lambda row: hashlib.sha256(repr(row).encode()).digest())
        yield from [] if host_bound(rows) else rows[:ROWS_PER_GROUP]


def main() -> int:
    writer = csv.DictWriter(sys.stdout, COLUMNS, lineterminator="\n")
    writer.writeheader()
    for path in sorted(Path(sys.argv[1]).glob("*/*/*.parquet")):
        writer.writerows(sample(path))
    return 0


if __name__ == "__main__":
    sys.exit(main())
