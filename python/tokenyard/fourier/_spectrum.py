"""Where in the spectrum a weight, or a change to it, has its energy."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from tokenyard._errors import Error
from tokenyard.fourier._bands import heights, mirror_rows
from tokenyard.fourier._config import MAX_EXPERTS, Allotment, FourierConfig, check_count
from tokenyard.fourier._layers import find_targets, is_conv1d, own_modules


@dataclass(frozen=True)
class Spectrum:
    layers: tuple[str, ...]
    energy: NDArray[np.float64]
    """[layers, bands], from the lowest band up. A row sums to the squared Frobenius norm."""
    areas: NDArray[np.float64]
    """The same for the share of the frequencies, which is about equal."""

    @property
    def density(self) -> NDArray[np.float64]:
        """Energy for a frequency, as a multiple of the layer's mean: 1 throughout for noise."""
        even = self.energy.sum(1, keepdims=True) * self.areas
        return np.asarray(np.divide(self.energy, even, out=np.ones_like(even), where=even > 0))

    def allot(self, num_experts: int = 4) -> dict[str, Allotment]:
        """For FourierConfig. Where the energy is dense, bands are narrower and budgets larger."""
        check_count("num_experts", num_experts, 1, MAX_EXPERTS)
        marks = np.linspace(0, 1, self.energy.shape[1] + 1)
        found = {}
        for layer, density in zip(self.layers, np.maximum(self.density, 0.05), strict=True):
            widths, energy = np.cumsum([[0, *density**0.5], [0, *density]], axis=1)
            edges = np.interp(np.linspace(0, widths[-1], num_experts + 1), widths, marks)
            shares = np.diff(np.interp(edges, marks, energy)) / energy[-1]
            found[layer] = Allotment(edges.tolist(), shares.tolist())
        return found

    def plot(self, path: str | os.PathLike[str] | None = None, title: str = "") -> Any:
        """Returns a matplotlib figure, and saves it if there is a path."""
        try:
            from matplotlib.figure import Figure
        except ImportError:
            raise Error("a plot needs matplotlib", "pip install matplotlib") from None
        figure = Figure(figsize=(8, 1.6 + 0.22 * len(self.layers)), layout="constrained")
        axes = figure.subplots()
        reach = max(float(np.abs(self.density - 1).max()), 0.25)
        extent = 0, 1, len(self.layers) - 0.5, -0.5
        image = axes.imshow(
            self.density, "RdBu_r", vmin=1 - reach, vmax=1 + reach, aspect="auto", extent=extent
        )
        axes.set_yticks(range(len(self.layers)), self.layers, fontsize=8, parse_math=False)
        axes.set_xlabel("Frequency, as the share of the spectrum that is lower")
        axes.set_title(title, parse_math=False)
        figure.colorbar(image, label="Energy, over an even spread")
        if path is not None:
            figure.savefig(path, dpi=110)
        return figure


def matrices_of(source: Any, target_modules: Any) -> Iterator[tuple[str, Tensor]]:
    """As [outputs, inputs]. A layer's active adapter is counted in, with all gates at 1."""
    if not isinstance(source, nn.Module):
        yield from source.items() if isinstance(source, Mapping) else [("weight", source)]
        return
    modules = own_modules(source)
    for name in find_targets(source, FourierConfig(target_modules=target_modules), []):
        layer = modules[name]
        weight = (layer.weight.T if is_conv1d(layer) else layer.weight).float()
        adapter = layer.fourier.current() if hasattr(layer, "fourier") else None
        yield name, weight if adapter is None else weight + adapter.delta_weight()


@torch.no_grad()
def spectrum(
    weights: Any,
    base: Any = None,
    *,
    bands: int = 16,
    target_modules: Any = None,
    plot: str | os.PathLike[str] | None = None,
) -> Spectrum:
    """The energy by band and layer of `weights`, or of their difference from `base`.

    Args:
        weights, base: An [outputs, inputs] matrix, a mapping of names to those, or a model.
        target_modules: Of a model, as in FourierConfig.
        plot: A file for Spectrum.plot().
    """
    check_count("bands", bands, 1, 4096)
    before = dict(matrices_of(base, target_modules)) if base is not None else None
    layers, energy, areas = [], [], []
    for name, given in matrices_of(weights, target_modules):
        matrix = torch.as_tensor(given).float()
        if matrix.ndim != 2 or matrix.numel() == 0 or not matrix.isfinite().all():
            raise Error(f"{name} is not a matrix of finite numbers", "give [outputs, inputs]")
        if before is not None:
            if name not in before or tuple(before[name].shape) != matrix.shape:
                raise Error(
                    f"the base has no {name} of that shape", "give the model before fine-tuning"
                )
            matrix = matrix - torch.as_tensor(before[name]).to(matrix)
        outputs, inputs = matrix.shape
        power = torch.fft.rfft2(matrix, dim=(1, 0), norm="ortho").abs().square().cpu().numpy()
        images = np.full(power.shape, 2.0)
        images[mirror_rows(outputs)] = 1
        band = (heights(outputs, inputs) * bands).astype(int).ravel()
        layers.append(name)
        energy.append(np.bincount(band, (images * power).ravel(), bands))
        areas.append(np.bincount(band, images.ravel(), bands) / matrix.numel())
    if not layers:
        raise Error("there are no matrices", "give a tensor, a mapping of them, or a model")
    found = Spectrum(tuple(layers), np.array(energy), np.array(areas, float))
    if plot is not None:
        found.plot(plot)
    return found
