"""Real architectures, as PyTorch's two exporters write them."""

import onnx
import pytest
from onnx_files import inspect, inspect_and_compare, runtime_shapes, shapes, without_declared_shapes

pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore")]

exporters = pytest.mark.parametrize("dynamo", [False, True], ids=["torchscript", "dynamo"])
axes = pytest.mark.parametrize("dynamic", [False, True], ids=["fixed", "dynamic"])


class Export:
    """Traced at one size. With dynamic axes, it is then run and inspected at another."""

    def __init__(self, name, folder, dynamo, dynamic, **options):
        import torch_models  # Only the full tests have PyTorch.

        network = torch_models.build(name)
        example = torch_models.sample(name, 2, 16)
        path = folder / "exported.onnx"
        torch_models.export(network, example, path, dynamo=dynamo, dynamic=dynamic, **options)
        if dynamic:
            example = torch_models.sample(name, 3, 7)
        self.model = onnx.load(path)
        self.feeds = {"x": example.numpy()}
        self.flags = "--batch-size 3 --seq-len 7" if dynamic else ""
        self.flops = torch_models.counted_flops(network, example)
        self.parameters = sum(parameter.numel() for parameter in network.parameters())


@exporters
@axes
@pytest.mark.parametrize("name", ["resnet", "bert", "gpt2", "mixtral-batched"])
def test_shapes_and_flops(tokenyard, tmp_path, name, dynamo, dynamic):
    export = Export(name, tmp_path, dynamo, dynamic)
    report = inspect_and_compare(tokenyard, export.model, export.feeds, export.flags)
    assert report["forward_flops"] == export.flops
    assert not any("run-time" in note for note in report["notes"])
    # Exporters fold batch norms into convolutions, and fixed positions into their embeddings.
    if name != "resnet" and dynamic:
        assert report["parameters"] == export.parameters


@axes
@pytest.mark.parametrize(
    ("name", "dynamo"),
    [("mixtral-eager", False), ("mixtral-routed", False), ("mixtral-routed", True)],
)
def test_experts_that_gather_their_tokens(tokenyard, tmp_path, name, dynamo, dynamic):
    export = Export(name, tmp_path, dynamo, dynamic)
    expected = runtime_shapes(export.model, export.feeds)
    report = inspect(tokenyard, without_declared_shapes(export.model), export.flags)
    assert report["forward_flops"] == export.flops
    assert report["parameters"] == export.parameters
    assert any("spread evenly" in note for note in report["notes"])
    assert not any("guess" in note or "does not fit" in note for note in report["notes"])

    # Only the tokens of one expert may differ from a real run's.
    routed = set()
    for node in export.model.graph.node:
        if node.op_type == "NonZero" or (
            routed & set(node.input) and "Scatter" not in node.op_type
        ):
            routed.update(node.output)
    found = shapes(report)
    for tensor, shape in expected.items():
        assert len(found[tensor]) == len(shape), tensor
        assert found[tensor] == shape or tensor in routed, tensor


def test_batch_norms_that_are_not_folded(tokenyard, tmp_path):
    export = Export("resnet", tmp_path, dynamo=True, dynamic=True, optimize=False)
    assert inspect(tokenyard, export.model, export.flags)["parameters"] == export.parameters


def test_an_untrained_network_of_equal_layers(tokenyard, tmp_path):
    import torch

    network = torch.nn.TransformerEncoder(torch.nn.TransformerEncoderLayer(64, 4, 128), 3).eval()
    torch.onnx.export(network, (torch.randn(5, 2, 64),), tmp_path / "equal.onnx", dynamo=False)
    expected = sum(parameter.numel() for parameter in network.parameters())
    assert tokenyard.json("inspect equal.onnx")["parameters"] == expected


def test_weights_left_out_of_the_file(tokenyard, tmp_path):
    export = Export("bert", tmp_path, False, False, export_params=False, do_constant_folding=False)
    report = inspect(tokenyard, export.model)
    assert report["parameters"] == export.parameters
    assert report["forward_flops"] == export.flops


@pytest.mark.parametrize("name", ["bert", "gpt2"])
def test_fused_by_onnx_runtime(tokenyard, tmp_path, name):
    from onnxruntime.transformers.optimizer import optimize_model

    export = Export(name, tmp_path, dynamo=False, dynamic=True, opset_version=17)
    fused = optimize_model(export.model, name, num_heads=4, hidden_size=64, opt_level=0).model
    assert any(node.domain == "com.microsoft" for node in fused.graph.node)
    report = inspect_and_compare(tokenyard, fused, export.feeds, export.flags)
    assert report["forward_flops"] == export.flops
