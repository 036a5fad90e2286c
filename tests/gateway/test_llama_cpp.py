"""The official clients, through the gateway to real llama.cpp servers."""

import json
import re

import anthropic
import openai
import pytest
from gateway_client import at_once, eventually
from llama_cpp_server import LlamaServer, write_gguf
from scaling import REACTIVE

# OpenAI's client warns of plain completions, which engines still serve.
pytestmark = [pytest.mark.full, pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")]

QUESTION = {
    "model": "smol",
    "messages": [{"role": "user", "content": "What is the capital of France?"}],
    "temperature": 0,
    "max_tokens": 12,
}
ENDLESS = {"model": "smol", "prompt": "One", "max_tokens": 1000, "extra_body": {"ignore_eos": True}}


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    model = tmp_path_factory.mktemp("llama") / "smol.gguf"
    write_gguf("HuggingFaceTB/SmolLM2-135M-Instruct", model)
    started = [LlamaServer(model), LlamaServer(model)]
    started.append(LlamaServer(model, "--alias", "embedder", "--embeddings", "--pooling", "mean"))
    yield started
    for server in started:
        server.kill()


@pytest.fixture
def gateway(servers, serve):
    specs = [servers[0], servers[1], f"{servers[2].url},model=embedder"]
    started = serve(specs, "--scrape-interval 0.05 --record live.jsonl --slow-start 0")
    eventually(lambda: started.metric("usable_backends") == 3)
    return started


@pytest.fixture
def client(gateway):
    with openai.OpenAI(base_url=f"{gateway.url}/v1", api_key="none", max_retries=0) as opened:
        yield opened


def test_every_api_answers(gateway, client, tmp_path):
    assert {model.id for model in client.models.list()} == {"smol", "embedder"}
    whole = client.chat.completions.create(**QUESTION)
    assert "Paris" in whole.choices[0].message.content
    assert whole.timings["predicted_n"] == whole.usage.completion_tokens  # llama.cpp's own field.
    usage = {"stream_options": {"include_usage": True}}
    chunks = list(client.chat.completions.create(**QUESTION, stream=True, **usage))
    assert "Paris" in "".join(c.choices[0].delta.content or "" for c in chunks if c.choices)
    assert client.completions.create(model="smol", prompt="One, two,", max_tokens=3).choices[0].text
    assert len(client.embeddings.create(model="embedder", input="Hi").data[0].embedding) == 576
    events = client.responses.create(model="smol", input="Hi", max_output_tokens=5, stream=True)
    assert "response.output_text.delta" in {event.type for event in events}
    question = {key: QUESTION[key] for key in ("model", "messages", "max_tokens")}
    with (
        anthropic.Anthropic(base_url=gateway.url, api_key="none") as other,
        other.messages.stream(**question) as stream,
    ):
        assert stream.get_final_text()

    gateway.service.stop()
    rows = [json.loads(line) for line in (tmp_path / "live.jsonl").read_text().splitlines()]
    assert [(row["outcome"], row["estimated"]) for row in rows] == [("completed", False)] * 6
    assert [row["ttft_ms"] is not None for row in rows] == [False, True, False, False, True, True]
    assert {rows[i]["input_tokens"] for i in (0, 1, 5)} == {whole.usage.prompt_tokens}


def test_a_tool_with_no_parameters_and_a_long_prompt_get_the_server_s_own_answer(gateway, servers):
    def outcome(url, request):
        with openai.OpenAI(base_url=f"{url}/v1", api_key="none", max_retries=0) as client:
            try:
                return client.chat.completions.create(**request).usage.prompt_tokens
            except openai.APIStatusError as error:
                return error.status_code, error.body

    tool = QUESTION | {"tools": [{"type": "function", "function": {"name": "now"}}]}
    long = QUESTION | {"messages": [{"role": "user", "content": "word " * 5000}]}
    for request in (tool, *[long] * 12):
        assert outcome(gateway.url, request) == outcome(servers[0].url, request)
    assert gateway.metric("usable_backends") == 3


def test_load_spreads_shows_in_the_metrics_and_is_cancelled(gateway, client, servers):
    def running():
        return [gateway.backend(server)["metrics"]["running"] for server in servers[:2]]

    streams = at_once(4, lambda: client.completions.create(**ENDLESS, stream=True))
    eventually(lambda: running() == [2, 2])
    for stream in streams:
        stream.close()
    eventually(lambda: running() == [0, 0])
    assert gateway.outcomes("cancelled") == 4


def test_its_counters_give_the_load_of_requests_that_bypass_the_gateway(servers, serve):
    watcher = serve(servers[:1], REACTIVE)
    eventually(lambda: watcher.metric("scale_demand_known") == 1)
    with openai.OpenAI(base_url=f"{servers[0].url}/v1", api_key="k") as direct:
        direct.chat.completions.create(**QUESTION)
    for rate in ("input", "output"):
        eventually(lambda rate=rate: re.search(f"{rate}/s=[1-9]", watcher.service.log))


def test_a_server_killed_mid_stream_gives_an_error_and_is_taken_back(gateway, client, servers):
    stream = client.completions.create(**ENDLESS, stream=True)
    next(stream)
    (victim,) = (s for s in servers if s.url == stream.response.headers["x-tokenyard-backend"])
    victim.kill()
    with pytest.raises(openai.APIError, match="was lost"):
        list(stream)
    assert all(at_once(4, lambda: client.chat.completions.create(**QUESTION).choices))
    victim.start()
    eventually(lambda: gateway.backend(victim)["state"] == "ready")
