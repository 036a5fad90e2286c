import re
import shlex

import pytest

OPENING = "--input-len 4000 --output-len 500 --request-rate 20 --ttft 2000 --tpot 50"
CHAT = "--input-len lognormal(1000,0.8) --output-len lognormal(200,0.7) --ttft 800 --tpot 30"


@pytest.mark.parametrize(
    ("fleet", "load"),
    [
        ("--model deepseek-r1 --gpu h200", OPENING),
        ("--model llama-3.1-70b --gpu h100,a100 --quantization fp8", f"{CHAT} --request-rate 30"),
        (
            "--model gpt-oss-120b --gpu b200 --engine sglang",
            f"{CHAT} --request-rate 150 --burstiness 0.3",
        ),
        (
            "--model qwen3-8b --gpu l40s --engine trtllm --routers 3",
            f"{CHAT} --max-concurrency 100",
        ),
    ],
)
def test_the_winner_holds_on_new_seeds(optimised, fleet, load):
    answer = optimised.json("plan", fleet, load)
    costs = [candidate["cost_per_hour"] for candidate in answer["candidates"]]
    assert costs == sorted(costs)
    assert answer["best"]["cost_per_hour"] == costs[0]
    for seed in range(101, 106):
        run = optimised.json(
            "simulate", answer["best"]["deployment_args"], load, "--num-prompts 20000 --seed", seed
        )
        assert run["gpus"] == answer["best"]["gpus"]
        assert run["slo_attainment"] >= 0.9


def test_the_printed_command_reproduces_the_winner(optimised):
    question = f"plan --model qwen3-30b-a3b --gpu h100 --gpu-price 2 {CHAT} --request-rate 40"
    text = optimised.run(question, "--no-enable-prefix-caching").stdout
    assert text.startswith("Cheapest fleet")
    assert "★" in text
    again = optimised.json(shlex.split(text.splitlines()[-1])[1:])
    assert again.items() <= optimised.json(question, "--no-enable-prefix-caching")["best"].items()


def test_the_answer_does_not_depend_on_threads(optimised):
    question = f"plan --model qwen3-32b --gpu h100 l40s {CHAT} --request-rate 10 --threads"
    assert optimised.run(question, 1).stdout == optimised.run(question, 5).stdout


def test_prices_decide_between_gpus(optimised):
    question = f"plan --model llama-3.1-8b --gpu h100,h200 {CHAT} --request-rate 50 --gpu-price"
    assert optimised.json(question, "h100=9")["best"]["gpu"] == "h200"
    assert optimised.json(question, "h200=9")["best"]["gpu"] == "h100"


def test_a_budget_of_gpus_gives_the_highest_load(optimised):
    best = optimised.json(
        f"plan --model llama-3.1-70b --gpu h100 {CHAT} --total-gpus 16 --margin 0"
    )["best"]
    assert best["gpus"] == 16

    def attainment(factor):
        load = f"{CHAT} --num-prompts 20000 --seed 9 --request-rate {best['request_rate'] * factor}"
        return optimised.json("simulate", best["deployment_args"], load)["slo_attainment"]

    assert attainment(1) >= 0.9 > attainment(1.15)


def test_plans_for_a_trace(optimised, data):
    load = ["--trace", str(data / "traces" / "azure2023_conv.csv"), "--ttft", "500", "--tpot", "40"]
    best = optimised.json("plan --model llama-3.1-70b --gpu h100", load)["best"]
    assert best["completed"] == 19366
    assert optimised.json("simulate", best["deployment_args"], load)["slo_attainment"] >= 0.9


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--request-rate 2 --ttft 20", "times the TTFT objective"),
        ("--request-rate 2 --ttft 1000 --tpot 2", "times the TPOT objective"),
        ("--total-gpus 1 --ttft 1000", "does not fit in GPU memory with --total-gpus 1"),
    ],
)
def test_the_nearest_setting_works(optimised, flags, cause):
    question = f"plan --model llama-3.1-70b --gpu h100 --input-len 2000 --output-len 50 {flags}"
    error = optimised.error(question)
    assert cause in error
    assert optimised.json(question, status=1)["best"] is None
    assert optimised.json(question, re.search(r"hint: (--.*?) works", error)[1])["best"]


def test_searches_cleanly_under_sanitizers(tokenyard):
    flags = "--total-gpus 2 --input-len 500 --output-len 4 --ttft 300 --max-num-batched-tokens 2048"
    assert tokenyard.run("plan --model gpt-oss-20b --gpu h100", flags).stdout.startswith(
        "Highest goodput"
    )


