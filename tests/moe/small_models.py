"""Models of each family with random weights, small enough to build in a moment."""

import torch
import transformers

EXPERTS = 6
COMMON = {
    "vocab_size": 97,
    "hidden_size": 48,
    "intermediate_size": 40,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "num_experts_per_tok": 2,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": None,
}
FAMILIES = {
    "mixtral": {"num_local_experts": EXPERTS},
    "qwen3_moe": {"num_experts": EXPERTS, "moe_intermediate_size": 24, "mlp_only_layers": [1]},
    "deepseek_v3": {
        "n_routed_experts": EXPERTS,
        "moe_intermediate_size": 24,
        "first_k_dense_replace": 1,
        "n_group": 2,
        "topk_group": 1,
        "num_key_value_heads": 4,
        "kv_lora_rank": 16,
        "q_lora_rank": 16,
        "qk_rope_head_dim": 8,
        "qk_nope_head_dim": 8,
        "v_head_dim": 8,
    },
    "granitemoe": {"num_local_experts": EXPERTS},
    "gpt_oss": {"num_local_experts": EXPERTS, "head_dim": 12, "swiglu_limit": 0.9},
}


def build(family, seed=0, **changes):
    torch.manual_seed(seed)
    config = transformers.AutoConfig.for_model(
        family, **COMMON | FAMILIES.get(family, {}) | changes
    )
    model = transformers.AutoModelForCausalLM.from_config(config, experts_implementation="eager")
    with torch.no_grad():
        # As they start, experts and biases would hardly show in the logits.
        for name, parameter in model.named_parameters():
            if "norm" not in name:
                parameter.normal_(std=0.2)
    return model.eval()


def stock(folder, dtype=torch.float32):
    load = transformers.AutoModelForCausalLM.from_pretrained
    return load(folder, dtype=dtype, experts_implementation="eager")


def prompt(tokens, seed=0, batch=1):
    return torch.randint(2, 97, (batch, tokens), generator=torch.Generator().manual_seed(seed))


@torch.no_grad()
def check_against(model, reference, seed, new_tokens=4):
    """In float32."""
    ids = prompt(3 + 17 * (seed % 4), seed, batch=1 + seed % 2)
    found = model(ids.to(model.device)).logits.cpu()
    torch.testing.assert_close(found, reference(ids).logits, atol=2e-4, rtol=1e-4)
    options = {"max_new_tokens": new_tokens, "do_sample": False}
    found = model.generate(ids.to(model.device), **options)
    assert found.tolist() == reference.generate(ids, **options).tolist()
