"""The examples, and `tokenyard bench moe`."""

import contextlib
import inspect
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
from launchers import run

import tokenyard as module

GRANITE = "ibm-granite/granite-3.1-1b-a400m-instruct"
TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("bench moe --hidden 64", "bench moe has no flag '--hidden'"),
        ("bench ep --sigma 1", "bench ep has no flag '--sigma'"),
        ("bench moe --sigma 0,x", "--sigma"),
        ("bench moe --ranks 1", "--ranks"),
        ("bench moe --part all", "unknown value 'all'"),
        ("bench moe --python false", "lacks Tokenyard's package, PyTorch or transformers"),
    ],
)
def test_bad_flags_are_named(tokenyard, words, complaint):
    assert complaint in tokenyard.error(words)


def test_each_function_has_only_its_benchmarks_keywords():
    ep, moe = (inspect.signature(each).parameters for each in (module.bench_ep, module.bench_moe))
    assert ep.keys() & moe.keys() == {"config", "python", "ranks", "seed", "tokens"}


@pytest.mark.full
def test_the_benchmark_runs_on_any_model(tmp_path):
    import small_models

    small_models.build("qwen3_moe").save_pretrained(tmp_path)
    bench = module.bench_moe(model=tmp_path, tokens=[1, 9], input_len=32, sigma=[0, 1], seconds=1)
    assert [(each.dtype, each.tokens) for each in bench.layer] == [
        ("bf16", 1),
        ("bf16", 9),
        ("f32", 1),
        ("f32", 9),
    ]
    assert all(each.ours_ms > 0 and each.transformers_ms > 0 for each in bench.layer)
    even, spread = bench.sweep
    assert even.imbalance == 1 < spread.imbalance
    local, ep, in_place = (spread.strategies[name] for name in ("local", "ep", "dwdp_in_place"))
    assert (local.over_local, local.expert_bytes) == (1, 2 * in_place.expert_bytes)
    assert 0 < ep.predicted_over_local < even.strategies["ep"].predicted_over_local
    assert "In brackets, simulated" in bench.text

    small_models.build("llama").save_pretrained(tmp_path / "dense")
    for part in "layer", "ranks":
        with pytest.raises(module.Error, match="has no layer of experts"):
            module.bench_moe(model=tmp_path / "dense", part=part)


@pytest.mark.full
def test_the_first_example(root):
    output = run(*TORCHRUN, root / "examples" / "moe" / "generate.py", "ep")
    assert "rank 0, with 1.2 GB of experts: 'The capital of France is Paris" in output
    assert "rank 1, with 1.2 GB" in output


@pytest.mark.full
@pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")
def test_two_dwdp_ranks_behind_the_gateway(root, optimised):
    words = [*TORCHRUN, root / "examples" / "moe" / "serve.py", GRANITE, "--port", "0"]
    with contextlib.ExitStack() as stack:
        ranks = stack.enter_context(subprocess.Popen(words, stdout=subprocess.PIPE, text=True))
        stack.callback(ranks.terminate)
        backends = [f"--backend {ranks.stdout.readline().split()[-1]}" for _ in range(2)]
        url = optimised.start("serve --port 0 --policy round-robin", *backends).ready["url"]
        client = stack.enter_context(openai.OpenAI(base_url=f"{url}/v1", api_key="none"))
        greedy = {"model": GRANITE, "temperature": 0, "max_tokens": 12}

        def complete(_):
            return client.completions.with_raw_response.create(
                prompt="The capital of France is", **greedy
            )

        with ThreadPoolExecutor(2) as pool:
            first, second = pool.map(complete, range(2))
        assert first.headers["x-tokenyard-backend"] != second.headers["x-tokenyard-backend"]
        assert first.parse().choices[0].text == second.parse().choices[0].text
        assert "Paris" in first.parse().choices[0].text

        messages = [{"role": "user", "content": "What is the capital of Japan?"}]
        chunks = list(client.chat.completions.create(messages=messages, stream=True, **greedy))
        assert "Tokyo" in "".join(chunk.choices[0].delta.content for chunk in chunks)
        assert 1 < chunks[-1].usage.completion_tokens <= 12
        with pytest.raises(openai.BadRequestError, match="no 'n'"):
            client.chat.completions.create(messages=messages, n=2, **greedy)
