"""One adapter against the dense definition, and the analysis of spectra."""

import pytest

pytest.importorskip("torch")

import numpy as np
import torch

import tokenyard
from tokenyard import fourier
from tokenyard.fourier import Adapter, FourierConfig

pytestmark = pytest.mark.full
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
SHAPES = [(8, 8), (7, 12), (12, 7), (9, 15), (64, 30)]


def trained(inputs, outputs, **options):
    torch.manual_seed(0)
    adapter = Adapter(
        inputs, outputs, FourierConfig(**{"num_experts": 3, "router_bands": 3} | options)
    )
    torch.nn.init.normal_(adapter.coefficients, std=0.1)
    return adapter.to(DEVICE)


def defined_matrix(adapter, expert):
    """Each coefficient and its conjugate, and then the whole inverse transform."""
    whole = np.zeros((adapter.outputs, adapter.inputs), complex)
    for index in range(adapter.offsets[expert], adapter.offsets[expert + 1]):
        row, column = adapter.frequencies[index].tolist()
        value = adapter.scaling * complex(*adapter.coefficients[index].tolist())
        assert whole[row, column] == 0
        whole[row, column] = value
        mirror = -row % adapter.outputs, -column % adapter.inputs
        whole[mirror] = value.real if mirror == (row, column) else value.conjugate()
    matrix = np.fft.ifft2(whole, norm="ortho")
    assert np.abs(matrix.imag).max() < 1e-12
    return torch.tensor(matrix.real, device=DEVICE)


