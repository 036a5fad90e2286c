"""The official clients and `replay`, through the gateway to emulated replicas."""

import json

import anthropic
import openai
import pytest
from gateway_client import eventually

# OpenAI's client warns of plain completions, which engines still serve.
pytestmark = pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")

FLEET = "--emulate --model llama-3.1-8b --gpu h100"
MODEL = "llama-3.1-8b"
HELLO = [{"role": "user", "content": "Hello"}]


def test_the_demo_serves_every_api_to_the_official_clients(serve):
    gateway = serve([], "--emulate --lora-modules sql --api-key k")
    with openai.OpenAI(base_url=f"{gateway.url}/v1", api_key="k") as client:
        assert [model.id for model in client.models.list()] == [MODEL, "sql"]
        tools = [{"type": "function", "function": {"name": "now"}}]
        chunks = client.chat.completions.create(
            model="sql",
            messages=HELLO,
            tools=tools,
            max_tokens=5,
            stream=True,
            stream_options={"include_usage": True},
        )
        assert list(chunks)[-1].usage.completion_tokens == 5
        assert client.completions.create(model=MODEL, prompt="Hi", max_tokens=3).choices[0].text
        assert client.embeddings.create(model=MODEL, input=["a", "b"]).data[1].embedding
        with client.responses.stream(model=MODEL, input="Hi", max_output_tokens=4) as stream:
            assert stream.get_final_response().usage.output_tokens == 4
        with pytest.raises(openai.NotFoundError):
            client.completions.create(model="other", prompt="Hi")
    with anthropic.Anthropic(base_url=gateway.url, api_key="k") as client:
        with client.messages.stream(model=MODEL, messages=HELLO, max_tokens=6) as stream:
            assert stream.get_final_message().usage.output_tokens == 6
        with pytest.raises(anthropic.AuthenticationError):
            client.with_options(api_key="x").messages.create(
                model=MODEL, messages=HELLO, max_tokens=1
            )
    eventually(lambda: gateway.metric("output_tokens_total") == 5 + 3 + 4 + 6)
    assert gateway.metric("ttft_seconds_count") == 3
    assert all(backend["metrics"]["kv_tokens"] for backend in gateway.status()["backends"])


def test_the_official_clients_raise_when_a_stream_is_cut(engine, serve):
    def die(call):
        call.start()
        call.chunk(b": started\n\n")
        call.hang_up()

    url = serve([engine(die)]).url
    with openai.OpenAI(base_url=f"{url}/v1", api_key="k") as client:
        with pytest.raises(openai.APIError, match="was lost"):
            list(client.chat.completions.create(model="m", messages=HELLO, stream=True))
        with pytest.raises(openai.APIError, match="was lost"):
            list(client.responses.create(model="m", input="Hi", stream=True))
    with (
        anthropic.Anthropic(base_url=url, api_key="k") as client,
        pytest.raises(anthropic.APIError, match="was lost"),
    ):
        list(client.messages.create(model="m", messages=HELLO, max_tokens=1, stream=True))


def test_a_recorded_trace_has_no_text_and_is_simulated_and_calibrated(serve, tokenyard, tmp_path):
    gateway = serve([], FLEET, "--record live.jsonl --policy prefix-aware --class a b")
    workload = "--num-prompts 40 --request-rate 40 --input-len 1024 --output-len 5..15 --class a b"
    sent = tokenyard.json(f"replay --base-url {gateway.url} {workload} --prefix-hit-rate 0.5")
    gateway.service.stop()
    rows = [json.loads(line) for line in (tmp_path / "live.jsonl").read_text().splitlines()]
    assert len({int(row.pop("session"), 16) for row in rows}) == 1
    texts = {value for row in rows for value in row.values() if isinstance(value, str)}
    assert texts - set(gateway.service.ready["backends"]) == {
        "a",
        "b",
        MODEL,
        "prefix-aware",
        "completed",
    }
    assert [len({row["hash_ids"][block] for row in rows}) for block in (3, 4)] == [1, 40]

    again = tokenyard.json("simulate --model llama-3.1-8b --gpu h100 --trace live.jsonl")
    for key in ("completed", "total_input_tokens", "total_output_tokens"):
        assert again[key] == sent[key]
    assert 0.4 < again["prefix_hit_rate"] <= 0.5
    (run,) = tokenyard.json("validate live.jsonl --gpu h100")["runs"]
    assert run["ttft_ms"] == pytest.approx(sum(row["ttft_ms"] for row in rows) / 40)
    tokenyard.run("calibrate live.jsonl --gpu h100 --out mine.json")
    tokenyard.run("simulate --model llama-3.1-8b --gpu h100 --trace live.jsonl --profile mine.json")


def test_a_recorded_trace_of_version_1_is_read_and_a_newer_one_refused(tokenyard, root, tmp_path):
    text = (root / "tests/fuzz/seeds/trace/recorded.jsonl").read_text()
    command = "simulate --model llama-3.1-8b --gpu h100 --trace old.jsonl"
    (tmp_path / "old.jsonl").write_text(text)
    assert tokenyard.json(command)["prefix_hit_rate"] == pytest.approx(128 / 500)
    assert "not streamed" in tokenyard.run("validate old.jsonl --gpu h100").stderr
    (tmp_path / "old.jsonl").write_text(text.replace("llama", "other", 1))
    assert "several models" in tokenyard.run(command).stderr
    assert "several models" in tokenyard.error("validate old.jsonl --gpu h100")
    (tmp_path / "old.jsonl").write_text(text.replace('trace":1', 'trace":2'))
    assert "newer" in tokenyard.error(command)
