"""The kernels of runtime/fourier as PyTorch operators, and the transforms round them."""

from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor

from tokenyard import _fourier
from tokenyard._errors import Error


def launch(inputs: int, outputs: int, given: list[Tensor], written: list[Tensor]) -> None:
    """Both lists are in the order of Mix's arrays."""
    offsets, _, coefficients, spectra, choices = given[:5]
    real, tokens, count = spectra.dtype, len(spectra), len(coefficients)
    wanted = [
        (torch.int32, (max(len(offsets), 2),)),
        (torch.int32, (count, 2)),
        (real, (count, 2)),
        (real, (tokens, inputs // 2 + 1, 2)),
        (torch.int64, (tokens, choices.shape[-1])),
        (real, choices.shape),
        (real, (tokens, outputs // 2 + 1, 2)),
    ]
    if real not in (torch.float32, torch.float64) or min(inputs, outputs) < 1:
        raise Error(f"the spectra are {real}, of {inputs} by {outputs}", "use float32 or float64")
    for place, (array, (dtype, shape)) in enumerate(zip(given, wanted, strict=False)):
        if (array.dtype, array.shape, array.device) != (dtype, shape, spectra.device):
            found = f"{list(array.shape)} of {array.dtype} on {array.device}"
            hint = f"it must be {list(shape)} of {dtype} on {spectra.device}"
            raise Error(f"array {place} of fourier_mix is {found}", hint)
    arrays = [array.contiguous() for array in given] + written
    addresses = [array.data_ptr() for array in arrays] + [0] * (10 - len(arrays))
    sizes = tokens, inputs, outputs, len(offsets) - 1, choices.shape[1], count
    with torch.cuda.device(spectra.device) if spectra.is_cuda else nullcontext():
        stream = torch.cuda.current_stream().cuda_stream if spectra.is_cuda else None
        _fourier.run(real is torch.float64, sizes, addresses, torch.get_num_threads(), stream)


@torch.library.custom_op("tokenyard::fourier_mix", mutates_args=(), device_types=("cpu", "cuda"))
def mix(
    offsets: Tensor,
    frequencies: Tensor,
    coefficients: Tensor,
    spectra: Tensor,
    choices: Tensor,
    gates: Tensor,
    inputs: int,
    outputs: int,
) -> Tensor:
    """The spectra of the tokens' updates; runtime/fourier/mix.h has the definition."""
    updates = spectra.new_empty(len(spectra), outputs // 2 + 1, 2)
    launch(
        inputs, outputs, [offsets, frequencies, coefficients, spectra, choices, gates], [updates]
    )
    return updates


@torch.library.custom_op(
    "tokenyard::fourier_mix_backward", mutates_args=(), device_types=("cpu", "cuda")
)
def mix_backward(arrays: list[Tensor], inputs: int, outputs: int) -> list[Tensor]:
    """From mix()'s arrays and its result's gradient: those of spectra, gates and coefficients."""
    gradients = gradients_like(arrays)
    if len(arrays[2]) == 0:  # Its null address would mean the forward pass.
        return [each.zero_() for each in gradients]
    launch(inputs, outputs, arrays, gradients)
    return gradients


@mix.register_fake
def updates_like(*given: Any) -> Tensor:
    spectra, outputs = given[3], given[7]
    return spectra.new_empty(spectra.shape[0], outputs // 2 + 1, 2)


def gradients_like(arrays: list[Tensor], *_: int) -> list[Tensor]:
    return [arrays[place].new_empty(arrays[place].shape) for place in (3, 5, 2)]


def remember(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:6])
    ctx.sizes = inputs[6:]


def differentiate(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
    spectra, gates, coefficients = mix_backward([*context.saved_tensors, gradient], *context.sizes)
    return None, None, coefficients, spectra, None, gates, None, None


mix_backward.register_fake(gradients_like)
mix.register_autograd(differentiate, setup_context=remember)


class Transform(torch.autograd.Function):
    """The rows' spectra, unscaled, and their energies in the bands of [2 * bins, bands].

    PyTorch's own backward pass pads a real FFT to a complex one, and makes more passes over memory.
    """

    @staticmethod
    def forward(context: Any, rows: Tensor, bands: Tensor) -> tuple[Tensor, Tensor]:
        spectra = torch.view_as_real(torch.fft.rfft(rows))
        context.size = rows.shape[1]
        context.save_for_backward(spectra, bands)
        return spectra, spectra.flatten(1).square() @ bands

    @staticmethod
    def backward(context: Any, gradient: Tensor, by_band: Tensor) -> tuple[Tensor, None]:
        spectra, bands = context.saved_tensors
        # The inverse counts each inner bin twice, and takes the outer ones to be real.
        halves = (by_band @ bands.T).view_as(spectra).mul_(spectra).add_(gradient, alpha=0.5)
        for edge in (0, -1) if context.size % 2 == 0 else (0,):
            halves[:, edge, 0] *= 2
            halves[:, edge, 1] = 0
        return transform_back(halves, context.size), None


def transform_back(spectra: Tensor, size: int) -> Tensor:
    """Unscaled."""
    return torch.fft.irfft(torch.view_as_complex(spectra), size, norm="forward")
