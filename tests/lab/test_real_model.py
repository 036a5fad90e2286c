"""The agents with SmolLM2-1.7B under llama.cpp. What it achieves is not asserted: it is small."""

import json
import subprocess

import pytest
from llama_cpp_server import LlamaServer, write_gguf
from studies import flags, rows

pytestmark = pytest.mark.full


@pytest.fixture
def server(tmp_path):
    write_gguf("HuggingFaceTB/SmolLM2-1.7B-Instruct", tmp_path / "smol.gguf")
    started = LlamaServer(tmp_path / "smol.gguf", "--threads", "2", "--ctx-size", "8192")
    started.await_health()
    yield started
    started.kill()


def test_all_three_agents_work_and_their_journal_replays(optimised, server, tmp_path):
    intent = "Lower the mean latency, and keep the p99 time to first token under 90 seconds"
    words = flags(llm_url=server.url, llm_context=4096, intent=intent, max_steps=5, search="false")
    result = subprocess.run(
        optimised.words([words, "--json"]), cwd=tmp_path, capture_output=True, text=True
    )
    assert "note: the goal is to minimize mean_e2el_ms" in result.stderr
    report = json.loads(result.stdout)
    assert result.returncode == (not report["meets_requirements"])  # It may invent some.
    answered = rows(tmp_path / "study", "SELECT DISTINCT role FROM calls WHERE error = ''")
    assert {role for (role,) in answered} >= {"intent", "researcher", "supervisor"}

    server.kill()
    again = optimised.json("design --replay study --out again", status=result.returncode)
    assert (again["candidates"], again["tests"]) == (report["candidates"], report["tests"])
