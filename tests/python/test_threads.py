import faulthandler
import os
import select
import signal
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import tokenyard

SMALL = {"model": "llama-3.1-8b", "gpu": "h100", "input_len": "100..900", "output_len": 20}
ENDLESS = 10**10  # Requests: only an interrupt ends these calls within the tests' patience.


def test_calls_on_several_threads_give_what_they_give_alone():
    def run(seed):
        return tokenyard.simulate(**SMALL, request_rate=50, num_prompts=3000, seed=seed)

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(run, range(8)))
    assert together == [run(seed) for seed in range(8)]
    assert together[0] != together[1]


@pytest.mark.parametrize("on_main_thread", [True, False])
def test_python_runs_during_a_call(tmp_path, on_main_thread):
    """The call reads a pipe that Python fills only once it is open, so a held GIL would hang."""
    pipe = tmp_path / "trace.csv"
    os.mkfifo(pipe)
    results = []
    jobs = [
        lambda: results.append(tokenyard.simulate(model="qwen3-8b", gpu="h100", trace=pipe)),
        lambda: pipe.write_text("input_tokens,output_tokens\n100,5\n"),
    ]
    thread = threading.Thread(target=jobs[on_main_thread])
    faulthandler.dump_traceback_later(120, exit=True, file=sys.__stderr__)  # Needs no GIL.
    try:
        thread.start()
        jobs[not on_main_thread]()
        thread.join()
    finally:
        faulthandler.cancel_dump_traceback_later()
    assert results[0].completed == 1


SCRIPT = """
import signal, tokenyard
signal.signal(signal.SIGINT, signal.default_int_handler)
try:
    tokenyard.{call}
except KeyboardInterrupt:
    print(tokenyard.inspect("qwen3-8b").num_layers)
"""


def interrupt(call, folder, started):
    command = [sys.executable, "-c", SCRIPT.format(call=call)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=folder, **pipes) as process:
        try:
            while process.poll() is None and not started(process):
                time.sleep(0.01)
            process.send_signal(signal.SIGINT)
            assert process.wait(timeout=50) == 0  # Before a download would give up.
        finally:
            process.kill()
        assert process.stdout.read() == b"36\n"  # The module still works.


@pytest.mark.parametrize(
    "call",
    [
        f"simulate(**{SMALL}, request_rate=5, num_prompts={ENDLESS}, csv='out')",
        f"simulate(**{SMALL}, request_rate=5, num_prompts={ENDLESS}, policy='all', html='out')",
        f"plan(**{SMALL}, request_rate=5, num_prompts={ENDLESS}, html='out')",
        "validate('../runs.csv', html='out')",
    ],
    ids=["simulate", "compare", "plan", "validate"],
)
def test_ctrl_c_ends_a_call_and_leaves_the_old_file(tmp_path, call):
    (tmp_path / "runs.csv").write_text(
        "model,gpu,input_len,output_len,concurrency,num_prompts,tpot_ms\n"
        f"qwen3-8b,h100,100,10,4,{ENDLESS},7\n"
    )
    folder = tmp_path / "work"
    folder.mkdir()
    (folder / "out").write_text("old")
    interrupt(call, folder, lambda _: any(folder.glob("*.tmp")))
    assert [(path.name, path.read_text()) for path in folder.iterdir()] == [("out", "old")]


def test_ctrl_c_ends_the_wait_for_a_silent_pipe(tmp_path):
    def has_read(process):
        process.stdin.write(b"input_tokens,output_tokens\n" + b"100,5\n" * 100_000)
        process.stdin.flush()  # Returns only when most of it has been read.
        return True

    interrupt("simulate(model='qwen3-8b', gpu='h100', trace='-')", tmp_path, has_read)


def test_ctrl_c_ends_the_wait_for_a_silent_server(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as server:
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.getsockname()[1]}")
        monkeypatch.setenv("HF_HOME", str(tmp_path))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        for name in ("HF_HUB_OFFLINE", "HF_TOKEN"):
            monkeypatch.delenv(name, raising=False)
        interrupt(
            "inspect('some/model')", tmp_path, lambda _: select.select([server], [], [], 0)[0]
        )


def test_signal_handlers_stay_as_they_were():
    caught = []
    before = signal.signal(signal.SIGTERM, lambda number, _: caught.append(number))
    try:
        tokenyard.simulate(**SMALL, num_prompts=10)
        signal.raise_signal(signal.SIGTERM)
    finally:
        signal.signal(signal.SIGTERM, before)
    assert caught == [signal.SIGTERM]
