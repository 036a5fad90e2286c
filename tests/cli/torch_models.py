"""Small random networks of real architectures, and their export by both of PyTorch's exporters."""

import torch
import transformers
from torch.utils.flop_counter import FlopCounterMode

LANGUAGE = {"vocab_size": 200, "hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
MIXTRAL = LANGUAGE | {
    "intermediate_size": 96,
    "num_key_value_heads": 2,
    "num_local_experts": 4,
    "num_experts_per_tok": 2,
}


class Logits(torch.nn.Module):
    """A transformers model with one tensor in and one out."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, x):
        if x.is_floating_point():
            return self.model(x)[0]
        # Without a mask, transformers calls torch.diff, which the older exporter lacks.
        return self.model(x, attention_mask=(x >= 0).long())[0]


class RoutedExperts(torch.nn.Module):
    """Gathers each expert's tokens, as Mixtral did before its loop came to depend on the data."""

    def __init__(self, experts):
        super().__init__()
        self.up = torch.nn.ParameterList(weight.clone() for weight in experts.gate_up_proj)
        self.down = torch.nn.ParameterList(weight.clone() for weight in experts.down_proj)

    def forward(self, states, chosen, shares):
        mask = torch.nn.functional.one_hot(chosen, len(self.up)).permute(2, 1, 0)
        result = torch.zeros_like(states)
        for expert in range(len(self.up)):
            slot, token = torch.where(mask[expert])
            gate, up = torch.nn.functional.linear(states[token], self.up[expert]).chunk(2, dim=-1)
            out = torch.nn.functional.linear(torch.nn.functional.silu(gate) * up, self.down[expert])
            result = result.index_add(0, token, out * shares[token, slot, None])
        return result


def language_model(kind, config, **options):
    # PyTorch's counter does not see inside the fused attention that it runs on a CPU.
    return kind(config(**options, use_cache=False, attn_implementation="eager"))


def mixtral(implementation):
    model = language_model(transformers.MixtralForCausalLM, transformers.MixtralConfig, **MIXTRAL)
    if implementation == "routed":
        for layer in model.model.layers:
            layer.mlp.experts = RoutedExperts(layer.mlp.experts)
    else:
        model.set_experts_implementation(implementation)
    return model


def resnet():
    config = transformers.ResNetConfig(embedding_size=16, hidden_sizes=[32, 64], depths=[2, 1])
    return transformers.ResNetForImageClassification(config)


BUILDERS = {
    "resnet": resnet,
    "bert": lambda: language_model(
        transformers.BertForMaskedLM, transformers.BertConfig, **LANGUAGE, intermediate_size=96
    ),
    "gpt2": lambda: language_model(
        transformers.GPT2LMHeadModel, transformers.GPT2Config, **LANGUAGE
    ),
    "mixtral-eager": lambda: mixtral("eager"),
    "mixtral-batched": lambda: mixtral("batched_mm"),
    "mixtral-routed": lambda: mixtral("routed"),
}


def build(name):
    torch.manual_seed(0)
    model = Logits(BUILDERS[name]()).eval()
    with torch.no_grad():
        for parameter in model.parameters():  # Exporters merge tensors that are equal.
            parameter.add_(0.02 * torch.randn_like(parameter))
    return model


def sample(name, batch, length):
    if name == "resnet":
        return torch.randn(batch, 3, 64, 64)
    return torch.randint(LANGUAGE["vocab_size"], (batch, length))


def export(model, example, path, *, dynamo, dynamic, **options):
    axes = {0: "batch"} if example.is_floating_point() else {0: "batch", 1: "sequence"}
    if dynamic:
        options |= {"dynamic_shapes": (axes,)} if dynamo else {"dynamic_axes": {"x": axes}}
    torch.onnx.export(
        model, (example,), path, input_names=["x"], dynamo=dynamo, verbose=False, **options
    )


def counted_flops(model, example):
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        model(example)
    return counter.get_total_flops()