@pytest.mark.parametrize(
    "options", [{}, {"router_bands": 0}, {"complex_coefficients": False}, {"top_k": 1}, "all"]
)
@pytest.mark.parametrize(("inputs", "outputs"), SHAPES)
@torch.no_grad()
def test_the_update_is_the_dense_one(inputs, outputs, options):
    if options == "all":  # Every frequency, so also those that are their own mirror images.
        own_mirrors = (2 - inputs % 2) * (2 - outputs % 2)
        options = {"banded": False, "n_frequency": (inputs * outputs + own_mirrors) // 2}
    adapter = trained(inputs, outputs, **options)
    tokens = torch.randn(37, inputs, device=DEVICE)
    update, routing = adapter(tokens)
    gates = torch.ones(37, 3, device=DEVICE)
    if routing is not None:
        gates = 3 * routing.probabilities * torch.zeros_like(gates).scatter(1, routing.choices, 1)
    matrices = torch.stack([defined_matrix(adapter, expert) for expert in range(3)]).float()
    torch.testing.assert_close(
        update, torch.einsum("te,eoi,ti->to", gates, matrices, tokens), atol=1e-4, rtol=1e-4
    )
    torch.testing.assert_close(adapter.delta_weight(1), matrices[1])
    torch.testing.assert_close(adapter.delta_weight(), matrices.sum(0))


@pytest.mark.parametrize(("inputs", "outputs"), SHAPES[:4])
def test_gradients(inputs, outputs):
    adapter = trained(inputs, outputs, banded=False, n_frequency=inputs * outputs // 2).double()
    tokens = torch.randn(2, 3, inputs, dtype=torch.float64, device=DEVICE, requires_grad=True)
    names, parameters = zip(*adapter.named_parameters(), strict=True)

    def run(rows, *values):
        return torch.func.functional_call(adapter, dict(zip(names, values, strict=True)), rows)[0]

    assert torch.autograd.gradcheck(run, (tokens, *parameters), nondet_tol=1e-10)

    # The vector kernels are for float32 alone.
    upstream = torch.randn(2, 3, outputs, dtype=torch.float64, device=DEVICE)
    wanted = torch.autograd.grad(run(tokens, *parameters), (tokens, *parameters), upstream)
    narrow = [each.detach().float().requires_grad_() for each in (tokens, *parameters)]
    found = torch.autograd.grad(run(*narrow), narrow, upstream.float())
    torch.testing.assert_close(found, wanted, atol=1e-3, rtol=1e-3, check_dtype=False)


@pytest.mark.filterwarnings("ignore:The .grad attribute")  # From within opcheck.
def test_the_operator_is_well_formed_and_compiles():
    adapter = trained(9, 12)
    spectra = torch.randn(5, 5, 2, device=DEVICE, requires_grad=True)
    choices, gates, _ = adapter.route(torch.rand(5, 3, device=DEVICE))
    arrays = [
        adapter.offsets,
        adapter.frequencies,
        adapter.coefficients,
        spectra,
        choices,
        gates.detach(),
    ]
    torch.library.opcheck(torch.ops.tokenyard.fourier_mix, (*arrays, 9, 12))
    with pytest.raises(tokenyard.Error, match="array 3 of fourier_mix"):
        torch.ops.tokenyard.fourier_mix(*arrays, 11, 12)


def test_bfloat16_and_autocast_compute_in_float32():
    adapter, tokens = (
        trained(64, 30),
        torch.randn(20, 64, device=DEVICE).bfloat16().requires_grad_(),
    )
    wanted = adapter(tokens.float())[0]
    with torch.autocast(DEVICE, torch.bfloat16):
        found = adapter(tokens)[0]
    torch.testing.assert_close(found, wanted)
    found.sum().backward()
    assert (tokens.grad.dtype, adapter.coefficients.grad.dtype) == (torch.bfloat16, torch.float32)
    assert torch.equal(adapter.bfloat16()(tokens)[0], wanted)
    assert adapter(tokens[:0])[0].shape == (0, 30)


def test_each_expert_keeps_to_its_band_and_all_to_the_budget():
    adapter = trained(384, 200, num_experts=4, router_bands=16)
    assert sum(each.numel() for each in adapter.parameters()) == 8 * (384 + 200) // 4
    found = fourier.spectrum({str(e): adapter.delta_weight(e) for e in range(4)}, bands=4)
    np.testing.assert_allclose(found.energy / found.energy.sum(1), np.eye(4), atol=1e-6)
    np.testing.assert_allclose(found.areas, 0.25, atol=0.005)


def test_a_spectrum_allots_more_to_where_the_energy_is(tmp_path):
    torch.manual_seed(0)
    noise = torch.randn(120, 91)
    smooth = noise + torch.outer(torch.linspace(0, 6, 120).sin(), torch.linspace(0, 9, 91).cos())
    found = fourier.spectrum({"noise": noise, "$smooth": smooth}, bands=8, plot=tmp_path / "a.png")
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    np.testing.assert_allclose(
        found.energy.sum(1), [noise.square().sum(), smooth.square().sum()], rtol=1e-4
    )
    np.testing.assert_allclose(found.density[0], 1, atol=0.15)
    assert fourier.spectrum(smooth, noise, bands=8).density[0, 0] > 7

    even, low = found.allot(4).values()
    np.testing.assert_allclose([*np.diff(even.edges), *even.shares], 0.25, atol=0.02)
    assert low.edges[1] < 0.23
    assert low.shares[0] > 0.3
    adapter = Adapter(91, 120, FourierConfig(n_frequency=400, allotments={"a": low}), "a")
    assert adapter.offsets[1] == pytest.approx(400 * low.shares[0], abs=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_experts": 0}, "num_experts is 0"),
        ({"top_k": 5}, "top_k is 5"),
        ({"n_frequency": 2.5}, "n_frequency is 2.5"),
        ({"n_frequency": 1000}, "frequencies, and expert 0 needs 250"),
        ({"scaling": float("nan")}, "scaling is nan"),
        ({"task_type": "LM"}, "the choices are CAUSAL_LM"),
        ({"allotments": {"a": fourier.Allotment([0, 1], [1])}}, "has 1 bands"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(tokenyard.Error, match=message):
        Adapter(16, 16, FourierConfig(**options))
