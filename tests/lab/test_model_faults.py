"""The agents under a model that misbehaves. test_real_model.py has the main path."""

import json
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from studies import flags, rows

TINY = {"num_prompts": 200, "seeds": 1, "search": "false", "llm_model": "scripted"}
OTHERS = {
    "analyst": {"finding": "It changed."},
    "supervisor": {"question": "Why?", "verdict": "continue"},
}


def step(action, hypothesis="It helps.", **members):
    return json.dumps({"hypothesis": hypothesis, "step": {"action": action} | members})


SET = step("set", candidate=2, constants=[{"name": "cache_weight", "value": 30}])


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *words):
        pass

    def answer(self, status, body, headers=None):
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in (headers or {}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    def do_GET(self):
        if self.path.startswith("/loading"):
            self.answer(503, {"error": {"message": "Loading model"}})
        else:
            self.answer(200, {"data": [{"id": "one"}, {"id": "two"}]})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        instructions = request["messages"][0]["content"]
        role = "analyst" if "an analyst" in instructions else "researcher"
        role = "supervisor" if "You supervise" in instructions else role
        self.server.heard.append(request | {"role": role, "time": time.monotonic()})
        if role in OTHERS:
            line = json.dumps(self.server.others[role])
        else:
            line = self.server.script.pop(0) if self.server.script else step("stop")
        if isinstance(line, float):
            time.sleep(line)
        elif isinstance(line, tuple):
            self.answer(line[0], {"error": {"message": line[1]}}, *line[2:])
        else:
            usage = {"prompt_tokens": 900, "completion_tokens": 100}
            self.answer(200, {"choices": [{"message": {"content": line}}], "usage": usage})


@pytest.fixture
def model():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.heard, server.script, server.others = [], [], dict(OTHERS)
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def design(tokenyard, model):
    def run(*script, **changes):
        model.script[:] = script
        return tokenyard.json(flags(**TINY | {"llm_url": model.url} | changes))

    return run


def told(model, role="researcher"):
    return [each["messages"][-1]["content"] for each in model.heard if each["role"] == role]


def researched(report):
    return [each for each in report["candidates"] if each["author"] == "researcher"]


def test_malformed_output_is_corrected_and_a_fenced_object_is_read(design, model):
    report = design("Sure!", step("set", candidate=99, constants=[]), f"```json\n{SET}\n```")
    assert "not one JSON object" in told(model)[1]
    assert "reply.step.candidate must be one of [1,2]" in told(model)[2]
    assert [each["constants"] for each in researched(report)] == [{"cache_weight": 30}]
    assert report["costs"]["failed_calls"] == 2
    assert report["endings"] == ["the researcher had no more ideas"]


def test_a_model_that_stays_malformed_loses_nothing(design):
    report = design(SET, "", None, "[" * 10_000)
    assert "no usable reply" in report["endings"][0]
    assert len(researched(report)) == 1


def test_code_that_does_not_compile_goes_back_to_the_researcher_alone(design, model, tmp_path):
    report = design(
        step(
            "write",
            "Try <b>this</b> | \x1b[2J `int secret_name` `reserve` up",
            source="int secret_name = ;",
        ),
        step("patch", candidate=2, old="no such text", new=""),
        step(
            "patch", candidate=2, old="memory* m = state;\n  const int overdue", new="secret_name"
        ),
        step("set", candidate=2, constants=[{"name": "reserve", "value": -1}]),
    )
    assert "policy.c:1:19: error: expected expression" in told(model)[1]
    assert "not in the source" in told(model)[2]
    assert "reserve cannot be -1" in told(model)[4]
    assert "Supervisor: Why?" in told(model)[4]
    assert [each["training"] for each in researched(report)] == ["it does not build"] * 2
    assert "it does not build" in told(model, "supervisor")[0]
    assert "... reserve up" in told(model, "supervisor")[0]
    assert "secret_name" not in str(told(model, "supervisor"))
    assert r"Try \<b>this\</b> \| \\x1b" in (tmp_path / "study/report.md").read_text()


def test_a_researcher_who_goes_in_circles_is_told_and_stopped(design, model):
    model.others["supervisor"] = {"question": "What else?", "verdict": "dead_end"}
    bad = step("set", candidate=2, constants=[{"name": "max_in_flight", "value": 1}])
    report = design(*[bad] * 4, step("tune", candidate=3), SET, max_steps=5)
    assert told(model)[2].startswith("That was tried before.")
    assert "dead end" in told(model)[4]
    assert "must be one of [1,2]" in told(model)[5]
    assert report["endings"] == ["the steps ran out"]


def test_time_outs_and_429_are_waited_out(design, model):
    report = design(3.0, (429, "slow down", {"Retry-After": "2"}), SET, llm_timeout=1)
    assert model.heard[2]["time"] - model.heard[1]["time"] >= 2
    assert len(researched(report)) == 1


def test_a_strict_server_is_met_halfway(design, model):
    refusals = [
        "Unsupported parameter: use 'max_completion_tokens' instead",
        "response_format of type json_schema is not supported",
        "This model's maximum context length is 4096 tokens",
    ]
    assert researched(design(*((400, text) for text in refusals), SET))
    accepted = model.heard[3]
    assert accepted["max_completion_tokens"] == model.heard[0]["max_tokens"] // 2
    assert accepted["response_format"] == {"type": "json_object"}
    assert '"anyOf"' in accepted["messages"][-1]["content"]


def test_a_run_that_the_model_cut_short_resumes(design, model, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKENYARD_LLM_KEY", "sk-swordfish")
    first = design(SET, (401, "the key sk-swordfish has expired"))
    assert "TOKENYARD_LLM_KEY" in first["endings"][0]
    assert "swordfish" not in str(first) + str(rows(tmp_path / "study", "SELECT * FROM calls"))
    last = model.heard.pop()
    model.heard.clear()
    assert researched(design()) == researched(first)
    assert model.heard[0]["messages"] == last["messages"]


def test_a_model_that_never_stops_meets_each_budget(design):
    tries = [SET.replace("30", str(value)) for value in range(1, 30)]
    assert design(*tries, max_experiments=5)["endings"] == ["the experiments ran out"]
    report = design(*tries, max_tokens=5000, contexts=2, out="tokens")
    assert report["endings"] == ["the tokens ran out"] * 2
    assert report["costs"]["prompt_tokens"] + report["costs"]["completion_tokens"] <= 5000
    assert {each["context"] for each in researched(report)} == {1, 2}
    assert design(30.0, max_time=4, out="time")["endings"] == ["the time ran out"]


def test_an_endpoint_that_cannot_serve_is_an_error_at_once(tokenyard, model):
    assert "one, two" in tokenyard.error(flags(llm_url=model.url))
    assert "503: Loading model" in tokenyard.error(flags(llm_url=f"{model.url}/loading"))
    model.shutdown()
    model.server_close()
    assert model.url in tokenyard.error(flags(llm_url=model.url))
