"""from_pretrained(), with ranks that are threads."""

import gc
import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

pytest.importorskip("torch")
pytest.importorskip("transformers")

import small_models
import torch
from safetensors.torch import load_file, save_file
from small_models import build, check_against, prompt, stock

import tokenyard
from tokenyard import ep, moe

pytestmark = pytest.mark.full
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
WAYS = [{"strategy": "ep"}, {"fetch": "auto"}, {"fetch": "prefetch"}]


@pytest.fixture
def folder(tmp_path):
    build("mixtral").save_pretrained(tmp_path / "model")
    return tmp_path / "model"


def load_on(ranks, name, **options):
    """A tuple gives each rank its own value, and the results include errors."""

    def load(world):
        own = {key: each[world.rank] for key, each in options.items() if isinstance(each, tuple)}
        path = name[world.rank] if isinstance(name, tuple) else name
        try:
            return moe.from_pretrained(path, world=world, device=DEVICE, **options | own)
        except Exception as error:
            return error

    with ThreadPoolExecutor(ranks) as pool:
        return list(pool.map(load, ep.thread_worlds(ranks)))


def check_together(models, reference):
    def check(rank):
        try:
            check_against(models[rank], reference, rank, new_tokens=2 + 3 * rank)
        finally:
            moe.close(models[rank])

    assert not any(isinstance(each, Exception) for each in models), models
    with ThreadPoolExecutor(len(models)) as pool:
        list(pool.map(check, range(len(models))))


def rewrite(folder, change):
    tensors = {key: each.clone() for key, each in load_file(folder / "model.safetensors").items()}
    change(tensors)
    (folder / "model.safetensors").unlink()
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("family", ["mixtral", "gpt_oss"])
def test_a_rank_reads_only_its_own_uneven_and_overlapping_share(tmp_path, family, way):
    placement = [[5, 0, 1, 2], [], [2, 3, 4]]
    reference = build(family)

    def spoil_all_but(held, tensors):
        for key, tensor in tensors.items():
            for expert in set(range(small_models.EXPERTS)) - set(held):
                if f"experts.{expert}." in key:
                    tensor.fill_(torch.nan)
                elif family == "gpt_oss" and ".experts." in key:
                    tensor[expert] = torch.nan
        assert any(tensor.isnan().any() for tensor in tensors.values())

    for rank, held in enumerate(placement):
        reference.save_pretrained(tmp_path / str(rank))
        rewrite(tmp_path / str(rank), lambda tensors, held=held: spoil_all_but(held, tensors))
    models = load_on(
        3, tuple(tmp_path / str(rank) for rank in range(3)), placement=placement, **way
    )
    check_together(models, reference)
    assert [list(moe.stats(model).experts) for model in models] == placement
    assert moe.stats(models[0]).share_bytes * 3 == moe.stats(models[2]).share_bytes * 4


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("changes", "saving"),
    [
        ({"hidden_act": "mish"}, {}),
        ({}, {"max_shard_size": "20KB"}),
        ({"tie_word_embeddings": True}, {"save_original_format": False}),
    ],
)
def test_unfused_sharded_and_stacked_checkpoints(tmp_path, way, changes, saving):
    reference = build("mixtral", num_local_experts=12, **changes)
    reference.save_pretrained(tmp_path, **saving)
    check_together(load_on(2, tmp_path, **way), reference)


@pytest.mark.parametrize("family", small_models.FAMILIES)
@torch.no_grad()
def test_bfloat16_is_as_close_to_float32_as_transformers_is(tmp_path, family):
    build(family).bfloat16().save_pretrained(tmp_path)
    ids = prompt(40, batch=4)
    exact = stock(tmp_path)(ids).logits

    def error_of(model):
        assert model.dtype == torch.bfloat16
        return (model(ids.to(model.device)).logits.float().cpu() - exact).abs().median()

    allowed = 1.25 * error_of(stock(tmp_path, "auto"))
    for way in WAYS:
        assert error_of(load_on(2, tmp_path, **way)[0]) < allowed


def test_ep_ranks_need_not_be_at_the_same_layer_and_cut_long_batches(folder):
    models, reference = load_on(2, folder, strategy="ep"), stock(folder)

    @torch.no_grad()
    def run(rank):
        tokens = torch.randn(5000 if rank else 3, 48)
        ids, weights = torch.randint(6, (len(tokens), 2)), torch.rand(len(tokens), 2)
        for layer in (0, 1, 2, 2) if rank else (2, 0):
            inputs = [each.to(DEVICE) for each in (tokens, ids, weights)]
            found = models[rank].model.layers[layer].mlp.experts(*inputs).cpu()
            wanted = reference.model.layers[layer].mlp.experts(tokens, ids, weights)
            torch.testing.assert_close(found, wanted, atol=1e-4, rtol=1e-4)
        moe.close(models[rank])

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(run, range(2)))


@pytest.mark.parametrize("way", [{"strategy": "ep"}, {"reload": False, "host": ("a", "b")}])
def test_a_model_that_is_dropped_serves_until_the_others_close(folder, way):
    if DEVICE == "cuda" and "host" in way:
        pytest.skip("on GPUs, DWDP is for one host")
    kept = load_on(2, folder, timeout=1, **way)[0]
    gc.collect()
    time.sleep(1.5)
    check_against(kept, stock(folder), 1)
    moe.close(kept)
    with pytest.raises(tokenyard.Error, match="closed"):
        kept(prompt(3).to(DEVICE))


