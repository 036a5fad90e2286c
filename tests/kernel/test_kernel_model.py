"""The loop under a model that is scripted to fail, and under a real one."""

import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from kernel_lab import LOOP, TASK, cpu_kernel
from llama_cpp_server import LlamaServer, write_gguf


class Scripted(BaseHTTPRequestHandler):
    def log_message(self, *words):
        pass

    def do_GET(self, body=None):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(body or {"data": [{"id": "scripted"}]}).encode())

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        role = request["response_format"]["json_schema"]["name"]
        self.server.heard.append((role, request["messages"][-1]["content"]))
        self.do_GET({"choices": [{"message": {"content": json.dumps(self.server.script.pop(0))}}]})


def patch(old, new):
    return {"edits": [{"old": old, "new": new}]}


def optimisation(old, new):
    return {"optimisation": f"Use {new}", "source": ""} | patch(old, new)


def test_failures_are_diagnosed_patched_and_at_last_dropped(tokenyard, tmp_path):
    (tmp_path / "task.toml").write_text(TASK)
    slow = cpu_kernel(LOOP + "\nusleep(pause_us);", "#include <unistd.h>")
    with HTTPServer(("127.0.0.1", 0), Scripted) as server:
        server.heard = []
        server.script = [
            {"source": f"Here it is:\n```cpp\n{slow}```"},
            {"diagnosis": "pause_us is not declared."},
            patch("pause_us", "30000"),
            optimisation("* x[i]", "+ x[i]"),
            {"diagnosis": "It adds."},
            patch("not there", ""),
            {"diagnosis": "It still adds."},
            patch("+ x[i]", "* x[i]" + " " * 3000),
            optimisation("30000", "0"),
        ]
        threading.Thread(target=server.serve_forever, daemon=True).start()
        flags = f"--llm-url 127.0.0.1:{server.server_port} --rounds 2 --repairs 2 --profile-after 1"
        found, again = (
            tokenyard.json("kernel task.toml --out out --no-peers", flags) for _ in "12"
        )
        server.shutdown()

    roles, questions = zip(*server.heard, strict=True)
    repair = ("diagnoser", "repairer")
    assert roles == ("writer", *repair, "optimiser", *repair, *repair, "optimiser")
    assert "Line 5 is: usleep(pause_us);" in questions[1]
    assert "The diagnosis: pause_us is not declared." in questions[2]
    assert "is not in the source" in questions[6]
    assert ["Its profile" in questions[place] for place in (3, 8)] == [False, True]
    assert "Round 1: Use + x[i] It failed" in questions[8]
    assert [step["parent"] for step in found["steps"]] == [None, 1, 2, 2]
    assert "it is a rewrite" in found["steps"][2]["remarks"][-1]
    assert (found["step"], found["ending"]) == (4, "the rounds ran out")
    assert again["steps"] == found["steps"]


@pytest.mark.full
def test_a_real_model_works_on_a_planted_bug(optimised, tmp_path):
    """What SmolLM2-1.7B achieves is printed and not asserted: it is small."""
    (tmp_path / "task.toml").write_text(TASK)
    (tmp_path / "planted.cpp").write_text(cpu_kernel(LOOP.replace("% columns", "% colums")))
    write_gguf("HuggingFaceTB/SmolLM2-1.7B-Instruct", tmp_path / "smol.gguf")
    server = LlamaServer(tmp_path / "smol.gguf", "--threads", "2", "--ctx-size", "8192")
    try:
        server.await_health()
        flags = f"--start planted.cpp --llm-url {server.url} --llm-context 3072 --rounds 1"
        words = optimised.words(["kernel task.toml --out out --max-tokens 15000 --json", flags])
        result = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
    finally:
        server.kill()
    print((tmp_path / "out/report.md").read_text())
    found = json.loads(result.stdout)
    assert result.returncode == (found["verdict"] != "right")
    assert found["steps"][0]["result"] == "not built"
    assert found["steps"][0]["remarks"][0].startswith("diagnosis: ")
