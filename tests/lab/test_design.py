import json
import signal
import sqlite3
import subprocess
import time
from contextlib import suppress

import pytest
from studies import FLEET, TRAFFIC, flags, rows

QUICK = {"max_experiments": 30, "exclude": "built-ins"}


def simulate(program, policy):
    given = (f"--{name}={value}" for name, value in (FLEET | TRAFFIC).items() if name != "seeds")
    return program.json(["simulate", *given, "--policy", policy])


def test_the_files_hold_the_winner_and_say_why(optimised, tmp_path):
    text = optimised.run(flags(**QUICK, require="p99_e2el_ms<=1e6")).stdout
    report = json.loads((tmp_path / "study/report.json").read_text())
    assert text.startswith("A policy beats random: mean_e2el_ms goes from")
    assert "Why it wins" in text
    assert list(report["tests"]) == [
        "test",
        "stale_metrics",
        "three_routers",
        "lighter_load",
        "heavier_load",
    ]
    assert report["costs"]["experiments"] <= 30
    assert "| Candidate | From | By |" in (tmp_path / "study/report.md").read_text()

    source = (tmp_path / "study/policy.c").read_text()
    assert source.count("#include") == 1
    winner = report["candidates"][report["challenger"] - 1]
    declared = optimised.json("policy check study/policy.wasm")["constants"]
    assert winner["constants"].items() <= declared.items()
    built = optimised.json("policy build study/policy.c --out again.wasm")
    assert built["digest"] == optimised.json("policy check study/policy.wasm")["digest"]
    latency = simulate(optimised, "study/policy.wasm")["mean_e2el_ms"]
    assert latency < simulate(optimised, "random")["mean_e2el_ms"]


def test_serve_runs_it_unchanged(optimised):
    words = optimised.json(flags(**QUICK, starvation_timeout=400))["serve_command"][1:]
    fleet = "--model llama-3.1-8b --gpu h100 --replicas 2"
    urls = optimised.start("emulate --port 0", fleet).ready["urls"]
    options = words.pop(2).removeprefix("URL")
    words[2:2] = [url + options for url in urls]
    gateway = optimised.start(words, "--port 0")
    load = "--num-prompts 40 --input-len 100..2000 --output-len 5 --request-rate 100"
    assert optimised.json("replay --base-url", gateway.ready["url"], load)["completed"] == 40
    assert "routing by designed@" in gateway.log
    assert "taken out" not in gateway.log


def test_it_says_so_when_nothing_is_better(optimised, tmp_path):
    idle = flags(**QUICK, request_rate=0.001, policy="least-loaded")
    assert optimised.run(idle).stdout.startswith("Nothing beats least-loaded")
    assert optimised.json("policy check study/policy.c")["name"] == "least-loaded"


def test_a_gain_too_small_to_matter_leaves_a_baseline_that_a_gateway_keeps(optimised):
    light = {"gpu": "h100", "num_gpu_blocks_override": None, "request_rate": 3, "policy": None}
    text = optimised.run(flags(max_experiments=60, **light)).stdout
    assert text.startswith("Nothing beats adaptive")
    assert optimised.json("policy check study/policy.wasm")["constants"]["patience"] == 14.7


def test_a_quiet_last_quarter_hides_neither_misses_nor_refusals(optimised, tmp_path):
    times = [i / 50 for i in range(600)] + [12 + 5 * i for i in range(200)]
    lines = [f"{time},{2000 if i % 10 else 20_000},100" for i, time in enumerate(times)]
    (tmp_path / "peak.csv").write_text("\n".join(["timestamp,input_tokens,output_tokens", *lines]))
    study = dict.fromkeys(TRAFFIC) | {"trace": "peak.csv", "max_experiments": 0}
    optimised.run(flags(**study, require="p99_ttft_ms<=5000"), status=1)
    report = json.loads((tmp_path / "study/report.json").read_text())
    assert report["tests"]["test"]["baseline"]["required"]["p99_ttft_ms"] < 5000
    assert not report["meets_requirements"]
    assert "On the training traffic it misses p99_ttft_ms<=5000" in report["warnings"][0]
    assert "120 of the test seeds' 1,200 requests fail" in report["warnings"][2]


def test_a_replay_may_have_another_goal(optimised):
    optimised.run(flags(max_experiments=0, minimize="p99_ttft_ms", out="a10"))
    again = optimised.json("design --replay a10 --maximize output_throughput --out again")
    assert again["objective"] == "output_throughput"


def test_requirements_out_of_reach_are_an_error_with_a_report(optimised, tmp_path):
    result = optimised.run(flags(**QUICK, require="p99_ttft_ms<=1"), status=1)
    assert "misses: " in result.stdout
    assert "meets the requirements" in result.stderr
    assert (tmp_path / "study/policy.wasm").exists()


