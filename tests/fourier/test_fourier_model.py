"""Adapters in transformers' models."""

import copy
import json

import pytest

pytest.importorskip("torch")
pytest.importorskip("transformers")

import torch
import transformers
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import tokenyard
from tokenyard.fourier import FourierConfig, FourierModel, get_fourier_model, spectrum

pytestmark = pytest.mark.full
IDS = torch.randint(1, 50, (4, 9), generator=torch.Generator().manual_seed(0))
SIZES = {"vocab_size": 50, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}


def base(family="llama", **changes):
    torch.manual_seed(0)
    tokens = {"bos_token_id": 1, "eos_token_id": None, "pad_token_id": 0}
    config = transformers.AutoConfig.for_model(
        family, **SIZES | tokens | {"intermediate_size": 40} | changes
    )
    kind = "SequenceClassification" if family == "bert" else "CausalLM"
    return getattr(transformers, f"AutoModelFor{kind}").from_config(config).eval()


@torch.no_grad()
def disturb(model):
    for parameter in model.parameters():
        if parameter.requires_grad:
            parameter.add_(0.02 * torch.randn_like(parameter))
    return model


@torch.no_grad()
def logits(model):
    return model.eval()(IDS).logits


@pytest.mark.parametrize("targets", [None, "all-linear"])
@pytest.mark.parametrize("family", ["llama", "gpt2", "bert"])
def test_it_starts_unchanged_and_can_be_disabled_saved_and_unloaded(tmp_path, family, targets):
    original = logits(base(family))
    task = "SEQ_CLS" if family == "bert" else "CAUSAL_LM"
    model = get_fourier_model(base(family), FourierConfig(target_modules=targets, task_type=task))
    assert torch.equal(logits(model), original)
    assert all(
        each.requires_grad == (".fourier." in name) for name, each in model.named_parameters()
    )
    changed = logits(disturb(model))
    assert not torch.allclose(changed, original, atol=1e-3)
    with model.disable_adapter():
        assert torch.equal(logits(model), original)

    model.save_pretrained(tmp_path)
    assert [each.name for each in tmp_path.iterdir()] == ["model.safetensors"]
    loaded = FourierModel.from_pretrained(base(family), tmp_path)
    assert torch.equal(logits(loaded), changed)
    assert loaded.fourier_config == model.fourier_config
    assert loaded.get_nb_trainable_parameters()[0] == 0

    twin = copy.deepcopy(model)
    assert type(model.unload()) is type(base(family))
    assert model.state_dict().keys() == base(family).state_dict().keys()
    assert torch.equal(logits(model), original)
    assert torch.equal(logits(twin), changed)
    assert torch.equal(logits(twin.unload()), original)


def test_generation_with_a_cache_agrees_with_whole_passes():
    model = disturb(get_fourier_model(base()))
    output = model.generate(IDS, max_new_tokens=5, do_sample=False)
    assert torch.equal(model(output).logits[:, 8:-1].argmax(-1), output[:, 9:])


@pytest.mark.parametrize("options", [{"num_experts": 1}, {"router_bands": 0}])
@pytest.mark.parametrize("family", ["gpt2", "bert"])
def test_merging_is_exact_with_fixed_gates(family, options):
    config = FourierConfig(target_modules="all-linear", task_type="SEQ_CLS", **options)
    model = disturb(get_fourier_model(base(family), config))
    wanted, energy = logits(model), spectrum(model, base(family)).energy
    merged = model.merge_and_unload()
    assert not isinstance(merged, FourierModel)
    torch.testing.assert_close(logits(merged), wanted)
    torch.testing.assert_close(spectrum(merged, base(family)).energy, energy)


