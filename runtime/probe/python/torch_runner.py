"""Steps of a network in PyTorch."""

from typing import Any

import torch
from problem import ADAM_EPSILON, CYCLE_WEIGHT, LEARNING_RATES, Batch, Floats, Problem
from torch.nn.functional import cross_entropy, l1_loss
from torch_networks import build

VERSION = str(torch.__version__)


def gpu_names() -> list[str]:
    return [torch.cuda.get_device_name(index) for index in range(torch.cuda.device_count())]


def is_out_of_memory(error: Exception) -> bool:
    # Of the CPU's allocator, cuDNN's, and CUDA's, which the compiler wraps in errors of its own.
    words = "can't allocate memory", "ALLOC_FAILED", "out of memory"
    return isinstance(error, torch.OutOfMemoryError) or any(each in str(error) for each in words)


def prepare(gpu: int | None, threads: int, limit_bytes: float | None) -> torch.device:
    torch.set_num_threads(threads)
    if gpu is None:
        return torch.device("cpu")
    torch.cuda.set_device(gpu)
    torch.backends.cudnn.benchmark = True  # TensorFlow always searches.
    if limit_bytes:
        share = limit_bytes / torch.cuda.get_device_properties(gpu).total_memory
        torch.cuda.set_per_process_memory_fraction(min(share, 1.0), gpu)
    return torch.device("cuda", gpu)


def synchronise(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)


class Runner:
    def __init__(self, problem: Problem, device: torch.device, compiled: bool, train: bool) -> None:
        self._device = device
        parts = build(problem).to(device).train(train)
        self.parameters = sum(each.numel() for each in parts.parameters())
        self._parts = [torch.compile(part, dynamic=False) if compiled else part for part in parts]
        self._generators = list(parts[:2].parameters())
        rate = LEARNING_RATES[problem.network]
        self._adam = torch.optim.Adam(parts.parameters(), rate, eps=ADAM_EPSILON) if train else None

    def load(self, batch: Batch) -> list[torch.Tensor]:
        return [torch.from_numpy(each).to(self._device) for each in batch]

    def step(self, batch: list[torch.Tensor]) -> torch.Tensor:
        """The loss of a training step, or else the outputs. It returns when the device is done."""
        if self._adam:
            self._adam.zero_grad()
            result = (self._classify if len(self._parts) == 1 else self._translate)(*batch)
            self._adam.step()
        else:
            with torch.inference_mode():
                result = self._parts[0](batch[0])
        synchronise(self._device)
        return result

    def values(self, result: torch.Tensor) -> Floats:
        array: Floats = result.detach().cpu().numpy()
        return array

    def reset_gpu_peak(self) -> None:
        torch.cuda.reset_peak_memory_stats(self._device)

    def gpu_peak_bytes(self) -> int:
        return int(torch.cuda.max_memory_allocated(self._device))

    def _classify(self, images: torch.Tensor, labels: torch.Tensor) -> Any:
        loss = cross_entropy(self._parts[0](images), labels)
        loss.backward()
        return loss

    def _translate(self, a: torch.Tensor, b: torch.Tensor) -> Any:
        to_b, to_a, judge_b, judge_a = self._parts
        fake_b, fake_a = to_b(a), to_a(b)
        loss = CYCLE_WEIGHT * (l1_loss(to_a(fake_b), a) + l1_loss(to_b(fake_a), b))
        blame = 0
        for judge, real, fake in (judge_b, b, fake_b), (judge_a, a, fake_a):
            loss += (judge(fake) - 1).square().mean()
            blame += (judge(real) - 1).square().mean() + judge(fake.detach()).square().mean()
        loss.backward(inputs=self._generators)
        torch.autograd.backward(blame)
        return loss
