import json

import pytest

HEADER = "model,gpu,engine,tp,input_len,output_len,concurrency,ttft_ms,tpot_ms"
ROWS = ["llama-3.1-8b,h100,vllm,1,1000,40,4,60.5,8.25", "qwen3-8b,h200,sglang,2,500,20,2,45,5"]
LLAMA = "--model llama-3.1-8b --gpu h100"
BENCH = {
    "date": "20260101-000000",
    "backend": "openai",
    "model_id": "meta-llama/Llama-3.1-8B-Instruct",
    "num_prompts": 30,
    "request_rate": "inf",
    "burstiness": 1.0,
    "max_concurrency": 3,
    "completed": 30,
    "total_input_tokens": 15000,
    "total_output_tokens": 600,
    "mean_ttft_ms": 50.0,
    "mean_tpot_ms": 8.0,
}


def write(folder, name, *lines):
    (folder / name).write_text("\n".join(lines) + "\n")
    return name


def predictions(report):
    return [(run["predicted_ttft_ms"], run["predicted_tpot_ms"]) for run in report["runs"]]


def means(run):
    return [(run["mean_ttft_ms"], run["mean_tpot_ms"])]


def test_a_row_is_what_simulate_gives_for_ten_requests_a_client(tokenyard, tmp_path):
    report = tokenyard.json("validate", write(tmp_path, "runs.csv", HEADER, *ROWS))
    load = "--input-len 1000 --output-len 40 --max-concurrency 4 --num-prompts 40"
    run = tokenyard.json("simulate", LLAMA, load)
    first = report["runs"][0]
    assert predictions(report)[:1] == means(run)
    assert first["tpot_interval_ms"] == run["tpot_interval_ms"]
    assert first["tpot_interval_ms"][0] < run["mean_tpot_ms"] < first["tpot_interval_ms"][1]
    error = report["by_gpu"]["h100"]["tpot"]["mean_error"]
    assert error == pytest.approx(abs(run["mean_tpot_ms"] / 8.25 - 1))
    assert list(report["by_engine"]) == ["sglang", "vllm"]
    assert [run["source"] for run in report["runs"]] == ["runs.csv:2", "runs.csv:3"]


def test_a_spreadsheets_table_reads_the_same(tokenyard, tmp_path):
    clean = tokenyard.json("validate", write(tmp_path, "a.csv", HEADER, ROWS[0]))
    saved = (
        "\ufeffBenchmarks of May\r\n\r\n"
        "TPOT (ms);TTFT (ms);Model;GPU;Engine;Tensor Parallel Size;ISL;OSL;Concurrency;Who\r\n"
        "8,25;60,5;llama-3.1-8b;H100;vLLM;1;1000;40;4;Ann\r\n"
    )
    result = tokenyard.run("validate --json", write(tmp_path, "b.csv", saved))
    assert json.loads(result.stdout)["summary"] == clean["summary"]
    assert "'Who' is not a flag" in result.stderr


def test_a_run_that_cannot_be_simulated_counts_in_full(tokenyard, tmp_path):
    name = write(tmp_path, "runs.csv", HEADER, "llama-3.1-405b,l4,vllm,1,100,10,1,50,50", ROWS[0])
    report = tokenyard.json("validate", name)
    assert predictions(report)[0] == (None, None)
    assert "does not fit" in report["runs"][0]["infeasible"]
    assert report["by_gpu"]["l4"]["tpot"]["mean_error"] == 1
    assert "runs.csv:2: llama-3.1-405b does not fit" in tokenyard.run("validate", name).stdout


def test_columns_describe_pools(tokenyard, tmp_path):
    header = (
        "prefill_replicas,prefill_tp,decode_replicas,decode_tp,input_len,output_len,concurrency"
    )
    report = tokenyard.json("validate", LLAMA, write(tmp_path, "p.csv", header, "2,1,3,2,900,9,4"))
    flags = "--prefill-replicas 2 --prefill-tp 1 --replicas 3 --tp 2 --max-concurrency 4"
    run = tokenyard.json(
        "simulate", LLAMA, flags, "--input-len 900 --output-len 9 --num-prompts 40"
    )
    assert predictions(report) == means(run)
    assert run["gpus"] == 8
    assert report["summary"]["tpot"] is None