def test_several_adapters_each_keep_their_own_head(tmp_path):
    model = disturb(get_fourier_model(base("bert"), FourierConfig(task_type="SEQ_CLS"), "first"))
    first = logits(model)
    model.add_adapter(
        "second", FourierConfig(target_modules=["key"], modules_to_save=["classifier"])
    )
    assert torch.equal(logits(model), first)
    model.set_adapter("second")
    assert torch.equal(logits(model), logits(base("bert")))
    second = logits(disturb(model))
    model.save_pretrained(tmp_path)

    loaded = FourierModel.from_pretrained(base("bert"), tmp_path, is_trainable=True)
    assert torch.equal(logits(loaded), second)
    loaded.load_adapter(tmp_path, "again")
    loaded.set_adapter("first")
    loaded.delete_adapter("second")
    assert torch.equal(logits(loaded), first)
    loaded.set_adapter("again")
    assert torch.equal(logits(loaded), second)


def gradients(model, **inputs):
    model.zero_grad()
    model(IDS, labels=IDS, use_cache=False, **inputs).loss.backward()
    return [each.grad for each in model.parameters() if each.requires_grad]


def test_the_balance_loss_is_added_and_survives_checkpointing():
    model = disturb(get_fourier_model(base(), FourierConfig(balance_weight=0.5)))
    plain = model(IDS, labels=IDS).loss
    with_balance = model.train()(IDS, labels=IDS).loss
    assert 0.5 < model.balance_loss < 1
    torch.testing.assert_close(with_balance, plain + model.balance_loss)
    torch.testing.assert_close(model(IDS, labels=IDS, return_dict=False)[0], with_balance)
    copy.deepcopy(model)

    model(IDS[:, :5])
    short = model.balance_loss
    model(IDS, attention_mask=(torch.arange(9) < 5).expand(4, 9).long())
    torch.testing.assert_close(model.balance_loss, short)

    wanted = gradients(model)
    model.activation_checkpointing_enable()
    torch.testing.assert_close(gradients(model), wanted)
    model.activation_checkpointing_enable({"use_reentrant": True})
    with pytest.raises(tokenyard.Error, match="use_reentrant"):
        gradients(model)


def test_the_balance_loss_evens_the_load():
    model = get_fourier_model(base(), FourierConfig(top_k=1, balance_weight=1)).train()
    for name, parameter in model.named_parameters():
        if "router_bias" in name:
            parameter.data[0] = 3
    optimizer = torch.optim.Adam(model.parameters(), lr=0.05)
    losses = []
    for _ in range(60):
        model(IDS)
        optimizer.zero_grad()
        model.balance_loss.backward()
        optimizer.step()
        losses.append(model.balance_loss.item())
    assert losses[0] > 3
    assert losses[-1] < 1.1


def test_the_balance_loss_follows_what_is_trained():
    from accelerate import dispatch_model

    model = get_fourier_model(dispatch_model(base(), {"": "cpu"}, force_hooks=True)).train()
    model(IDS)
    assert model.balance_loss.requires_grad
    with pytest.warns(UserWarning, match="add model.balance_loss"):
        model(IDS, num_items_in_batch=36)
    model.set_adapter("default", inference_mode=True)
    model.lm_head.requires_grad_()
    model(IDS, labels=IDS).loss.backward()
    assert model.balance_loss is None
    assert torch.equal(logits(model.unload()), logits(base()))


@pytest.mark.parametrize("saved", [[], ["embed_tokens"], ["lm_head"]])
def test_trainer_trains_saves_and_resumes(tmp_path, saved):
    data = [{"input_ids": row, "labels": row, "unused": "text"} for row in IDS.tolist()] * 4

    tied = {"initializer_range": 0.2, "tie_word_embeddings": True}

    def train(scaling=None, **resuming):
        arguments = transformers.TrainingArguments(
            tmp_path,
            max_steps=20,
            save_steps=10,
            per_device_train_batch_size=2,
            gradient_accumulation_steps=2,
            activation_checkpointing=True,
            learning_rate=1e-3,
            use_cpu=True,
            disable_tqdm=True,
        )
        model = get_fourier_model(
            base(**tied), FourierConfig(scaling=scaling, modules_to_save=saved)
        )
        transformers.Trainer(model, arguments, train_dataset=data).train(**resuming)
        return model.eval()

    whole = train()
    with whole.disable_adapter():
        before = whole(IDS, labels=IDS).loss
    assert whole(IDS, labels=IDS).loss < before - 0.05
    loaded = FourierModel.from_pretrained(base(**tied), tmp_path / "checkpoint-20")
    assert torch.equal(logits(loaded), logits(whole))
    resumed = train(scaling=99, resume_from_checkpoint=tmp_path / "checkpoint-10")
    torch.testing.assert_close(logits(resumed), logits(whole))


