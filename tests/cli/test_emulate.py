import http.client
import json
import signal
import socket
import urllib.error
import urllib.request
from contextlib import closing

import anthropic
import openai
import pytest
from emulated import EMULATE, MODEL, metric, samples, wait_for

# OpenAI's client warns of plain completions, which engines still serve.
pytestmark = pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")

HELLO = [{"role": "user", "content": "Say hello to us."}]  # Five tokens, with the role.


@pytest.fixture
def url(tokenyard):
    return tokenyard.start(EMULATE, "--max-model-len 4096").ready["urls"][0]


def client_of(url):
    return openai.OpenAI(base_url=url + "/v1", api_key="none", max_retries=0)


def post(url, **body):
    """Sends a completion request, and returns the connection with nothing read."""
    connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=60)
    connection.request("POST", "/v1/completions", json.dumps({"prompt": "Hello", **body}))
    return connection


def test_chat_and_completions_whole_and_streamed(url):
    with client_of(url) as client:
        chat = client.chat.completions.create(model=MODEL, messages=HELLO, max_completion_tokens=5)
        assert len(chat.choices[0].message.content.split()) == 5
        assert chat.choices[0].finish_reason == "length"
        assert (chat.usage.prompt_tokens, chat.usage.total_tokens) == (5, 10)

        asked = {"model": MODEL, "stream": True, "max_tokens": 4}
        role, *tokens, usage = client.chat.completions.create(
            messages=HELLO, stream_options={"include_usage": True}, **asked
        )
        assert role.choices[0].delta.role == "assistant"
        assert [each.choices[0].finish_reason for each in tokens] == [None] * 3 + ["length"]
        assert (usage.choices, usage.usage.completion_tokens) == ([], 4)

        chunks = list(client.completions.create(prompt=[7, 8, 9], **asked))
        assert [len(each.choices[0].text) for each in chunks] == [4] * 4
        assert client.completions.create(model=MODEL, prompt="Hi").usage.completion_tokens == 16
    with closing(post(url, stream=True, max_tokens=1)) as connection:
        assert connection.getresponse().read().endswith(b"}\n\ndata: [DONE]\n\n")


def test_embeddings_responses_and_messages(url):
    with client_of(url) as client:
        packed = client.embeddings.create(model=MODEL, input=["one", "and two", "one"])
        plain = client.embeddings.create(model=MODEL, input="one", encoding_format="float")
        first, second, third = (each.embedding for each in packed.data)
        assert first == third != second
        assert plain.data[0].embedding == pytest.approx(first)
        assert sum(x * x for x in first) == pytest.approx(1)
        assert packed.usage.prompt_tokens == 4

        asked = {"model": MODEL, "input": "Hello", "max_output_tokens": 3}
        assert len(client.responses.create(**asked).output_text.split()) == 3
        with client.responses.stream(**asked) as stream:
            deltas = [each.delta for each in stream if each.type == "response.output_text.delta"]
            final = stream.get_final_response()
        assert (final.output_text, final.usage.output_tokens) == ("".join(deltas), 3)

    with anthropic.Anthropic(base_url=url, api_key="none", max_retries=0) as client:
        asked = {"model": MODEL, "messages": HELLO}
        whole = client.messages.create(max_tokens=3, **asked)
        with client.messages.stream(max_tokens=3, **asked) as stream:
            streamed = stream.get_final_message()
        for message in (whole, streamed):
            assert (len(message.content[0].text), message.stop_reason) == (12, "max_tokens")
            assert (message.usage.input_tokens, message.usage.output_tokens) == (5, 3)
        assert client.messages.count_tokens(**asked).input_tokens == 5
        with pytest.raises(anthropic.NotFoundError):
            client.messages.create(model="other", messages=HELLO, max_tokens=1)


def test_bad_requests_get_vllms_errors(url):
    for body, status, words in [
        ({"model": "other"}, 404, "The model `other` does not exist"),
        ({"prompt": "word" * 5000}, 400, "4096 tokens. However, your request has 5000 input"),
        ({"max_tokens": 4095}, 400, "is too large: 4095"),
        ({"max_tokens": 0}, 400, "max_tokens must be at least 1"),
        ({"max_tokens": "many"}, 400, "max_tokens must be a 32-bit integer"),
        ({"priority": 1}, 400, "Priority scheduling is not enabled"),
        ({"prompt": ""}, 400, "cannot be empty"),
        ({"prompt": None}, 400, "Field required: prompt"),
        ({"prompt": ["a", "b"]}, 400, "one choice for one prompt"),
        ({"n": 2}, 400, "one choice for one prompt"),
        ({"temperature": float("nan")}, 400, "not a valid JSON object"),
    ]:
        with closing(post(url, **body)) as connection:
            response = connection.getresponse()
            error = json.load(response)["error"]
        assert (response.status, error["code"]) == (status, status)
        assert words in error["message"]
    for path, status in [("/v1/nothing", 404), ("/v1/completions", 405)]:
        with pytest.raises(urllib.error.HTTPError) as refusal:
            urllib.request.urlopen(url + path)
        with refusal.value as answer:
            assert answer.code == status
    with urllib.request.urlopen(url + "/health") as health:
        assert health.status == 200


