"""The fused layer from Python, alone and as transformers' experts_implementation."""

import copy
import logging
import math

import pytest

pytest.importorskip("torch")
pytest.importorskip("transformers")

import small_models
import torch
import transformers
from transformers.integrations.moe import use_experts_implementation

import tokenyard
from tokenyard import moe

pytestmark = pytest.mark.full
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
HIDDEN, INNER, EXPERTS = 20, 12, 4


def batch(tokens=9, lowest=0, highest=EXPERTS - 1):
    torch.manual_seed(tokens)
    ids = torch.randint(lowest, highest + 1, (tokens, 2))
    return [each.to(DEVICE) for each in (torch.randn(tokens, HIDDEN), ids, torch.rand(tokens, 2))]


def make_module(activation, gate=None, **flags):
    @use_experts_implementation(**flags)
    class Module(torch.nn.Module):
        def __init__(self, config):
            super().__init__()
            self.num_experts, self.act_fn = EXPERTS, transformers.activations.ACT2FN[activation]
            first, wide = (
                ("gate_up_proj", 2 * INNER) if flags.get("has_gate", True) else ("up_proj", INNER)
            )
            for name, shape in (first, (wide, HIDDEN)), ("down_proj", (HIDDEN, INNER)):
                stored = shape[::-1] if flags.get("is_transposed") else shape
                setattr(self, name, torch.nn.Parameter(torch.randn(EXPERTS, *stored) / 4))
                if flags.get("has_bias"):
                    setattr(
                        self, f"{name}_bias", torch.nn.Parameter(torch.randn(EXPERTS, shape[0]))
                    )

        def _apply_post_expert_norm(self, rows, experts):
            return torch.nn.functional.normalize(rows) * (experts[:, None] + 1)

    if gate:
        Module._apply_gate = gate
    Module.__name__ = f"{activation}{sorted(flags)}{bool(gate)}"
    return Module(transformers.PreTrainedConfig()).to(DEVICE)


def run_by(implementation, module, *inputs):
    module.config._experts_implementation = implementation
    return module(*inputs)


def interleaved(self, projected):
    return self.act_fn(projected[..., ::2]) * projected[..., 1::2]


@pytest.mark.parametrize("activation", ["silu", "gelu", "gelu_pytorch_tanh", "relu", "relu2"])
@pytest.mark.parametrize(
    "form",
    [
        {},
        {"has_gate": False},
        {"has_gate": False, "is_transposed": True, "has_bias": True},
        {"gate": interleaved, "is_concatenated": False, "has_bias": True},
    ],
)
@torch.no_grad()
def test_every_form_is_fused_and_honours_the_sentinel(caplog, activation, form):
    module = make_module(activation, **form)
    module._is_expert_parallel = True
    inputs = batch(highest=EXPERTS)
    assert (inputs[1] == EXPERTS).any()
    wanted = run_by("batched_mm", module, *inputs)
    torch.testing.assert_close(run_by("tokenyard", module, *inputs), wanted, atol=1e-4, rtol=1e-4)
    assert not caplog.records


@pytest.mark.parametrize(
    ("activation", "flags", "dtype", "reason"),
    [
        ("mish", {}, "float32", "its gate or norm"),
        ("gelu_10", {}, "float32", "its gate or norm"),
        ("silu", {"has_post_expert_norm": True}, "float32", "its gate or norm"),
        ("silu", {"has_bias": True}, "float64", "torch.float64"),
    ],
)
@torch.no_grad()
def test_what_the_kernels_lack_runs_in_pytorch_with_a_note(
    caplog, activation, flags, dtype, reason
):
    module = make_module(activation, **flags).to(getattr(torch, dtype))
    tokens, ids, weights = batch()
    inputs = tokens.to(module.down_proj), ids, weights
    with caplog.at_level(logging.WARNING, "tokenyard"):
        found = run_by("tokenyard", module, *inputs)
    torch.testing.assert_close(found, run_by("batched_mm", module, *inputs), atol=1e-4, rtol=1e-4)
    assert reason in caplog.text


@pytest.mark.parametrize("family", small_models.FAMILIES)
def test_a_stock_model_generates_and_trains_the_same(caplog, tmp_path, family):
    reference = small_models.build(family)
    reference.save_pretrained(tmp_path)
    load = transformers.AutoModelForCausalLM.from_pretrained
    model = load(tmp_path, experts_implementation="tokenyard").to(DEVICE)
    small_models.check_against(model, reference, 3)
    assert "PyTorch's operators" not in caplog.text

    ids = small_models.prompt(11)
    for each in model, reference:
        each(ids.to(each.device), labels=ids.to(each.device)).loss.backward()
    for found, wanted in zip(model.parameters(), reference.parameters(), strict=True):
        torch.testing.assert_close(
            found.grad, wanted.grad, atol=1e-4, rtol=1e-3, check_device=False
        )


