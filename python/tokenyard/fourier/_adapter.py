"""The update of one linear layer."""

import math
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from tokenyard.fourier._bands import draw_frequencies
from tokenyard.fourier._config import Allotment, FourierConfig
from tokenyard.fourier._operators import Transform, mix, transform_back

# Adam moves each of N coefficients by about its learning rate, and so the update by
# scaling * sqrt(N). This holds that to a fixed size for each output.
STEP_GAIN = 5.0


class Routing(NamedTuple):
    probabilities: Tensor
    """[tokens, experts]"""
    choices: Tensor
    """[tokens, top_k]"""


class Adapter(nn.Module):
    """Gives each row's update without forming the matrix. `name` varies the frequencies."""

    def __init__(self, inputs: int, outputs: int, config: FourierConfig, name: str = "") -> None:
        super().__init__()
        self.inputs, self.outputs, experts = inputs, outputs, config.num_experts
        self.top_k = config.chosen if config.is_routed else experts
        bins = inputs // 2 + 1
        bands = min(config.router_bands, bins) if config.is_routed else 0
        parts = 2 if config.complex_coefficients else 1
        spare = 2 * (inputs + outputs) - (experts * (bands + 1) if bands else 0)
        count = config.n_frequency or max(min(spare // parts, inputs * outputs // 8), experts)
        self.scaling = config.scaling or STEP_GAIN * math.sqrt(2 * outputs / (parts * count))

        random = np.random.default_rng([config.seed, zlib.crc32(name.encode())])
        even = Allotment(np.linspace(0, 1, experts + 1).tolist(), [1] * experts)
        allotment = config.allotments.get(name, even)
        drawn = draw_frequencies(outputs, inputs, count, allotment, config.banded, random)
        self.offsets = nn.Buffer(torch.tensor(np.cumsum([0, *map(len, drawn)]), dtype=torch.int32))
        self.frequencies = nn.Buffer(torch.tensor(np.concatenate(drawn), dtype=torch.int32))
        self.coefficients = nn.Parameter(torch.zeros(count, parts, dtype=torch.float32))
        self.router_weight = self.router_bias = None
        members = torch.zeros(2 * bins, bands, dtype=torch.float32)
        if bands:
            weight = random.normal(0, 0.5 / math.sqrt(bands), (experts, bands))
            self.router_weight = nn.Parameter(torch.tensor(weight, dtype=torch.float32))
            self.router_bias = nn.Parameter(torch.zeros(experts, dtype=torch.float32))
            members[torch.arange(2 * bins), torch.arange(2 * bins) // 2 * bands // bins] = 1
        self.band_means = nn.Buffer(members / members.sum(0), persistent=False)

    def forward(self, tokens: Tensor) -> tuple[Tensor, Routing | None]:
        """For [..., inputs]: the update, in float32 at least, and where the router sent each."""
        real = torch.promote_types(tokens.dtype, torch.float32)
        rows = tokens.reshape(-1, self.inputs).to(real)
        if len(rows) == 0:
            return rows.new_zeros(*tokens.shape[:-1], self.outputs), None
        with torch.autocast(tokens.device.type, enabled=False):
            spectra, energies = Transform.apply(rows, self.band_means.to(real))
            choices, gates, routing = self.route(energies)
            # The scale of both transforms costs least here.
            values = self._scaled(real, self.scaling / math.sqrt(self.inputs * self.outputs))
            arrays = self.offsets, self.frequencies, values, spectra, choices, gates
            update = transform_back(mix(*arrays, self.inputs, self.outputs), self.outputs)
        return update.reshape(*tokens.shape[:-1], self.outputs), routing

    def route(self, energies: Tensor) -> tuple[Tensor, Tensor, Routing | None]:
        """Each token's experts and gates. A router that is undecided gives gates of 1."""
        experts, real = len(self.offsets) - 1, energies.dtype
        if self.router_weight is None or self.router_bias is None:
            choices = torch.arange(experts, device=energies.device).expand(len(energies), experts)
            return choices, energies.new_ones(choices.shape), None
        features = nn.functional.layer_norm((energies + 1e-12).log(), energies.shape[1:], eps=1e-3)
        logits = nn.functional.linear(
            features, self.router_weight.to(real), self.router_bias.to(real)
        )
        probabilities = logits.softmax(-1)
        gates, choices = probabilities.topk(self.top_k, sorted=False)
        return choices, experts * gates, Routing(probabilities, choices)

    def delta_weight(self, expert: int | None = None) -> Tensor:
        """The dense [outputs, inputs] update of one expert, or the sum of all, at a gate of 1."""
        first, end = self.offsets[[0, -1] if expert is None else [expert, expert + 1]].tolist()
        rows, columns = self.frequencies[first:end].long().T
        real = torch.promote_types(self.coefficients.dtype, torch.float32)
        values = torch.view_as_complex(self._scaled(real, self.scaling)[first:end])
        is_own_mirror = (2 * rows % self.outputs == 0) & (2 * columns % self.inputs == 0)
        half = values.new_zeros(self.outputs, self.inputs)
        half = half.index_put((rows, columns), torch.where(is_own_mirror, values, 2 * values), True)
        return torch.fft.ifft2(half, norm="ortho").real

    def is_valid(self) -> bool:
        limits = self.frequencies.new_tensor([self.outputs // 2 + 1, self.inputs])
        are_inside = ((self.frequencies >= 0) & (self.frequencies < limits)).all()
        ends = self.offsets[[0, -1]].tolist()
        are_dealt = ends == [0, len(self.frequencies)] and self.offsets.diff().min() >= 0
        return bool(are_inside and are_dealt and 0 < self.scaling < math.inf)

    def extra_repr(self) -> str:
        sizes = (
            f"{len(self.coefficients)} coefficients, top {self.top_k} of {len(self.offsets) - 1}"
        )
        return f"{self.inputs} to {self.outputs}, {sizes}"

    def get_extra_state(self) -> Tensor:
        """The coefficients mean nothing without their scale, so it is stored with them."""
        return torch.tensor([self.scaling], dtype=torch.float64)

    def set_extra_state(self, state: Tensor) -> None:
        self.scaling = float(state.item())

    def _apply(self, function: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        """A model's cast to 16 bits leaves it in float32: Adam's steps would be rounded away."""

        def keep_wide(array: Tensor) -> Tensor:
            changed = function(array)
            return array.to(changed.device) if changed.element_size() < 4 else changed

        return super()._apply(keep_wide, recurse)

    def _scaled(self, real: torch.dtype, scale: float) -> Tensor:
        values = self.coefficients.to(real) * scale
        return values if values.shape[1] == 2 else nn.functional.pad(values, (0, 1))
