import csv
import gzip
import json
import signal
import statistics
import subprocess
import time

import pytest

SMALL = "simulate --model llama-3.1-8b --gpu h100"
LOAD = "--input-len 200..2000 --output-len 1..100 --request-rate 40 --num-prompts 400"


def test_replays_the_azure_trace(tokenyard, data):
    trace = data / "traces" / "azure2023_conv.csv"
    rows = list(csv.DictReader(trace.read_text().splitlines()))
    result = tokenyard.json(
        "simulate --model llama-3.1-70b --gpu h100 --tp 4 --replicas 4 --trace", trace
    )
    assert (result["completed"], result["failed"]) == (len(rows), 0)
    assert result["total_input_tokens"] == sum(int(row["ContextTokens"]) for row in rows)
    assert result["total_output_tokens"] == sum(int(row["GeneratedTokens"]) for row in rows)
    assert result["gpu_hours"] == pytest.approx(16 * result["duration"] / 3600)
    assert sum(result["gpu_time_share"].values()) == pytest.approx(1)
    assert sum(result["request_time_ms"].values()) == pytest.approx(result["mean_e2el_ms"])


def test_prefix_aware_routing_wins_on_the_mooncake_trace(optimised, data):
    trace = data / "traces" / "mooncake_conversation.jsonl"
    runs = optimised.json(SMALL, "--replicas 8 --policy round-robin prefix-aware --trace", trace)
    plain, aware = runs["policies"]
    assert aware["prefix_hit_rate"] > 2 * plain["prefix_hit_rate"]
    assert aware["mean_ttft_ms"] < plain["mean_ttft_ms"]


def test_the_csv_agrees_with_the_summary(tokenyard, tmp_path):
    result = tokenyard.json(SMALL, LOAD, "--max-model-len 1800 --ttft 150 --csv out.csv")
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    done = [row for row in rows if row["status"] == "completed"]
    assert [int(row["id"]) for row in rows] == list(range(400))
    assert result["failure_reasons"].keys() == {"prompt_too_long", "output_too_long"}
    assert len(done) == result["completed"]
    assert sum(int(row["met_slo"]) for row in rows) / 400 == result["slo_attainment"]
    for metric in ("ttft", "tpot", "e2el"):
        values = [float(row[f"{metric}_ms"]) for row in done if row[f"{metric}_ms"]]
        p99 = statistics.quantiles(values, n=100, method="inclusive")[-1]
        assert result[f"mean_{metric}_ms"] == pytest.approx(statistics.mean(values))
        assert result[f"median_{metric}_ms"] == pytest.approx(statistics.median(values))
        assert result[f"p99_{metric}_ms"] == pytest.approx(p99)


def test_the_timeline_is_well_formed(tokenyard, tmp_path):
    result = tokenyard.json(SMALL, LOAD, "--replicas 2 --pp 2 --timeline out.json")
    events = json.loads((tmp_path / "out.json").read_text())["traceEvents"]
    ends = {}
    for step in (event for event in events if event["ph"] == "X"):
        assert step["ts"] >= ends.get((step["pid"], step["tid"]), 0) - 1e-3
        ends[step["pid"], step["tid"]] = step["ts"] + step["dur"]
    assert len(ends) == 4
    assert sum(event["args"]["steps"] for event in events if event["ph"] == "X") == result["steps"]
    phases = [event["ph"] for event in events if event["name"] == "prefilling"]
    assert phases == ["b", "e"] * 400


def test_a_seed_gives_the_same_bytes_in_every_build(tokenyard, optimised, tmp_path):
    def outputs(command, seed):
        flags = "--replicas 3 --routers 2 --policy random --csv out.csv --timeline out.json --json"
        text = command.run(SMALL, LOAD, flags, "--seed", seed).stdout
        return text, (tmp_path / "out.csv").read_bytes(), (tmp_path / "out.json").read_bytes()

    assert outputs(tokenyard, 7) == outputs(tokenyard, 7) == outputs(optimised, 7)
    assert outputs(tokenyard, 7)[1] != outputs(tokenyard, 8)[1]