def test_the_margin_buys_room_for_slower_gpus(optimised, tmp_path):
    question = (
        f"plan --model llama-3.1-70b --gpu h100 --tp 4 --pools never {CHAT} --request-rate 200"
    )
    best, lean = optimised.json(question)["best"], optimised.json(question, "--margin 0")["best"]
    assert best["gpus"] > lean["gpus"]

    slower = best["margin"]["steps"]
    rates = {"memory_gb_per_s": 3350, "bf16_tflops": 989, "link_gb_per_s": 450}
    lines = [f"{key} = {rate / slower}" for key, rate in rates.items()]
    (tmp_path / "slow.toml").write_text("\n".join(['base = "h100"', *lines]))

    def attainment(fleet):
        flags = [*fleet["deployment_args"], *fleet["workload_args"], "--gpu-price", "1"]
        flags[flags.index("h100")] = "slow.toml"
        return optimised.json("simulate", flags)["slo_attainment"]

    assert attainment(best) >= 0.9 > attainment(lean)


def test_an_objective_that_leaves_no_margin_is_met_with_a_warning(optimised):
    fleet = "--model llama-3.1-8b --gpu h100 --tp 1 --pp 1 --input-len 100 --output-len 50"
    alone = optimised.json("simulate", fleet, "--request-rate 1")["p99_tpot_ms"]
    answer = optimised.json("plan", fleet, f"--request-rate 1 --tpot {alone * 1.02}")
    assert answer["margin"].startswith("No fleet has a margin")
    assert answer["best"]["slo_attainment"] >= 0.9


@pytest.mark.parametrize("load", ["--request-rate 20", "--total-gpus 48", "--max-concurrency 300"])
def test_sets_pools_beside_the_rest(optimised, load):
    question = "--model deepseek-r1 --gpu h200 --input-len 4000 --output-len 500 --ttft 4000"
    answer = optimised.json("plan", question, "--tpot 50", load)
    pooled, plain = (answer["candidates"][answer["pools"][key]] for key in ("pooled", "unpooled"))
    assert pooled["prefill"]
    assert not plain["prefill"]
    assert ("within the error" in answer["pools"]["verdict"]) == answer["pools"]["within_error"]
    again = optimised.json("simulate", pooled["deployment_args"], pooled["workload_args"])
    assert again.items() <= pooled.items()
    assert again["slo_attainment"] >= 0.9
    assert "total" not in load or pooled["gpus"] <= 48


def test_neither_pool_has_a_replica_to_spare(optimised):
    fleet = "--model llama-3.1-70b --gpu h100 --tp 4 --prefill-tp 2 --margin 0"
    best = optimised.json("plan", fleet, CHAT, "--ttft 1500 --request-rate 80")["best"]
    assert (best["tp"], best["prefill"]["tp"]) == (4, 2)
    counts = {"--replicas": best["replicas"], "--prefill-replicas": best["prefill"]["replicas"]}
    for flag, count in counts.items():
        flags = [*best["deployment_args"], *best["workload_args"], flag, str(count - 1)]
        assert optimised.json("simulate", flags)["slo_attainment"] < 0.93


def test_drafts_and_dwdp_are_planned_for(optimised):
    question = f"plan --model llama-3.1-70b --gpu h100 --pools never {CHAT} --tpot 15 --margin 0"
    drafted = optimised.json(question, "--request-rate 30 --draft-tokens 3")["best"]
    assert drafted["gpus"] < optimised.json(question, "--request-rate 30")["best"]["gpus"]
    assert "--draft-tokens" in drafted["deployment_args"]

    fleet = "--model deepseek-r1 --quantization nvfp4 --gpu gb200 --engine trtllm --prefill-dwdp 4"
    best = optimised.json("plan", fleet, "--input-len 8000 --output-len 200 --request-rate 20")
    assert best["best"]["prefill"]["dwdp"] == 4


def test_clients_slow_down_for_a_fixed_prefill_pool(optimised):
    fleet = "--model llama-3.1-8b --gpu h100 --tp 1 --pp 1 --prefill-replicas 1"
    answer = optimised.json("plan", fleet, "--input-len 500 --output-len 30 --max-concurrency 200")
    assert answer["best"]["prefill"]["replicas"] == 1
