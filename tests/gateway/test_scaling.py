"""An autoscaler that only recommends."""

import json
import signal
import subprocess
import time

import pytest
from gateway_client import eventually
from scaling import (
    BRISK,
    CAPACITY,
    OUTSIDE_ANY_CLUSTER,
    REACTIVE,
    Background,
    decisions,
    gauges,
    let_decide,
    policy_file,
    scale,
)

HYBRID = f"--autoscaler hybrid {CAPACITY} {BRISK}"
CLOCK = """
#include <fcntl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>
int clock_gettime(clockid_t clock, struct timespec* time) {
  long seconds = 0;
  int result = syscall(SYS_clock_gettime, clock, time);
  int file = clock == CLOCK_REALTIME ? syscall(SYS_openat, AT_FDCWD, "jump", O_RDONLY) : -1;
  if (file >= 0) syscall(SYS_read, file, &seconds, sizeof seconds), syscall(SYS_close, file);
  time->tv_sec += seconds;
  return result;
}
"""


@pytest.fixture
def idle(engine):
    engines = [engine() for _ in range(3)]
    for one in engines:
        one.metrics = gauges()
    return engines


def test_it_recommends_from_engine_metrics_alone_and_changes_nothing(tokenyard, serve):
    emulator = tokenyard.start("emulate --port 0 --model llama-3.1-8b --gpu h100")
    url = emulator.ready["urls"][0]
    flags = f"--autoscaler reactive --replica-capacity input=1000:output=1000 {BRISK}"
    gateway = serve([url], flags)
    eventually(lambda: decisions(gateway))
    load = "--num-prompts 60 --request-rate 40 --input-len 100 --output-len 4"
    tokenyard.run(f"replay --base-url {url} {load}")

    assert max(after for _, after, _ in decisions(gateway)) > 1
    assert {before for before, _, _ in decisions(gateway)} == {1}
    assert "scale (recommending)" in gateway.service.log
    assert "input/s=" in gateway.service.log
    assert gateway.metric("requests_total") == 0
    eventually(lambda: scale(gateway)["desired_replicas"] == 1)
    assert gateway.metric("scale_desired_replicas") == 1


def test_an_emulated_fleet_has_its_capacity_measured(optimised):
    flags = "--emulate --autoscaler reactive --input-len 500 --output-len 50 --ttft 500 --tpot 30"
    service = optimised.start("serve --port 0", flags)
    assert "--replica-capacity is input=" in service.log
    eventually(lambda: "only recommends" in service.log)


@pytest.mark.parametrize("metrics", [None, gauges(running=8, waiting=20)], ids=["dead", "hung"])
def test_zero_traffic_scales_down_although_one_back_end_is_not_ready(idle, serve, metrics):
    idle[0].health, idle[0].metrics = 503, metrics
    gateway = serve(idle, HYBRID)
    decision = eventually(lambda: (last := scale(gateway)["decision"]) and last["to"] == 1 and last)
    assert (decision["from"], decision["ready"], decision["load"]) == (3, 2, 0)
    assert "nan" not in gateway.get("/metrics").body.decode().lower().split()


@pytest.mark.parametrize("failing", [1, 3])
def test_a_failed_metrics_read_is_not_zero_demand(idle, serve, failing):
    for one in idle[:failing]:
        one.metrics = None
    gateway = serve(idle, REACTIVE)
    assert {after for _, after, _ in let_decide(gateway)} == {3}
    assert gateway.metric("scale_demand_known") == 0
    for one in idle[:failing]:
        one.metrics = gauges(requests=10**6)
    eventually(lambda: scale(gateway)["desired_replicas"] == 1)
    assert max(after for _, after, _ in decisions(gateway)) == 3, "old counts are no spike"


def test_engines_with_no_metrics_are_scaled_by_the_gateway_s_traffic(engine, serve):
    flags = f"--autoscaler reactive --replica-capacity input=10:output=1e6 {BRISK} --max-replicas 5"
    gateway = serve([engine(), engine()], flags, "--demand-from gateway")
    eventually(lambda: scale(gateway)["desired_replicas"] == 1)
    with Background(gateway.post):
        eventually(lambda: scale(gateway)["desired_replicas"] > 2)


def test_hpa_goes_by_the_requests_on_the_engines(idle, serve):
    for one in idle:
        one.metrics = gauges(running=15, waiting=5)
    gateway = serve(idle, "--autoscaler hpa --hpa-target 10", BRISK)
    eventually(lambda: (3, 6, "in_flight") in decisions(gateway))


def test_a_freeze_holds_the_published_count_and_outlasts_a_restart(idle, serve):
    gateway = serve(idle, REACTIVE)
    assert gateway.admin("freeze")["scaling"]["role"] == "frozen"
    gateway.service.stop(signal.SIGKILL, status=None)
    gateway = serve(idle, REACTIVE)
    eventually(lambda: (3, 1) in [decision[:2] for decision in decisions(gateway)])
    assert scale(gateway)["desired_replicas"] == 3
    assert gateway.admin("freeze", method="DELETE")["scaling"]["role"] == "recommending"
    eventually(lambda: scale(gateway)["desired_replicas"] == 1)