def test_what_cannot_work_is_refused_and_changes_nothing(tmp_path):
    model = base(tie_word_embeddings=True)
    for options, message in [
        ({"target_modules": ["query"]}, "the linear layers are down_proj, gate_proj"),
        ({"target_modules": ["embed_tokens"]}, "is a Embedding"),
        ({"target_modules": "("}, "missing"),
        ({"modules_to_save": ["head"]}, "no module is called 'head'"),
    ]:
        with pytest.raises(tokenyard.Error, match=message):
            get_fourier_model(model, FourierConfig(**options))
    assert all(each.requires_grad for each in model.parameters())
    with pytest.warns(UserWarning, match="'v_prj', which is none of"):
        get_fourier_model(base(), FourierConfig(target_modules=["q_proj", "v_prj"]))
    with pytest.raises(tokenyard.Error, match="offloaded"):
        get_fourier_model(base().to("meta"))

    model.save_pretrained(tmp_path)
    get_fourier_model(model).add_adapter(
        "head", FourierConfig(target_modules="lm_head", num_experts=1)
    )
    for call, message in [
        (lambda: get_fourier_model(model), "already"),
        (lambda: model.add_adapter("head", FourierConfig()), "already"),
        (lambda: model.add_adapter("a.b", FourierConfig()), "cannot be called"),
        (lambda: model.set_adapter("other"), "there are default, head"),
        (lambda: model.set_adapter(["head"]), "one adapter is active"),
        (lambda: model.add_adapter("lora", {"r": 8}), "give a FourierConfig"),
        (lambda: model.add_adapter("all", FourierConfig(modules_to_save="self_attn")), "holds an"),
        (lambda: model.delete_adapter("default"), "in use"),
        (lambda: model.save_pretrained(tmp_path), "holds a model"),
        (lambda: model.load_adapter(tmp_path, "a"), "not a FourierMoE adapter"),
        (model.merge_and_unload, "each token another update"),
        (lambda: model.set_adapter("head") or model.merge_and_unload(), "tied"),
    ]:
        with pytest.raises(tokenyard.Error, match=message):
            call()


def test_a_file_stands_alone_and_a_bad_one_is_named(tmp_path):
    model, path = disturb(get_fourier_model(base())), tmp_path / "model.safetensors"
    model.save_pretrained(tmp_path)
    tensors = {key: each.clone() for key, each in load_file(path).items()}
    with safe_open(path, "pt") as file:
        header = json.loads(file.metadata()["tokenyard.fourier"])

    def load(changed_header=header, changed=None, **sizes):
        save_file(
            tensors | (changed or {}), path, {"tokenyard.fourier": json.dumps(changed_header)}
        )
        return FourierModel.from_pretrained(base(**sizes), tmp_path)

    # The frequencies and the scale are the file's, whatever the defaults have become.
    reseeded = header | {"configs": {"default": header["configs"]["default"] | {"seed": 5}}}
    reseeded["configs"]["default"] |= {"n_frequency": 9, "scaling": 3}
    assert torch.equal(logits(load(reseeded)), logits(model))
    key = "model.layers.1.self_attn.v_proj.fourier.default.frequencies"
    for arguments, message in [
        ({"changed_header": header | {"version": 2}}, "upgrade Tokenyard"),
        ({"changed_header": header | {"configs": 3}}, "is damaged"),
        ({"changed": {key: tensors[key][1:]}}, "size mismatch"),
        ({"changed": {key: tensors[key] + 99}}, "outside its spectrum"),
        ({"hidden_size": 16}, "has another shape"),
    ]:
        with pytest.raises(tokenyard.Error, match=message):
            load(**arguments)
    path.write_bytes(path.read_bytes()[:-5])
    with pytest.raises(tokenyard.Error, match="cannot read"):
        FourierModel.from_pretrained(base(), tmp_path)
