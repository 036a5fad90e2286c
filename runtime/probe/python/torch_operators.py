"""Times PyTorch's operators for `tokenyard bench device`, and prints one line of JSON.

The shapes are of no network in particular. src/bench/device_bench.cpp fits a cost to each kind.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from host_memory import keep_freed_memory
from torch import nn
from torch_runner import VERSION, prepare, synchronise

GPU_BATCHES = 8  # A GPU needs this many times the work to be as busy.
MOST_COPIES = 12
CHAIN_S = 0.012

# Batch, input channels, output channels, window, stride, size.
CONVOLUTIONS = [
    (1, 48, 48, 3, 1, 24),
    (1, 96, 96, 3, 1, 40),
    (1, 192, 96, 3, 1, 14),
    (6, 48, 48, 3, 1, 72),
    (6, 96, 192, 3, 1, 24),
    (6, 384, 384, 3, 1, 12),
    (6, 384, 768, 3, 1, 3),
    (6, 96, 192, 3, 2, 24),
    (6, 96, 192, 1, 1, 24),
    (6, 3, 48, 3, 1, 96),
    (3, 3, 48, 5, 2, 128),
    (1, 48, 3, 5, 1, 96),
]
# Rows, inputs, outputs.
PRODUCTS = (6, 96, 96), (3, 1536, 3072), (24, 3072, 1536), (192, 768, 768)
# Batch, channels, size.
IMAGES = (1, 48, 12), (1, 96, 40), (6, 192, 10), (6, 48, 72)
# How many weights, and the size of each. In a network none is left in the cache from its last step.
UPDATES = (24, 96), (8, 1_500_000), (2, 6_000_000)


class Sum(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + 1


@dataclass
class Sample:
    facts: dict[str, Any]
    runs: dict[str, Callable[[], object]]
    copies: int


def layers(scale: int) -> Iterator[tuple[str, Callable[[], nn.Module], tuple[int, ...]]]:
    for batch, inputs, outputs, window, stride, size in CONVOLUTIONS:
        make = partial(nn.Conv2d, inputs, outputs, window, stride, window // 2)
        yield "convolution", make, (batch * scale if batch > 1 else 1, inputs, size, size)
    for rows, inputs, outputs in PRODUCTS:
        yield "product", partial(nn.Linear, inputs, outputs), (rows * scale, inputs)
    for batch, channels, size in IMAGES:
        shape = batch * scale if batch > 1 else 1, channels, size, size
        yield "pool", partial(nn.MaxPool2d, 2), shape
        yield "batch_norm", partial(nn.BatchNorm2d, channels), shape
        yield "norm", partial(nn.InstanceNorm2d, channels), shape
        yield "pad", partial(nn.ReflectionPad2d, 2), shape
        yield "elementwise", nn.ReLU, shape
        yield "elementwise", Sum, shape


def seconds_of(run: Callable[[], object], device: torch.device) -> float:
    start = time.perf_counter()
    run()
    synchronise(device)
    return time.perf_counter() - start


def layer_sample(kind: str, make: Callable[[], nn.Module], x: torch.Tensor) -> Sample:
    """Several copies run in a row, so that, as in a network, each finds its weights cold."""
    copies = [make().to(x.device)]
    gradient = torch.randn_like(copies[0](x))

    def infer() -> None:
        with torch.inference_mode():
            for layer in copies:
                layer.training = False
                layer(x)

    def train() -> None:
        outputs = []
        for layer in copies:
            layer.training = True
            outputs.append(layer(x.detach().requires_grad_()))
        torch.autograd.backward(outputs, [gradient] * len(outputs))
        for layer in copies:
            layer.zero_grad()

    infer()
    count = min(MOST_COPIES, 1 + int(CHAIN_S / seconds_of(infer, x.device)))
    copies += [make().to(x.device) for _ in range(count - 1)]
    weights = [each.numel() for each in copies[0].parameters()]
    multiplies = kind in ("convolution", "product")
    facts = {
        "kind": kind,
        "flops": 2 * gradient.numel() * weights[0] / gradient.shape[1] if multiplies else 0,
        "values": x.numel() + gradient.numel(),
        "weights": sum(weights),
        "channels": gradient.shape[1],
    }
    return Sample(facts, {"infer_s": infer, "train_s": train}, count)


def update_sample(count: int, size: int, device: torch.device) -> Sample:
    weights = [torch.randn(size, device=device, requires_grad=True) for _ in range(count)]
    for weight in weights:
        weight.grad = torch.randn_like(weight)
    facts = {"kind": "update", "flops": 0, "values": 0, "weights": size, "channels": 1}
    return Sample(facts, {"train_s": torch.optim.Adam(weights).step}, count)


def main() -> None:
    parser = argparse.ArgumentParser()
    for name in "gpu", "threads":
        parser.add_argument(f"--{name}", type=int)
    parser.add_argument("--seconds", type=float)
    options = parser.parse_args()
    keep_freed_memory()
    device = prepare(options.gpu, options.threads, None)
    samples = [
        layer_sample(kind, make, torch.randn(shape, device=device))
        for kind, make, shape in layers(1 if options.gpu is None else GPU_BATCHES)
    ]
    samples += [update_sample(count, size, device) for count, size in UPDATES]

    # In rounds, so that a slow spell of the machine is no one operator's. The first warms up.
    end = time.monotonic() + options.seconds
    runs = [(sample, name, run) for sample in samples for name, run in sample.runs.items()]
    rounds: list[list[float]] = []
    while len(rounds) < 2 or time.monotonic() < end:
        rounds.append([seconds_of(run, device) for _, _, run in runs])
    for (sample, name, _), *times in zip(runs, *rounds[1:], strict=True):
        sample.facts[name] = statistics.median(times) / sample.copies
    print("\n" + json.dumps({"version": VERSION, "samples": [each.facts for each in samples]}))


if __name__ == "__main__":
    main()