@torch.no_grad()
def test_it_follows_parameters_that_change_or_move():
    module, inputs = make_module("silu"), batch()
    first = run_by("tokenyard", module, *inputs)
    module.down_proj.mul_(2)
    torch.testing.assert_close(module(*inputs), 2 * first)
    module.down_proj = torch.nn.Parameter(module.down_proj * 2)
    torch.testing.assert_close(copy.deepcopy(module)(*inputs), 4 * first)
    narrow = module.bfloat16()(inputs[0].bfloat16(), *inputs[1:])
    assert narrow.dtype == torch.bfloat16
    torch.testing.assert_close(narrow.float(), 4 * first, atol=0.2, rtol=0.05)


@torch.no_grad()
def test_it_runs_in_a_compiled_model():
    module, inputs = make_module("silu"), batch()
    wanted = run_by("tokenyard", module, *inputs)
    compiled = torch.compile(lambda *given: module(*given) + 1, backend="eager")
    torch.testing.assert_close(compiled(*inputs), wanted + 1)


def matrices(*shape):
    return [torch.randn(*shape, device=DEVICE) / 4 for _ in range(EXPERTS)]


@pytest.mark.parametrize("tokens", [0, 1, 50])
def test_experts_that_lie_anywhere(tokens):
    up, down = matrices(2 * INNER, HIDDEN), matrices(HIDDEN, INNER)
    experts = moe.Experts(up, down, gate=moe.Gate("relu", limit=0.5, shift=1))
    rows, ids, weights = batch(tokens, lowest=-1)
    wanted = torch.zeros_like(rows)
    for token, choice in (ids >= 0).nonzero():
        gate, linear = (up[ids[token, choice]] @ rows[token]).chunk(2)
        inner = gate.clamp(0, 0.5) * (linear.clamp(-0.5, 0.5) + 1)
        wanted[token] += weights[token, choice] * down[ids[token, choice]] @ inner
    del up, down
    by_columns = rows.T.contiguous().T
    torch.testing.assert_close(experts(by_columns, ids.int(), weights.double()), wanted)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"down": []}, "not a list of matrices"),
        ({"up": matrices(INNER, HIDDEN)}, r"up\[0\] is \[12, 20\]"),
        ({"up": matrices(2 * INNER, HIDDEN)[:1]}, "`up` is not 4 long"),
        ({"up": [each.T for each in matrices(HIDDEN, 2 * INNER)]}, "has gaps"),
        ({"down": [each.half() for each in matrices(HIDDEN, INNER)]}, "torch.float16"),
        ({"down_bias": matrices(INNER)}, r"down_bias\[0\]"),
        ({"gating": "mixed"}, "gating is 'mixed'"),
        ({"gate": moe.Gate("tanh", limit=math.inf)}, "activation is 'tanh'"),
    ],
)
def test_bad_weights_are_refused(change, message):
    with pytest.raises(tokenyard.Error, match=message):
        moe.Experts(**{"up": matrices(2 * INNER, HIDDEN), "down": matrices(HIDDEN, INNER)} | change)


def test_bad_batches_are_refused():
    experts = moe.Experts(matrices(2 * INNER, HIDDEN), matrices(HIDDEN, INNER))
    rows, ids, weights = batch()
    for inputs, message in [
        ((rows[:, 1:], ids, weights), r"shape \[9, 19\]"),
        ((rows, ids[1:], weights[1:]), r"ids are \[8, 2\]"),
        ((rows, weights, ids), "give integers"),
        ((rows, ids + 5, weights), "and there are 4"),
        ((rows.to("meta"), ids, weights), "the batch is on meta"),
        ((rows.clone().requires_grad_(), ids, weights), "no backward pass"),
    ]:
        with pytest.raises(tokenyard.Error, match=message):
            experts(*inputs)


@pytest.mark.skipif(DEVICE != "cpu", reason="tuned kernels are loaded on CPUs")
@torch.no_grad()
def test_a_kernel_of_the_lab_takes_the_calls_that_its_task_covers(optimised, root, tmp_path):
    # It is marked, so that a call shows whose it was.
    source = (root / "kernels/cpu/moe.cpp").read_text().rstrip()
    (tmp_path / "marked.cpp").write_text(source[:-1] + "if (tokens == 9) y[0] = 77; }")
    optimised.run(
        "kernel moe --start marked.cpp --shape tokens=8,hidden=64 --no-tune --no-peers --out out"
    )
    up, down = torch.randn(5, 40, 33) / 5, torch.randn(5, 33, 20) / 5
    batch = torch.randn(9, 33), torch.randint(-1, 6, (9, 2)), torch.rand(9, 2)
    plain, biased = moe.Experts(up, down), moe.Experts(up, down, down_bias=torch.ones(5, 33))
    wanted, wanted_with_bias = plain(*batch), biased(*batch)
    moe.load_kernel(tmp_path / "out")
    try:
        found = plain(*batch)
        assert found[0, 0] == 77
        torch.testing.assert_close(found[1:], wanted[1:], atol=1e-4, rtol=1e-4)
        assert torch.equal(biased(*batch), wanted_with_bias)
        with pytest.raises(tokenyard.Error, match="expert"):
            plain(batch[0], batch[1] + 9, batch[2])
    finally:
        moe.load_kernel(None)
    assert torch.equal(plain(*batch), wanted)
    with pytest.raises(tokenyard.Error, match="cannot load"):
        moe.load_kernel(tmp_path)