def test_several_policies_are_compared(tokenyard, tmp_path):
    text = tokenyard.run(SMALL, LOAD, "--replicas 2 --policy all --csv out.csv").stdout
    for policy in tokenyard.json("list")["policies"]:
        assert f"\n  {policy} " in text
        assert (tmp_path / f"out.{policy}.csv").exists()
    together = tokenyard.json(SMALL, LOAD, "--replicas 2 --policy random,round-robin")
    assert together["policies"][0] == tokenyard.json(SMALL, LOAD, "--replicas 2 --policy random")


def test_priorities_protect_a_class_only_when_the_engine_honours_them(tokenyard):
    flags = "--max-num-seqs 8 --class chat:share=0.2:ttft=500 --class batch:share=0.8:priority=1"
    plain = tokenyard.json(SMALL, LOAD, flags)["classes"]
    honoured = tokenyard.json(SMALL, LOAD, flags, "--scheduling-policy priority")["classes"]
    assert plain["chat"]["slo_attainment"] < 0.5 < 0.9 < honoured["chat"]["slo_attainment"]
    assert honoured["batch"]["ttft_objective_ms"] is None


def test_users_text_stays_text(tokenyard, tmp_path):
    name = '=HYPERLINK("x"),\\</b>'
    trace = json.dumps({"timestamp": 0, "input_length": 9, "output_length": 2, "class": name})
    trace += '\n{"timestamp": 1, "input_length": 9, "output_length": 2, "class": "b"}\n'
    result = tokenyard.run(
        SMALL, "--trace - --csv a.csv --timeline a.json", stdin=gzip.compress(trace.encode())
    )
    assert name in result.stdout
    assert "\x1b" not in tokenyard.error(SMALL, ["--policy", "\x1b[2J"])
    assert (
        next(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))["class"] == "'" + name
    )
    events = json.loads((tmp_path / "a.json").read_text())["traceEvents"]
    assert name in {event.get("args", {}).get("class") for event in events}


def test_an_empty_trace_completes_nothing(tokenyard):
    assert tokenyard.json(SMALL, "--trace -")["completed"] == 0
    assert "0 of 0 requests" in tokenyard.run(SMALL, "--trace -").stdout


def test_vllm_spellings_mean_the_same(tokenyard):
    moe = "simulate --model qwen3-30b-a3b --gpu h100"
    long = "--tensor-parallel-size 2 --data_parallel_size=2 --enable-expert-parallel"
    assert tokenyard.json(moe, LOAD, long) == tokenyard.json(moe, LOAD, "--tp 2 --dp 2 --ep 4")
    assert tokenyard.json(SMALL, LOAD, "--dp 2") == tokenyard.json(SMALL, LOAD, "--replicas 2")


def test_prefix_caching_can_be_turned_off(tokenyard):
    shared = f"{SMALL} {LOAD} --prefix-hit-rate 0.5"
    assert tokenyard.json(shared)["prefix_hit_rate"] == pytest.approx(0.5, abs=0.05)
    assert tokenyard.json(shared, "--no-enable-prefix-caching")["prefix_hit_rate"] == 0


def test_ctrl_c_keeps_the_old_file(tokenyard, tmp_path):
    (tmp_path / "out.csv").write_text("old")
    words = tokenyard.words([SMALL, "--request-rate 5 --num-prompts 1e9 --csv out.csv"])
    with subprocess.Popen(words, cwd=tmp_path, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not list(tmp_path.glob("*.tmp")):
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out.csv", "old")]


def test_the_example_runs(optimised, root):
    runs = optimised.json("simulate --config", root / "examples" / "chat.toml")["policies"]
    best = max(runs, key=lambda run: run["prefix_hit_rate"])
    assert best["policy"] in ("prefix-aware", "adaptive")
    assert best["slo_attainment"] > 0.9
