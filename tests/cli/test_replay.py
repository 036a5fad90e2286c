import csv
import json
import signal
import socket
import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from emulated import EMULATE, MODEL, metric, wait_for

TOKEN = b'data: {"choices":[{"text":" a","finish_reason":null}]}\n\n'
LAST = b'data: {"choices":[{"text":" a","finish_reason":"length"}]}\n\n'
USAGE = b'data: {"choices":[],"usage":{"prompt_tokens":11,"completion_tokens":7}}\n\n'
ERROR = b'data: {"error":{"message":"the engine died"}}\n\n'
DONE = b"data: [DONE]\n\n"

# By a request's max_tokens. Status 0 never answers.
ANSWERS = {
    1: (200, LAST + DONE),
    2: (200, TOKEN + LAST + USAGE + DONE.strip()),
    3: (429, b'{"error":{"message":"slow \\u001b[2Jdown"}}'),
    4: (200, TOKEN + ERROR + DONE),
    5: (200, TOKEN),
    6: (0, b""),
}


class Endpoint(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.headers["authorization"] == "Bearer wrong":
            return self.answer(401, b'{"error":"unknown key"}')
        return self.answer(200, json.dumps({"data": self.server.models}).encode())

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.seen.append((self.path, self.headers, body))
        status, content = ANSWERS[body["max_tokens"]]
        return self.answer(status, content) if status else self.rfile.read()

    def answer(self, status, content):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def endpoint(monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with ThreadingHTTPServer(("127.0.0.1", 0), Endpoint) as server:
        server.seen, server.models = [], [{"id": "first"}, {"id": "second"}]
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def trace_of(folder, outputs):
    path = folder / "trace.csv"
    path.write_text("input_tokens,output_tokens\n" + "".join(f"10,{n}\n" for n in outputs))
    return ["--trace", str(path)]


def rows_of(path):
    with open(path) as file:
        return list(csv.DictReader(file))


def test_it_sends_the_simulators_requests_and_reports_under_its_keys(tokenyard, tmp_path):
    url = tokenyard.start(EMULATE).ready["urls"][0]
    load = (
        "--num-prompts 30 --request-rate 60 --input-len 200..600 --output-len 1..20 --seed 3 "
        "--prefix-hit-rate 0.5 --class chat:ttft=100000 batch:ttft=0.001"
    )
    measured = tokenyard.json("replay --csv replayed.csv --base-url", url + "/v1", load)
    simulated = tokenyard.json(f"simulate --csv simulated.csv --model {MODEL} --gpu h100", load)
    assert measured["model"] == MODEL
    assert measured.keys() - simulated.keys() == {
        "base_url",
        "endpoint",
        "failure_statuses",
        "failure_examples",
        "max_send_lag_ms",
    }
    for key in ("completed", "total_input_tokens", "total_output_tokens", "slo_attainment"):
        assert measured[key] == simulated[key]
        assert measured["classes"]["chat"][key] == simulated["classes"]["chat"][key]
    assert 0 < measured["mean_ttft_ms"] < measured["mean_e2el_ms"]
    assert measured["mean_itl_ms"] > 0
    hits = metric(url, "prefix_cache_hits_total") / measured["total_input_tokens"]
    assert hits == pytest.approx(simulated["prefix_hit_rate"], abs=0.05)

    rows = zip(rows_of(tmp_path / "replayed.csv"), rows_of(tmp_path / "simulated.csv"), strict=True)
    for ours, theirs in rows:
        for column in ("id", "class", "input_tokens", "output_tokens", "status"):
            assert ours[column] == theirs[column]
        assert float(ours["arrival_s"]) >= float(theirs["arrival_s"])
        assert (ours["replica"], float(ours["e2el_ms"]) > 0) == ("", True)


def test_clients_wait_for_their_answers(tokenyard, tmp_path):
    url = tokenyard.start(EMULATE).ready["urls"][0]
    load = "--max-concurrency 3 --num-prompts 12 --input-len 50 --output-len 5 --class a b"
    text = tokenyard.run("replay --endpoint chat --csv out.csv --base-url", url, load).stdout
    assert "12 of 12 requests completed" in text
    assert "Preempted" not in text
    rows = rows_of(tmp_path / "out.csv")
    spans = [(float(row["arrival_s"]), float(row["e2el_ms"]) / 1000) for row in rows]
    assert max(sum(t <= start < t + took for t, took in spans) for start, _ in spans) in (2, 3)


def test_failures_are_counted_by_cause(tokenyard, endpoint, tmp_path):
    flags = ["replay --timeout 2 --base-url", endpoint.url]
    run = tokenyard.run(*flags, "--json", trace_of(tmp_path, ANSWERS))
    result = json.loads(run.stdout)
    assert result["failure_reasons"] == dict.fromkeys(
        ["error_status", "error_event", "broken_stream", "timeout"], 1
    )
    assert result["failure_statuses"] == {"429": 1}
    assert result["failure_examples"]["error_event"] == "the engine died"
    assert (result["total_input_tokens"], result["total_output_tokens"]) == (10 + 11, 1 + 7)
    assert "1 of 6 answers gave no usage" in run.stderr
    assert "1 of 6 answers had another length" in run.stderr
    text = tokenyard.run(*flags, trace_of(tmp_path, [3])).stdout
    assert "status 429: slow " in text
    assert "\x1b" not in text


def test_what_a_request_carries(tokenyard, endpoint, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "inherited")
    (tmp_path / "trace.csv").write_text(
        "input_tokens,output_tokens,class,tenant,session\n"
        "20,1,chat,acme,s1\n20,0,batch,acme,s2\n20,1,chat,,\n"
    )
    flags = ["replay --max-concurrency 1 --base-url", endpoint.url]
    tokenyard.run(*flags, "--trace trace.csv --header", ["X-Team: a, b"])
    paths, headers, bodies = zip(*endpoint.seen, strict=True)
    assert set(paths) == {"/v1/completions"}
    assert [each["x-tokenyard-class"] for each in headers] == ["chat", "batch", "chat"]
    for name, distinct in [("x-tokenyard-tenant", 2), ("x-session-id", 3)]:
        assert (len({each[name] for each in headers}), headers[2][name]) == (distinct, None)
    assert (headers[0]["authorization"], headers[0]["x-team"]) == ("Bearer inherited", "a, b")
    assert headers[0]["x-keyed-prefix-tokens"] == "0"
    assert len({body.pop("prompt") for body in bodies}) == 3
    assert bodies[1] == {
        "model": "first",
        "max_tokens": 1,
        "ignore_eos": True,
        "stream": True,
        "stream_options": {"include_usage": True},
    }

    tokenyard.run(*flags, "--endpoint chat --model second --api-key own", trace_of(tmp_path, [1]))
    path, head, body = endpoint.seen[-1]
    assert (path, body["model"]) == ("/v1/chat/completions", "second")
    assert (head["authorization"], head["x-tokenyard-class"]) == ("Bearer own", None)
    assert len(body["messages"][0]["content"]) == 40


def test_a_private_authority_needs_its_file(tokenyard, endpoint, tmp_path):
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test "
        "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out ca.pem"
    )
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "ca.pem", tmp_path / "key.pem")
    endpoint.socket = context.wrap_socket(endpoint.socket, server_side=True)
    flags = ["replay --base-url", endpoint.url.replace("http", "https"), trace_of(tmp_path, [1])]
    assert "--ca-file" in tokenyard.error(*flags)
    assert tokenyard.json(*flags, "--ca-file ca.pem")["completed"] == 1


