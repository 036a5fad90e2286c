"""What the simulator expects of EP and DWDP here. Of the timings it is given only `local`'s."""

import json
import logging
import statistics
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import transformers

import tokenyard
from tokenyard import _moe

SIMULATED_STEPS = 64
NOMINAL_TFLOPS = 0.1
SLICE_BYTES = 1 << 20


@dataclass(frozen=True)
class Core:
    read_gb_per_s: float
    copy_gb_per_s: float

    @classmethod
    def measure(cls) -> "Core":
        source, target = np.ones((2, 1 << 28), np.uint8)
        reads, copies = [], []
        for _ in range(5):
            reads.append(_moe.read_speed(source.ctypes.data, source.nbytes, 1))
            start = time.perf_counter()
            for first in range(0, len(source), SLICE_BYTES):
                target[first : first + SLICE_BYTES] = source[first : first + SLICE_BYTES]
            copies.append(source.nbytes / (time.perf_counter() - start))
        return cls(statistics.median(reads) / 1e9, statistics.median(copies) / 1e9)


class Simulator:
    def __init__(
        self, folder: Path, model: str, core: Core, lengths: list[list[int]], skew: float
    ) -> None:
        self._folder, self._ranks = folder, len(lengths)
        transformers.AutoConfig.from_pretrained(model, dtype="bfloat16").save_pretrained(folder)
        # A core has no copy engine. The simulator charges a step its pulls' bytes over the memory's
        # nominal speed, so that is the speed of a copy here, and kernels read faster than it.
        (folder / "core.toml").write_text(
            f"memory_gib = 4096\nmemory_gb_per_s = {core.copy_gb_per_s}\n"
            f"bf16_tflops = {NOMINAL_TFLOPS}\n"
            f"gpus_per_node = {self._ranks}\nlink_gb_per_s = {core.copy_gb_per_s}\n"
        )
        # All wait from the start, and ranks are dealt theirs in turn.
        steps = list(zip(*lengths, strict=True)) * -(-SIMULATED_STEPS // len(lengths[0]))
        prompts = [length for step in steps for length in step]
        (folder / "trace.csv").write_text(
            "ms,input,output\n" + "".join(f"0,{n},1\n" for n in prompts)
        )
        self._tokens, self._longest = sum(prompts), max(prompts)
        reading = core.read_gb_per_s / core.copy_gb_per_s
        self._coefficients = dict.fromkeys(("gemm_memory", "expert_memory"), reading)
        self._coefficients |= {"link_bandwidth": 1.0, "expert_skew": skew}
        self._coefficients |= {"expert_tile_rows": 1e-3}  # The kernel pads no rows.
        self._coefficients |= {"gemm_compute": 1.0, "expert_compute": 1.0}

    def run(self, **layout: int) -> tuple[float, float]:
        """Tokens a second, and the experts' share of the time."""
        profile = {
            "version": 1,
            "coefficients": {"all": self._coefficients},
            "errors": {},
            "evidence": {},
        }
        (self._folder / "profile.json").write_text(json.dumps(profile))
        options: dict[str, Any] = {
            "model": self._folder,
            "gpu": self._folder / "core.toml",
            "profile": self._folder / "profile.json",
            "trace": self._folder / "trace.csv",
            "columns": "time=ms:ms,input=input,output=output",
            "engine": "trtllm",
            "policy": "round-robin",
            "max_num_seqs": 1,
            "max_num_batched_tokens": self._longest + 1,
            "max_model_len": self._longest + 1,
        }
        found: Any = tokenyard.simulate(**options | layout)
        busy = 1 - found.gpu_time_share["idle"] if "dp" not in layout else 1
        return self._tokens / found.duration / busy, found.gpu_time_share["experts"] / busy

    def calibrate(self, tokens_per_s: float, expert_share: float) -> None:
        """Fits two efficiencies to the time that `local` took in the experts, and outside."""
        for _ in range(8):
            speed, share = self.run(replicas=self._ranks)
            self._coefficients["expert_compute"] *= share / speed / (expert_share / tokens_per_s)
            self._coefficients["gemm_compute"] *= (
                (1 - share) / speed / ((1 - expert_share) / tokens_per_s)
            )


def predict(
    model: str, core: Core, lengths: list[list[int]], local: dict[str, float]
) -> dict[str, float]:
    """Speeds as multiples of `local`'s. The simulator has no reading in place."""
    logging.getLogger("tokenyard").setLevel(logging.ERROR)
    ranks = len(lengths)
    with tempfile.TemporaryDirectory() as folder:
        simulator = Simulator(Path(folder), model, core, lengths, local["skew"])
        simulator.calibrate(local["tokens_per_s"], local["compute_share"])
        base = simulator.run(replicas=ranks)[0]
        return {
            "ep": simulator.run(dp=ranks)[0] / base,
            "dwdp_copying": simulator.run(dwdp=ranks)[0] / base,
        }
