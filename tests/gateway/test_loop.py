"""From a recording to a promoted policy and back, on emulated replicas; and a gateway's files."""

import json
import os
import resource

import pytest
from gateway_client import ADMIN_TOKEN, at_once, eventually

FLEET = "--model qwen3-8b --gpu slow.toml --max-num-seqs 2"
TRAFFIC = "--input-len 100..900 --output-len 2..9 --request-rate 40"


@pytest.fixture
def admin(optimised, monkeypatch):
    def run(gateway, *words, **options):
        monkeypatch.setenv("TOKENYARD_GATEWAY", gateway.url)
        monkeypatch.setenv("TOKENYARD_ADMIN_TOKEN", ADMIN_TOKEN)
        return optimised.run("admin", *words, **options)

    return run


def test_the_loop_needs_no_flag_twice(optimised, serve, admin, tmp_path):
    (tmp_path / "slow.toml").write_text('base = "h100"\nmemory_gb_per_s = 1800')
    engines = optimised.start("emulate --port 0 --replicas 2 --served-model-name ours", FLEET)
    gateway = serve(engines.ready["urls"], "--policy round-robin --record live.jsonl")
    traffic = f"replay --base-url {gateway.url} {TRAFFIC} --num-prompts"

    def recorded(count):
        eventually(lambda: (tmp_path / "live.jsonl").read_text().count("\n") == count)

    optimised.run(traffic, "200")
    recorded(200)
    (tmp_path / "kept").mkdir()
    optimised.run("calibrate live.jsonl --out kept/mine.json", FLEET)
    assert json.loads((tmp_path / "kept/mine.json").read_text())["fleet"]["gpu"] == "../slow.toml"
    designed = optimised.run(
        "design --profile kept/mine.json --trace live.jsonl --max-experiments 12 --out study"
    )
    assert "--max-num-seqs 2" in designed.stderr
    assert "tokenyard admin canary study" in designed.stdout

    status = json.loads(admin(gateway, "canary study --share 0.5 --json").stdout)
    assert [each["max_running"] for each in status["backends"]] == [2, 2]
    optimised.run(traffic, "40 --seed 1")
    seats = json.loads(admin(gateway, "--json").stdout)["since_canary"].values()
    assert sum(each["completed"] for each in seats) == 40
    assert all(each["mean_e2el_ms"] > each["mean_ttft_ms"] > 0 for each in seats)
    assert "Since it began" in admin(gateway, "status").stdout

    # Whatever the study found, a module is what the recording must find again.
    admin(gateway, "canary study/policy.wasm")
    admin(gateway, "promote")
    (tmp_path / "study/policy.wasm").unlink()
    optimised.run(traffic, "60 --seed 2")
    recorded(300)
    checked = optimised.run("validate live.jsonl --profile kept/mine.json --json")
    before, after = json.loads(checked.stdout)["runs"]
    assert (before["source"], "@" in after["source"]) == ("live.jsonl under round-robin", True)
    assert after["predicted_e2el_ms"] > 0
    assert "left out 40 requests" in checked.stderr
    assert "give its file" not in checked.stderr


def test_the_command_changes_back_ends_and_policies(engine, serve, admin):
    first, second = engine(), engine()
    gateway = serve([first])
    assert second.url in admin(gateway, "add", second.url).stdout
    assert "drain" in admin(gateway, "drain", first.url).stdout
    assert "routes by headroom:reserve=1.5" in admin(gateway, "policy headroom:reserve=1.5").stdout
    assert "random is asked in the shadow" in admin(gateway, "shadow random").stdout
    assert "shadow" not in admin(gateway, "end-shadow").stdout
    assert "routes by adaptive" in admin(gateway, "rollback").stdout
    for words, complaint in (
        ("promote", "there is no canary"),
        ("promot", "did you mean 'promote'"),
        ("drain", "admin drain URL"),
        ("canary .", "cannot read"),
    ):
        assert complaint in admin(gateway, words, status=1).stderr


def test_a_full_disk_costs_lines_and_changes_but_no_request(engine, serve, tmp_path):
    gateway = serve([engine()], "--record live.jsonl --access-log access.jsonl")
    gateway.admin("policy", {"policy": "random"})
    pid, (_, most) = gateway.service.process.pid, resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (100, most))
    assert {answer.status for answer in at_once(8, gateway.post)} == {200}
    eventually(lambda: gateway.metric("lost_lines_total") >= 16)
    assert "cannot write" in str(gateway.admin("policy", {"policy": "nash"}, status=400))
    assert gateway.status()["policy"]["name"] == "random"

    resource.prlimit(pid, resource.RLIMIT_FSIZE, (most, most))
    gateway.post()
    gateway.service.stop()
    for name in "live.jsonl", "access.jsonl":
        assert [
            json.loads(line)["outcome"] for line in (tmp_path / name).read_text().splitlines()
        ] == ["completed"]


def test_a_torn_line_is_not_joined_to_the_next_and_a_rotated_log_is_let_go(engine, serve, tmp_path):
    log = tmp_path / "access.jsonl"
    log.write_text('{"time":')
    gateway = serve([engine()], "--access-log access.jsonl")
    gateway.post()
    eventually(lambda: log.read_text().count("\n") == 2)
    assert json.loads(log.read_text().splitlines()[1])["status"] == 200

    log.rename(tmp_path / "rotated")
    gateway.admin("reload")
    folder = f"/proc/{gateway.service.process.pid}/fd"
    eventually(
        lambda: (
            not any(
                os.path.realpath(f"{folder}/{each}").endswith("rotated")
                for each in os.listdir(folder)
            )
        )
    )