def test_names_adapters_and_the_prefix_cache(tokenyard):
    name = 'our "best"\\model'
    service = tokenyard.start(
        EMULATE, "--replicas 2 --lora-modules sql=/x law --served-model-name", [name]
    )
    url, other = service.ready["urls"]
    assert service.ready["model"] == name
    with client_of(url) as client:
        listed = [(each.id, each.parent) for each in client.models.list()]
        assert listed == [(name, None), ("sql", name), ("law", name)]

        def cached(model, ending):
            answer = client.completions.create(
                model=model, prompt="word" * 50 + ending, max_tokens=2
            )
            assert answer.model == model
            return answer.usage.prompt_tokens_details.cached_tokens

        assert [cached(name, "a"), cached(name, "b"), cached("sql", "c")] == [0, 48, 0]
    assert metric(url, "prompt_tokens_total", model_name=name) == 153
    assert metric(url, "prefix_cache_hits_total") == 48
    assert [metric(each, "generation_tokens_total") for each in (url, other)] == [6, 0]
    service.stop(signal.SIGINT)


def test_only_the_keyed_part_of_a_prompt_is_cached_if_the_request_gives_it(url):
    with client_of(url) as client:

        def cached(keyed):
            headers = {"x-keyed-prefix-tokens": keyed}
            answer = client.completions.create(
                model=MODEL, prompt="word" * 100, max_tokens=1, extra_headers=headers
            )
            return answer.usage.prompt_tokens_details.cached_tokens

        assert [cached("40"), cached("100"), cached("100"), cached("0")] == [0, 32, 96, 0]
        with pytest.raises(openai.BadRequestError, match="must be a count"):
            cached("some")


def test_each_rank_has_a_series_and_a_client_that_leaves_frees_its_place(tokenyard):
    flags = "--model qwen3-30b-a3b --dp 2 --max-num-seqs 1 --num-gpu-blocks-override 4000"
    url = tokenyard.start(EMULATE, flags).ready["urls"][0]
    connections = [post(url, max_tokens=30_000, stream=i % 2 == 0) for i in range(5)]
    wait_for(lambda: metric(url, "num_requests_waiting") == 3)
    for engine in "01":
        assert metric(url, "num_requests_running", engine=engine) == 1
        assert 0 < metric(url, "kv_cache_usage_perc", engine=engine) < 1
        assert metric(url, "cache_config_info", engine=engine, num_gpu_blocks="4000") == 1
    assert any(each.name == "process_start_time_seconds" for each in samples(url))
    for connection in connections:
        connection.close()
    wait_for(lambda: metric(url, "request_success_total", finished_reason="abort") == 5)
    for name in ("num_requests_running", "num_requests_waiting", "kv_cache_usage_perc"):
        assert metric(url, name) == 0


def test_a_lower_priority_number_goes_first(tokenyard):
    service = tokenyard.start(EMULATE, "--max-num-seqs 1 --scheduling-policy priority")
    url = service.ready["urls"][0]
    running = post(url, max_tokens=100_000)
    wait_for(lambda: metric(url, "num_requests_running") == 1)
    with closing(post(url, max_tokens=100_000, priority=1)):
        wait_for(lambda: metric(url, "num_requests_waiting") == 1)
        with closing(post(url, max_tokens=1, priority=-1)) as urgent:
            wait_for(lambda: metric(url, "num_requests_waiting") == 2)
            running.close()
            assert urgent.getresponse().status == 200
        service.stop()  # With a request under way.


def test_a_reader_that_stalls_costs_no_memory_and_misses_nothing(optimised):
    # Long events, and 65 tokens a step, so that the answer far outgrows the sockets' buffers.
    flags = "--draft-tokens 64 --acceptance-rate 1 --draft-layers 0 --max-num-seqs 1"
    service = optimised.start(EMULATE, flags, "--served-model-name", "m" * 10_000)
    url = service.ready["urls"][0]
    with closing(post(url, stream=True, max_tokens=8000)) as connection:
        wait_for(lambda: metric(url, "generation_tokens_total") == 8000)
        with open(f"/proc/{service.process.pid}/status") as status:
            peak_kb = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
        body = connection.getresponse().read()
    assert body.count(b"data: ") == 8001
    assert peak_kb * 1024 < len(body) / 2


def test_what_cannot_be_emulated_is_explained(tokenyard):
    assert "prefill pool cannot be emulated" in tokenyard.error(EMULATE, "--prefill-replicas 1")
    assert "limit of 1024" in tokenyard.error(EMULATE, "--replicas 2000")
    assert "last port" in tokenyard.error(EMULATE, "--replicas 2 --port 65535")
    assert "given twice" in tokenyard.error(EMULATE, "--lora-modules", MODEL)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert str(port) in tokenyard.error(EMULATE, "--port", port)