def test_a_stopped_sender_says_that_it_fell_behind(tokenyard, endpoint):
    load = "--num-prompts 20 --request-rate 20 --burstiness 1000 --output-len 1 --json"
    words = tokenyard.words(["replay --base-url", endpoint.url, load])
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        wait_for(lambda: endpoint.seen)
        process.send_signal(signal.SIGSTOP)
        threading.Timer(0.2, process.send_signal, [signal.SIGCONT]).start()
        output, notes = process.communicate(timeout=60)
    assert b"the sender itself fell behind" in notes
    assert json.loads(output)["max_send_lag_ms"] > 100


def test_ctrl_c_hangs_up_and_leaves_no_file(tokenyard, tmp_path):
    url = tokenyard.start(EMULATE).ready["urls"][0]
    load = "--num-prompts 4 --input-len 10 --output-len 100000"
    words = tokenyard.words(["replay --csv", tmp_path / "out.csv", "--base-url", url, load])
    with subprocess.Popen(words, stderr=subprocess.DEVNULL) as process:
        wait_for(lambda: metric(url, "num_requests_running") == 4)
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=60) == 130
    assert list(tmp_path.glob("*out.csv*")) == []
    wait_for(lambda: metric(url, "num_requests_running") == 0)


def test_an_endpoint_of_no_use_is_an_error(tokenyard, endpoint):
    assert "--base-url" in tokenyard.error("replay")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        assert f"cannot reach {url}" in tokenyard.error("replay --base-url", url)
    flags = ["replay --base-url", endpoint.url]
    assert "status 401: unknown key" in tokenyard.error(*flags, "--api-key wrong")
    assert "secret" not in tokenyard.error(*flags, "--api-key", ["secret\r\nx: y"])
    assert "a name, a colon and a value" in tokenyard.error(*flags, "--header plain")
    assert "belongs to the connection" in tokenyard.error(*flags, "--header Content-Length:1")
    endpoint.models = []
    assert "lists no model" in tokenyard.error(*flags)
    assert endpoint.seen == []