def test_an_ep_rank_serves_on_after_ctrl_c(folder):
    def interrupt(*_):
        raise KeyboardInterrupt

    models = load_on(2, folder, strategy="ep", timeout=2)
    models[1].model.layers[1].register_forward_pre_hook(interrupt)
    with pytest.raises(KeyboardInterrupt):
        models[1](prompt(3).to(DEVICE))
    check_against(models[0], stock(folder), 1)


def test_stats_say_where_the_time_went(folder):
    models = load_on(2, folder, fetch=("prefetch", "in_place"))
    for model in models:
        model(prompt(60).to(DEVICE))
    copying, in_place = map(moe.stats, models)
    assert (copying.rank, copying.ranks, copying.strategy) == (0, 2, "dwdp")
    assert min(copying.compute_s, copying.fetch_s, copying.stall_s, in_place.compute_s) > 0
    assert copying.buffer_bytes * 3 == copying.share_bytes * 2
    assert copying.peers[1].fetched_bytes * 3 == copying.share_bytes * 4
    assert (copying.misses, copying.hits) == (3, 6)
    assert (in_place.fetch_s, in_place.stall_s, in_place.buffer_bytes) == (0, 0, 0)
    assert [peer.way for peer in in_place.peers] == ["in place", "own"]


def test_ranks_that_disagree_all_say_so(folder, tmp_path):
    build("mixtral", seed=1).save_pretrained(tmp_path / "other")
    for name, options, message in [
        ((folder, tmp_path / "other"), {}, "another model"),
        (folder, {"strategy": ("ep", "dwdp")}, "another strategy"),
        (folder, {"dtype": ("float32", "bfloat16")}, "another dtype"),
        (folder, {"placement": (None, [[0], [1, 2, 3, 4, 5]])}, "another placement"),
    ]:
        for error in load_on(2, name, **options):
            assert isinstance(error, moe.MismatchError), error
            assert f"rank 1 has {message}" in str(error)


@pytest.mark.parametrize("strategy", ["ep", "dwdp"])
def test_a_fault_in_one_ranks_files_reaches_all(folder, tmp_path, strategy):
    broken = shutil.copytree(folder, tmp_path / "broken")
    key = "model.layers.2.block_sparse_moe.experts.4.w2.weight"
    rewrite(broken, lambda tensors: tensors.update({key: torch.zeros(3, 3)}))
    for error in load_on(2, (folder, broken), strategy=strategy):
        assert "model.layers.2.mlp.experts.down_proj is [3, 3]" in str(error)
    rewrite(broken, lambda tensors: tensors.pop(key))
    for error in load_on(2, (folder, broken), strategy=strategy):
        assert "has 5 experts for model.layers.2.mlp.experts.down_proj, not 6" in str(error)
    rewrite(broken, lambda tensors: tensors.update({key.replace("2", "1"): torch.zeros(3, 3)}))
    for error in load_on(2, (folder, broken), strategy=strategy):
        assert "the parts of model.layers.1.mlp.experts.gate_up_proj do not fit" in str(error)
    (broken / "model.safetensors").write_bytes((folder / "model.safetensors").read_bytes()[:-9])
    for error in load_on(2, (folder, broken), strategy=strategy):
        assert f"cannot read {broken}" in str(error)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strategy": "tp"}, "the choices are dwdp, ep, local"),
        ({"fetch": "never"}, "fetch is 'never'"),
        ({"strategy": "ep", "fetch": "routed"}, "fetches nothing"),
        ({"strategy": "local", "placement": [[0]]}, "holds all experts"),
        ({"placement": [[0, 1, 2, 3, 4]]}, "expert 5 to no rank"),
        ({"placement": [[0, 1, 2, 3, 4, 5, 6]]}, "from 0 to 5"),
        ({"placement": [[0], [1]]}, "2 lists, for 1 ranks"),
        ({"cache_bytes": -1}, "cache_bytes is -1"),
        ({"timeout": 0}, "timeout is 0"),
        ({"dtype": "float16"}, "use float32 or bfloat16"),
        ({"device": "mps"}, "device is 'mps'"),
        ({"device_map": "auto"}, "use `device`"),
    ],
)
def test_bad_options_are_refused(folder, options, message):
    with pytest.raises(tokenyard.Error, match=message):
        moe.from_pretrained(folder, **options)


def test_what_cannot_work_is_refused(folder, tmp_path):
    model = moe.from_pretrained(folder)
    assert type(model) is type(stock(folder))
    with pytest.raises(tokenyard.Error, match="not among its parameters"):
        model.save_pretrained(tmp_path / "copy")
    with pytest.raises(tokenyard.Error, match="no backward pass"):
        model.requires_grad_()(prompt(3))
    with pytest.raises(tokenyard.Error, match="not Tokenyard's"):
        moe.stats(stock(folder))

    build("llama").save_pretrained(tmp_path / "dense")
    with pytest.raises(tokenyard.Error, match="LlamaForCausalLM has no layer of experts"):
        moe.from_pretrained(tmp_path / "dense")

    config = json.loads((folder / "config.json").read_text())
    config["quantization_config"] = {"quant_method": "fp8"}
    (folder / "config.json").write_text(json.dumps(config))
    with pytest.raises(tokenyard.Error, match="is quantized"):
        moe.from_pretrained(folder)
