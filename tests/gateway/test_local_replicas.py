"""An autoscaler that acts on processes of this machine."""

import os
import re
import shlex
import signal
from pathlib import Path

import pytest
from gateway_client import at_once, chat, eventually
from scaling import BRISK, REACTIVE, Background, decisions, let_decide, scale

MODEL = "llama-3.1-8b"
SHORT = chat(model=MODEL, max_tokens=2)
LONG = chat(model=MODEL, max_tokens=20_000, ignore_eos=True)


@pytest.fixture
def fleet(serve, tokenyard):
    emulate = f"{shlex.quote(str(tokenyard.path))} emulate --model {MODEL} --gpu h100"

    def start(*flags, command=f"{emulate} --port {{port}}", scaler=REACTIVE):
        return serve([], scaler, "--scale-mode act", ["--replica-command", command], *flags)

    return start


def started(gateway):
    return [int(found) for found in re.findall(r"as process (\d+)", gateway.service.log)]


def is_running(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rsplit(")", 1)[1].split()[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def running(gateway):
    return [process for process in started(gateway) if is_running(process)]


def states(gateway):
    return sorted(backend["state"] for backend in gateway.status()["backends"])


def with_bounds(gateway, tmp_path, least):
    (tmp_path / "bounds.toml").write_text(f"min-replicas = {least}\n")
    if gateway:
        gateway.admin("reload")
    return "--config bounds.toml --max-replicas 3 --slow-start 0"


def test_the_fleet_follows_the_load_in_steps_and_no_request_fails(fleet):
    scaler = f"--autoscaler reactive --replica-capacity input=5:output=1e6 {BRISK}"
    gateway = fleet("--replica-gpus 0,1 2,3 4,5 --max-step 1 --slow-start 0", scaler=scaler)
    eventually(lambda: states(gateway) == ["ready"])
    with Background(lambda: gateway.post(SHORT).status) as load:
        eventually(lambda: states(gateway) == ["ready"] * 3)
        settings = [Path(f"/proc/{one}/environ").read_text() for one in running(gateway)]
    assert set(load.results) == {200}
    assert {re.search("CUDA_VISIBLE_DEVICES=([^\0]*)", text)[1] for text in settings} == {
        "0,1",
        "2,3",
        "4,5",
    }
    assert not any("TOKENYARD_ADMIN_TOKEN" in text for text in settings)
    eventually(lambda: len(running(gateway)) == 1)
    assert all(abs(before - after) <= 1 for before, after, _ in decisions(gateway))
    gateway.service.stop()
    assert running(gateway) == []


def test_a_drain_waits_for_requests_and_is_cancelled_by_growth_or_a_freeze(fleet, tmp_path):
    gateway = fleet(with_bounds(None, tmp_path, 2), "--replica-drain-timeout 600")
    eventually(lambda: states(gateway) == ["ready"] * 2)
    streams = [gateway.begin(LONG), gateway.begin(LONG)]
    assert len({stream.head().headers["x-tokenyard-backend"] for stream in streams}) == 2
    for cancel in (lambda: with_bounds(gateway, tmp_path, 2), lambda: gateway.admin("freeze")):
        with_bounds(gateway, tmp_path, 1)
        eventually(lambda: states(gateway) == ["draining", "ready"])
        let_decide(gateway, 2)
        cancel()
        eventually(lambda: states(gateway) == ["ready"] * 2)
    let_decide(gateway, 5)
    assert len(running(gateway)) == len(started(gateway)) == 2

    gateway.admin("freeze", method="DELETE")
    eventually(lambda: "draining" in states(gateway))
    for stream in streams:
        stream.close()
    eventually(lambda: len(running(gateway)) == 1)
    assert gateway.outcomes("backend_lost") == 0


def test_a_drain_has_a_time_limit(fleet, tmp_path):
    gateway = fleet(with_bounds(None, tmp_path, 2), "--replica-drain-timeout 0.3")
    eventually(lambda: states(gateway) == ["ready"] * 2)
    streams = [gateway.begin(LONG), gateway.begin(LONG)]
    assert {stream.head().status for stream in streams} == {200}
    with_bounds(gateway, tmp_path, 1)
    eventually(lambda: len(running(gateway)) == 1)
    eventually(lambda: "run out of time" in gateway.service.log)


def test_requests_wake_a_fleet_at_zero_and_wait_for_it(fleet):
    gateway = fleet("--min-replicas 0 --max-replicas 2 --idle-time 0.5")
    for round_ in (1, 2):
        eventually(lambda: scale(gateway)["replicas"] == 0 and not running(gateway))
        assert gateway.get("/health").status == 200
        assert {answer.status for answer in at_once(3, lambda: gateway.post(SHORT))} == {200}
        assert len(started(gateway)) >= round_


def test_a_wake_does_not_wait_for_the_interval_and_a_wait_has_its_bounds(fleet):
    scaler = "--autoscaler hpa --hpa-target 4 --scale-interval 3600"
    flags = "--min-replicas 0 --max-replicas 1 --max-hold 1 --max-held 2"
    gateway = fleet(flags, command="sleep 600.{port}", scaler=scaler)
    eventually(lambda: scale(gateway).get("replicas") == 0)
    let_go = gateway.begin(SHORT)
    eventually(lambda: running(gateway))
    let_go.close()
    eventually(lambda: gateway.status()["held"] == 0)
    codes = sorted(one.finish().code for one in [gateway.begin(SHORT) for _ in range(3)])
    assert codes == ["held_too_long", "held_too_long", "queue_full"]
    assert decisions(gateway) == [(0, 1, "wake")]


def test_a_frozen_fleet_at_zero_refuses_at_once(fleet):
    gateway = fleet("--min-replicas 0 --max-replicas 1 --freeze")
    let_decide(gateway, 1)
    assert gateway.post(SHORT).code == "no_backend"
    let_decide(gateway, 2)
    assert started(gateway) == []


def test_a_crashed_replica_is_replaced_ever_more_slowly_and_its_workers_go_too(fleet, tmp_path):
    command = "sh -c 'sleep 600 & echo $! >>workers; exit 3' {port}"
    gateway = fleet("--max-replicas 1", command=command)
    eventually(lambda: "status 3; another starts in 2 s" in gateway.service.log)
    assert "another starts in 1 s" in gateway.service.log
    worker = int((tmp_path / "workers").read_text().split()[0])
    eventually(lambda: not is_running(worker))
    assert gateway.metric("driver_failures_total") >= 1


def test_replicas_die_with_the_gateway_and_as_many_come_back(fleet, tmp_path):
    flags = (with_bounds(None, tmp_path, 1), "--state-dir state")
    gateway = fleet(*flags)
    with_bounds(gateway, tmp_path, 2)
    eventually(lambda: states(gateway) == ["ready"] * 2)
    os.kill(running(gateway)[0], signal.SIGKILL)
    eventually(lambda: len(started(gateway)) == 3 and states(gateway) == ["ready"] * 2)
    gateway.service.stop(signal.SIGKILL, status=None)
    eventually(lambda: running(gateway) == [])

    with_bounds(None, tmp_path, 1)
    again = fleet(*flags)
    assert let_decide(again, 1)[0][:2] == (2, 2)
