"""Each kind of write, when the disk fills and when the process is killed in the middle of it.

A limit on the size of files does both: the write past it fails, or else raises a fatal SIGXFSZ.
"""

import json
import resource
import signal
import sqlite3
import subprocess

import pytest

FLEET = "--model llama-3.1-8b --gpu h100 --input-len 300 --output-len 20 --request-rate 5"
TRAINING = "llama-3.1-8b --gpu h100 --seq-len 64"

# The first run writes the files, and the second has these further flags, to write others.
WRITES = {
    "csv": (f"simulate {FLEET} --num-prompts 50 --csv out", "--seed 1"),
    "timeline": (f"simulate {FLEET} --num-prompts 50 --timeline out", "--seed 1"),
    "page": (f"simulate {FLEET} --num-prompts 50 --html out", "--seed 1"),
    "launch files": (f"plan {FLEET} --ttft 900 --tp 1 --pp 1 --save-dir out", "--engine sglang"),
    "profile": ("calibrate runs.csv --out out", "--engine sglang"),
    "forecast": ("forecast load.csv --save out --html page", "--seed 1"),
    "text workload": (f"export {TRAINING} --format astra-text --out out", "--batch-size 2"),
    "traces": (f"export {TRAINING} --format chakra --dp 2 --out out/", "--batch-size 2"),
    "module": ("policy build random --out out.wasm", ""),
    "GPU file": ("bench device --device cpu --no-pytorch --seconds 0 --out out", "--name other"),
    "report": ("bench report --gpu t4 --html out", "--network conv6"),
}


def run_limited(program, words, limit, is_fatal):
    def restrict():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if is_fatal else signal.SIG_IGN)

    environment = {
        "PATH": "/usr/bin:/bin",
        "TMPDIR": str(program.folder.parent),
        "XDG_CACHE_HOME": str(program.folder.parent),
    }
    result = subprocess.run(
        program.words(words),
        cwd=program.folder,
        preexec_fn=restrict,
        capture_output=True,
        text=True,
        env=environment,
    )
    if is_fatal:
        assert result.returncode == -signal.SIGXFSZ, result.stderr
    else:
        assert (result.returncode, "hint: " in result.stderr) == (1, True), result.stderr
    return result.stderr


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("kind", WRITES)
def test_what_was_there_stays_and_the_next_run_succeeds(
    optimised, root, tmp_path, kind, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path.parent))
    (tmp_path / "load.csv").write_text((root / "examples/load.csv").read_text())
    (tmp_path / "runs.csv").write_text(
        "model,gpu,input_len,output_len,concurrency,ttft_ms,tpot_ms\nqwen3-8b,h100,500,30,4,40,8\n"
    )
    optimised.run(WRITES[kind][0])
    before = contents(tmp_path)
    assert "cannot write" in run_limited(optimised, WRITES[kind], 100, is_fatal=False)
    assert contents(tmp_path) == before
    run_limited(optimised, WRITES[kind], 100, is_fatal=True)
    assert {
        path: text for path, text in contents(tmp_path).items() if path.suffix != ".tmp"
    } == before
    optimised.run(*WRITES[kind])


@pytest.mark.parametrize("is_fatal", [False, True])
def test_a_study_whose_journal_runs_out_of_room_resumes_to_the_same_end(
    optimised, tmp_path, is_fatal
):
    words = f"design {FLEET} --replicas 2 --num-prompts 200 --max-experiments 12 --out"
    whole = optimised.json(words, "whole")
    run_limited(optimised, [words, "cut"], 96 << 10, is_fatal)
    resumed = optimised.json(words, "cut")
    assert (resumed["candidates"], resumed["tests"]) == (whole["candidates"], whole["tests"])
    journal = sqlite3.connect(tmp_path / "cut/journal.db")
    assert journal.execute("pragma integrity_check").fetchall() == [("ok",)]
    journal.close()


def test_an_output_never_replaces_an_input_or_another_output(tokenyard, tmp_path):
    (tmp_path / "t.csv").write_text("input_tokens,output_tokens\n5,5\n")
    words = "simulate --model llama-3.1-8b --gpu h100 --trace t.csv"
    assert "--csv would replace './t.csv'" in tokenyard.error(
        words.replace("t.csv", "./t.csv"), "--csv t.csv"
    )
    assert "would replace" in tokenyard.error(words, "--csv x --timeline x")
    tokenyard.run(words, "--csv /dev/null --timeline /dev/null")


def test_a_link_to_nothing_is_followed_and_a_redirected_output_is_added_to(tokenyard, tmp_path):
    (tmp_path / "link").symlink_to("target")
    (tmp_path / "log").write_text("earlier\n")
    words = tokenyard.words([f"simulate {FLEET} --num-prompts 2 --timeline link --csv /dev/stdout"])
    with (tmp_path / "log").open("a") as log:
        subprocess.run(words, cwd=tmp_path, stdout=log, check=True)
    assert json.loads((tmp_path / "target").read_text())
    assert (tmp_path / "log").read_text().startswith("earlier\n")
    assert "TTFT" in (tmp_path / "log").read_text()
