"""Times one case of `tokenyard bench models`, and prints one line of JSON."""

import argparse
import importlib
import json
import math
import os
import time
from types import ModuleType
from typing import Any

import numpy as np
from host_memory import HostMemory, keep_freed_memory
from problem import Problem

BATCHES = 8
MOST_STEPS = 1000
SAMPLED_OUTPUTS = 16


def say(**answer: object) -> None:
    print("\n" + json.dumps(answer), flush=True)


def time_steps(runner: Any, problem: Problem, options: argparse.Namespace) -> dict[str, Any]:
    count = BATCHES if options.task == "train" else 1
    batches = [runner.load(problem.batch(index)) for index in range(count)]
    times_s: list[float] = []
    losses: list[float] = []

    def step() -> Any:
        start = time.perf_counter()
        result = runner.step(batches[len(times_s) % count])
        times_s.append(time.perf_counter() - start)
        if options.task == "train":
            losses.append(float(runner.values(result)))
        return result

    first = runner.values(step()).ravel()
    if options.gpu is not None:
        runner.reset_gpu_peak()  # The search for kernels tries large workspaces.
    # The first step compiles, and the second is the first with Adam's moments in memory.
    step()
    if times_s[-1] < options.seconds:
        step()
    warm = len(times_s)
    while len(times_s) - warm < options.steps or (
        sum(times_s[warm:]) < options.seconds and len(times_s) < MOST_STEPS
    ):
        step()
    places = np.linspace(0, first.size - 1, min(first.size, SAMPLED_OUTPUTS)).astype(int)
    if not all(map(math.isfinite, [*losses, *first[places]])):
        raise ArithmeticError("the network's results are not finite")
    return {
        "first_step_s": times_s[0],
        "times_s": [float(f"{each:.5g}") for each in times_s[warm:]],
        "losses": [float(f"{each:.5g}") for each in losses],
        "outputs": first[places].tolist(),
    }


def measure(framework: ModuleType, options: argparse.Namespace) -> dict[str, Any]:
    device = framework.prepare(options.gpu, options.threads, options.max_bytes)
    memory = HostMemory()
    on_host = options.gpu is None
    memory.watch(options.max_bytes if on_host else None, lambda: say(status="out_of_memory"))
    problem = Problem(options.network, options.image_size, options.batch_size, options.seed)
    try:
        runner = framework.Runner(
            problem, device, options.mode == "compiled", options.task == "train"
        )
        found = time_steps(runner, problem, options)
    except Exception as error:
        if isinstance(error, MemoryError) or framework.is_out_of_memory(error):
            return {"status": "out_of_memory"}
        cause = str(error).strip().partition("\n")[0][:300]
        return {"status": "failed", "cause": f"{type(error).__name__}: {cause}"}
    peak = memory.peak_bytes() if on_host else runner.gpu_peak_bytes()
    return {"status": "ok", "parameters": runner.parameters, "peak_bytes": peak, **found}


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("framework", choices=["torch", "tensorflow"])
    for name in "network", "task", "mode":
        parser.add_argument(f"--{name}")
    for name in "gpu", "threads", "image-size", "batch-size", "steps", "seed":
        parser.add_argument(f"--{name}", type=int)
    for name in "seconds", "max-bytes":
        parser.add_argument(f"--{name}", type=float)
    parser.add_argument("--keep-memory", action="store_true")
    options = parser.parse_args()
    if options.keep_memory:
        keep_freed_memory()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    os.environ["KERAS_BACKEND"] = "tensorflow"
    framework = importlib.import_module(f"{options.framework}_runner")
    if options.network:
        say(**measure(framework, options))
    else:
        say(version=framework.VERSION, gpus=framework.gpu_names())


if __name__ == "__main__":
    main()