def test_a_reload_changes_bounds_and_the_freeze_but_not_the_source(idle, serve, tmp_path):
    config = tmp_path / "gateway.toml"
    config.write_text('autoscaler = "hybrid"\n')
    gateway = serve(idle, CAPACITY, BRISK, "--config gateway.toml")
    config.write_text('autoscaler = "hybrid"\nmin-replicas = 5\n')
    gateway.admin("reload")
    eventually(lambda: scale(gateway)["desired_replicas"] == 5)
    config.write_text('autoscaler = "hybrid"\nfreeze = true\n')
    assert gateway.admin("reload")["scaling"]["desired_replicas"] == 3
    assert "--freeze" in gateway.admin("freeze", method="DELETE", status=400)["error"]["message"]
    config.write_text('autoscaler = "hybrid"\nscale-mode = "act"\n')
    gateway.admin("reload", status=400)


def test_the_forecast_outlasts_a_restart_and_a_bad_one_is_set_aside(idle, serve, tmp_path):
    flags = (HYBRID, "--state-dir state")
    saved = tmp_path / "state/forecast.json"
    gateway = serve(idle, *flags)
    let_decide(gateway, 2)
    gateway.service.stop()
    assert json.loads(saved.read_text())
    gateway = serve(idle, *flags)
    assert let_decide(gateway, 1)[0][1] == 3, "it does not shrink on its first look"
    assert "forecast is restored" in gateway.service.log
    gateway.service.stop()

    saved.write_text("{")
    gateway = serve(idle, *flags)
    eventually(lambda: "starts afresh" in gateway.service.log)
    assert saved.with_suffix(".json.unread").read_text() == "{"


def test_a_jump_of_the_clock_moves_neither_rates_nor_cool_downs(idle, serve, tmp_path):
    (tmp_path / "clock.c").write_text(CLOCK)
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-o", "clock.so", "clock.c"], cwd=tmp_path, check=True
    )
    env = {"LD_PRELOAD": str(tmp_path / "clock.so"), "ASAN_OPTIONS": "verify_asan_link_order=0"}
    flags = f"--autoscaler hybrid {CAPACITY} --scale-interval 0.2 --scale-down-cooldown 3600"
    gateway = serve(idle, flags, env=env)
    start = time.monotonic()

    def count():
        idle[0].metrics = gauges(requests=int(10 * (time.monotonic() - start)))

    years = set()
    with Background(count):
        for seconds in (0, 400 * 86400, -400 * 86400):
            (tmp_path / "jump").write_bytes(seconds.to_bytes(8, "little", signed=True))
            let_decide(gateway, 3)
            years.add(scale(gateway)["decision"]["time"][:4])
    assert len(years) == 3
    assert {after for _, after, _ in decisions(gateway)} == {3}


def test_a_policy_may_decide_and_one_that_faults_is_taken_out(idle, serve, tmp_path):
    gateway = serve(idle, REACTIVE, "--policy", policy_file(tmp_path, "decision->replicas = 7;"))
    eventually(lambda: scale(gateway)["desired_replicas"] == 7)
    assert scale(gateway)["decision"]["reason"] == "policy"
    gateway.admin("policy", {"policy": policy_file(tmp_path, "__builtin_trap();", "trap")})
    eventually(lambda: gateway.metric("policy_faults_total", kind="trap") == 1)
    assert {after for _, after, _ in let_decide(gateway, 2)} == {7}


def test_a_policy_is_told_the_speeds_of_back_ends(idle, serve, tmp_path):
    body = """const ty_replica* r = ty_replica_at(view, 0);
        decision->replicas = (uint32_t)(r->prefill_tokens_per_s + r->decode_step_ns / 1000000);"""
    backend = f"{idle[0].url},prefill-rate=30,decode-step=12"
    gateway = serve([backend], REACTIVE, "--policy", policy_file(tmp_path, body))
    eventually(lambda: scale(gateway)["desired_replicas"] == 42)


def test_the_hybrid_routes_by_the_game(idle, serve):
    assert serve(idle, HYBRID).service.ready["policy"] == "nash"


ACT = f"{REACTIVE} --scale-mode act"
KUBE = "--kube-server https://127.0.0.1:1 --kube-service"


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (f"--backend 127.0.0.1:1 --autoscaler oracle {CAPACITY}", "only a simulation"),
        ("--backend 127.0.0.1:1 --autoscaler hybrid", "--replica-capacity"),
        ("--backend 127.0.0.1:1 --autoscaler hpa", "--hpa-target"),
        ("--backend 127.0.0.1:1 --max-replicas 3", "without --autoscaler"),
        (f"--backend 127.0.0.1:1 {REACTIVE} --scrape-interval 1", "half of --scale-interval"),
        (f"--backend 127.0.0.1:1 {ACT}", "nothing to act on"),
        (f"{ACT} --replica-command true", "{port}"),
        (f"{ACT} --replica-command no-such-program{{port}}", "no program"),
        ("--kube-service a", "not a pod"),
        (f"{KUBE} a/b", "not a name"),
        (f"{KUBE} a --backend 127.0.0.1:1", "several places"),
        (f"{KUBE} a --kube-token-file none", "none"),
        (f"{KUBE} a {ACT}", "--kube-workload"),
        (f"{KUBE} a {ACT} --kube-workload deploy/a", "--max-replicas"),
    ],
)
def test_bad_flags_are_named(tokenyard, monkeypatch, flags, words):
    for name, value in OUTSIDE_ANY_CLUSTER.items():
        monkeypatch.setenv(name, value)
    assert words in tokenyard.error("serve --port 0", flags)