def test_scaling_is_designed_too(optimised, tmp_path):
    (tmp_path / "load.csv").write_text(
        "t_s,rate_rps\n" + "".join(f"{200 * i},{2 + 4 * (i % 2)}\n" for i in range(9))
    )
    scaled = {"request_rate": None, "num_prompts": None, "policy": None, "replicas": None}
    goal = {"minimize": "gpu_hours", "require": "slo_attainment>=90%", "ttft": 10_000}
    load = {"load": "load.csv", "autoscaler": "hpa", "hpa_target": 3, "startup_time": 20}
    report = optimised.json(flags(**QUICK, **scaled, **goal, **load))
    assert report["tests"]["test"]["change"] < -0.2
    assert "scale_target" in report["candidates"][report["challenger"] - 1]["constants"]
    assert "--autoscaler" in report["serve_command"]


def test_a_killed_run_resumes_and_a_journal_replays(optimised, tmp_path):
    def outcome(folder):
        report = json.loads((tmp_path / folder / "report.json").read_text())
        return report["tests"], report["candidates"], (tmp_path / folder / "policy.c").read_text()

    study = {"max_experiments": 80, "exclude": "built-ins", "num_prompts": 2000}
    optimised.run(flags(**study, out="whole"))
    with subprocess.Popen(optimised.words([flags(**study)]), cwd=tmp_path) as process:
        done = []
        while len(done) < 10:
            assert process.poll() is None
            time.sleep(0.01)
            with suppress(sqlite3.OperationalError):  # It has no tables yet.
                done = rows(tmp_path / "study", "SELECT * FROM experiments")
        process.send_signal(signal.SIGSTOP)
        assert "another process" in optimised.error(flags(**study))
        process.kill()
    assert not (tmp_path / "study/policy.c").exists()
    optimised.run(flags(**study, threads=1))
    assert rows(tmp_path / "study", "SELECT * FROM experiments")[: len(done)] == done
    assert outcome("study") == outcome("whole")

    replay = optimised.run("design --replay whole/journal.db --out again")
    count = len(outcome("whole")[1])
    assert f"{count} of {count} candidates gave the results in the journal" in replay.stderr
    assert outcome("again") == outcome("whole")


def test_nothing_of_the_user_s_is_replaced(tokenyard, tmp_path):
    tiny = {"num_prompts": 200, "seeds": 1, "max_experiments": 0}
    tokenyard.run(flags(**tiny))
    assert "--replicas 4" in tokenyard.error(flags(**tiny, replicas=3))
    (tmp_path / "study/policy.c").write_text("my edits")
    assert "would be replaced" in tokenyard.error(flags(**tiny))
    (tmp_path / "study/journal.db").unlink()
    assert "would be replaced" in tokenyard.error(flags(**tiny))
    assert (tmp_path / "study/policy.c").read_text() == "my edits"


def test_a_policy_of_the_user_s_is_a_baseline(optimised, tmp_path):
    optimised.run("policy new mine.c")
    (tmp_path / "own.h").write_text((tmp_path / "mine.c").read_text().split("TY_POLICY")[0])
    (tmp_path / "mine.c").write_text(
        '#include "own.h"\nTY_POLICY' + (tmp_path / "mine.c").read_text().split("TY_POLICY", 1)[1]
    )
    optimised.run("policy build mine.c")
    tiny = flags(max_experiments=0, request_rate=0.001, policy="mine.c:max_in_flight=2", out="kept")
    assert not optimised.json(tiny)["wins"]
    for policy in ("mine.c", "mine.wasm"):
        given = flags(**QUICK, policy=f"{policy}:max_in_flight=2", out=f"of-{policy}")
        assert optimised.json(given)["wins"]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"out": None}, "--out DIR"),
        ({"minimize": "mean_latency"}, "unknown metric 'mean_latency'"),
        ({"minimize": "slo_attainment"}, "use --maximize"),
        ({"minimize": "chat.mean_ttft_ms"}, "unknown class 'chat'"),
        ({"require": "p99_ttft_ms"}, "is not a metric with a bound"),
        ({"require": "p99_ttft_ms>=5"}, "asks for a worse result"),
        ({"require": "slo_attainment>=99"}, "0.99, or 99%"),
        ({"num_prompts": 20}, "a study takes from 200"),
        ({"policy": "all"}, "one baseline"),
        ({"exclude": "headrom"}, "headroom"),
        ({"intent": "be quick"}, "--intent needs a model"),
        ({"intent": "be quick", "minimize": "cost"}, "both give the goal"),
        ({"max_model_len": 1}, "completes no request"),
        ({"fail": "at=9000"}, "after the end of a run"),
        ({"replay": "absent.db"}, "absent.db"),
    ],
)
def test_bad_flags_are_named(tokenyard, changes, cause):
    assert cause in tokenyard.error(flags(**changes))