def test_reads_results_of_vllm_bench_serve(tokenyard, tmp_path):
    (tmp_path / "results").mkdir()
    write(tmp_path, "results/a.json", json.dumps(BENCH | {"gpu": "h100"}, indent=2))
    appended = BENCH | {"gpu": "h100", "max_concurrency": None, "request_rate": 5.0, "tp": "2"}
    write(tmp_path, "results/b.json", json.dumps(appended), json.dumps(appended))
    load = f"{LLAMA} --input-len 500 --output-len 20 --num-prompts 30"
    closed = means(tokenyard.json("simulate", load, "--max-concurrency 3"))
    opened = means(tokenyard.json("simulate", load, "--request-rate 5 --tp 2"))
    assert predictions(tokenyard.json("validate results")) == closed + opened + opened
    assert tokenyard.json("validate results/a.json --gpu b200")["runs"][0]["gpu"] == "b200"


def test_detailed_results_replay_their_lengths_without_the_failures(tokenyard, tmp_path):
    detailed = {"completed": 2, "input_lens": [100, 7, 3000], "output_lens": [10, 0, 30]}
    name = write(tmp_path, "r.json", json.dumps(BENCH | detailed))
    trace = write(tmp_path, "t.csv", "isl,osl", "100,10", "3000,30")
    run = tokenyard.json("simulate", LLAMA, "--max-concurrency 3 --trace", trace)
    assert predictions(tokenyard.json("validate --gpu h100", name)) == means(run)


def test_models_come_from_the_folder_first(tokenyard, tmp_path, root):
    config = json.loads((root / "presets/models/llama-3.1-8b.json").read_text())
    del config["hub_ids"]
    (tmp_path / "models/org--Llama-3.1-8B").mkdir(parents=True)
    half = json.dumps(config | {"num_hidden_layers": 16})
    write(tmp_path, "models/org--Llama-3.1-8B/config.json", half)
    name = write(tmp_path, "runs.csv", HEADER, ROWS[0])
    whole = predictions(tokenyard.json("validate", name))[0][1]
    assert predictions(tokenyard.json("validate", name, "--models models"))[0][1] < 0.7 * whole


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.csv", "", "has no runs"),
        ("a.csv", "x,y\n1,2", "no column that describes a run"),
        ("a.csv", "x\x1b[2J,y\n1,2", r"it has x\x1b[2J, y"),
        ("a.csv", f"{HEADER}\n{ROWS[0].replace('h100', 'h10')}", "a.csv:2: column 'gpu'"),
        ("a.csv", f"{HEADER}\n{ROWS[0].replace('8.25', '-1')}", "is not a latency"),
        ("a.csv", f"{HEADER}\n{ROWS[0].replace('8.25', '1e-320')}", "is not a latency"),
        ("a.csv", f"{HEADER}\n{ROWS[0].replace(',1,', ',two,')}", "a.csv:2: column 'tp'"),
        ("a.csv", "model,gpu,isl,osl\nqwen3-8b,h100,5,5", "does not give its"),
        ("a.json", json.dumps(BENCH), "give --gpu"),
        ("a.json", json.dumps(BENCH | {"completed": 0}), "has no completed above 0"),
        ("a.json", json.dumps(BENCH | {"completed": 1e-300}), "completed is '1e-300'"),
        ("a.json", json.dumps(BENCH | {"ramp_up_strategy": "linear"}), "ramps up"),
        ("a.json", json.dumps(BENCH | {"input_lens": [1], "output_lens": 2}), "lists of lengths"),
        ("a.json", "[[1]]", "vllm bench serve"),
    ],
)
def test_bad_files_name_the_cause(tokenyard, tmp_path, name, text, cause):
    assert cause in tokenyard.error("validate", write(tmp_path, name, text))


def test_reads_every_public_format(optimised, data):
    report = optimised.json("validate", data / "measured", "--models", data / "models")
    assert report["summary"]["runs"] == 235 + 1652 + 840
    assert report["summary"]["tpot"]["median_error"] < 0.15
    assert report["by_fleet"]["pooled"]["infeasible"] == 0
    logs = optimised.json("validate", data / "measured/per_request", "--models", data / "models")
    assert [run["gpu"] for run in logs["runs"]] == ["rtx-4090", "rtx-pro-6000", "rtx-pro-6000"]
    assert logs["runs"][2]["fleet"] == "1 × TP 1, DP 2, EP 2"
    assert logs["runs"][2]["e2el_ms"] == pytest.approx(32344.6, abs=0.1)
