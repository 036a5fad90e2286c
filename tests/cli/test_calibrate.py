import json

import pytest

LOAD = "--model llama-3.1-8b --input-len 500 --output-len 30"


@pytest.fixture
def runs(optimised, tmp_path):
    """What L40S cards would measure if their memory were a third slower than the preset's."""
    (tmp_path / "slow.toml").write_text('base = "l40s"\nmemory_gb_per_s = 576\n')
    lines = ["model,gpu,tp,input_len,output_len,concurrency,ttft_ms,tpot_ms"]
    for tp in (1, 2):
        for clients in (1, 4, 12):
            flags = f"--tp {tp} --max-concurrency {clients} --num-prompts {10 * clients}"
            run = optimised.json("simulate --gpu slow.toml", LOAD, flags)
            latencies = f"{run['mean_ttft_ms']},{run['mean_tpot_ms']}"
            lines.append(f"llama-3.1-8b,l40s,{tp},500,30,{clients},{latencies}")
    (tmp_path / "runs.csv").write_text("\n".join(lines))
    return "runs.csv"


def test_the_profile_is_used_everywhere(optimised, runs, tmp_path):
    report = optimised.json("calibrate", runs, "--out mine.json")
    before, after = (report[key]["summary"]["tpot"]["mean_error"] for key in ("before", "after"))
    assert after < before / 3
    assert json.loads((tmp_path / "mine.json").read_text())["version"] == 1

    checked = optimised.json("validate", runs, "--profile mine.json")
    fitted = report["fitted"]["summary"]["tpot"]["mean_error"]
    assert checked["summary"]["tpot"]["mean_error"] == fitted

    def tpot(gpu, profile):
        flags = f"--gpu {gpu} --request-rate 3 --profile {profile}"
        return optimised.json("simulate", LOAD, flags)["mean_tpot_ms"]

    assert tpot("l40s", "mine.json") == pytest.approx(tpot("slow.toml", "shipped"), rel=0.1)
    assert tpot("h100", "mine.json") == tpot("h100", "shipped")

    question = f"plan {LOAD} --gpu l40s --request-rate 20 --tpot 60 --profile mine.json"
    best = optimised.json(question)["best"]
    again = optimised.json("simulate", best["deployment_args"], best["workload_args"])
    assert "mine.json" in best["deployment_args"]
    assert again["mean_tpot_ms"] == best["mean_tpot_ms"]


def test_the_profile_does_not_depend_on_threads(optimised, runs, tmp_path):
    text = optimised.run("calibrate", runs, "--out a.json --threads 1").stdout
    optimised.run("calibrate", runs, "--out b.json --threads 3")
    assert (tmp_path / "a.json").read_bytes() == (tmp_path / "b.json").read_bytes()
    assert "cross-validated" in text
    assert text.endswith("--profile a.json\n")


def test_a_failure_leaves_the_old_profile(tokenyard, tmp_path):
    (tmp_path / "mine.json").write_text("old")
    (tmp_path / "runs.csv").write_text("model,gpu,isl,osl,concurrency\nqwen3-8b,h100,5,5,1\n")
    assert "no run has a measured" in tokenyard.error("calibrate runs.csv --out mine.json")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mine.json", "runs.csv"]
    assert (tmp_path / "mine.json").read_text() == "old"


def test_one_dense_run_carries_over_to_a_mixture_of_experts(optimised, data):
    logs = data / "measured" / "per_request"
    text = optimised.run("calibrate", logs / "RTXPRO6000_Llama-3.1-8B", "--out rtx.json").stdout
    assert "not cross-validated" in text
    qwen = logs / "RTXPRO6000_Qwen3-30B-A3B-Instruct-2507"
    report = optimised.json("validate", qwen, "--profile rtx.json")
    assert report["summary"]["e2el"]["mean_error"] < 0.2


def test_neither_replaces_its_input_nor_recommends_nonsense(tokenyard, tmp_path):
    seconds = "model,gpu,isl,osl,concurrency,tpot_ms\nqwen3-8b,h100,50,5,1,0.0132\n"
    (tmp_path / "runs.csv").write_text(seconds)
    assert "would replace" in tokenyard.error("calibrate runs.csv --out ./runs.csv")
    assert tokenyard.run("calibrate . --out p.json").stdout.endswith("in milliseconds.\n")
    assert "p.json is a profile" in tokenyard.run("validate .").stderr


@pytest.mark.parametrize(
    "rows",
    [
        "32,16,1,130,30\n192,48,1,400,38\n768,24,1,1750,72\n",
        "32,16,1,208,26\n192,48,1,614,36\n768,24,1,2396,80\n",
    ],
    ids=["slow decoding", "slow prefill too"],
)
def test_a_cpu_s_engine_may_be_far_from_anything_in_the_prior(optimised, tmp_path, rows):
    """llama.cpp, whose attention is twenty times slower than its products suggest."""
    (tmp_path / "cpu.toml").write_text(
        'family = "cpu"\nmeasured = true\nmemory_gib = 24\nmemory_gb_per_s = 18\nbf16_tflops = 0.49'
    )
    shape = {"hidden_size": 576, "num_hidden_layers": 30, "intermediate_size": 1536}
    shape |= {"num_attention_heads": 9, "num_key_value_heads": 3, "vocab_size": 49152}
    (tmp_path / "config.json").write_text(
        json.dumps({"model_type": "llama", "max_position_embeddings": 8192} | shape)
    )
    (tmp_path / "runs.csv").write_text("input_len,output_len,concurrency,ttft_ms,tpot_ms\n" + rows)
    optimised.run("calibrate runs.csv --model config.json --gpu cpu.toml --out mine.json")
    # The table names no model, so the profile's fleet is taken.
    runs = optimised.json("validate runs.csv --profile mine.json")["runs"]
    assert len(runs) == 3
    for run in runs:
        assert run["predicted_tpot_ms"] == pytest.approx(run["tpot_ms"], rel=0.1)
        assert run["predicted_ttft_ms"] == pytest.approx(run["ttft_ms"], rel=0.05)
