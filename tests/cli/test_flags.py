import pytest

SMALL = "simulate --model llama-3.1-8b --gpu h100 --num-prompts 20"


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("simulat", "did you mean 'simulate'"),
        ("simulate --gpu h100", "no model is given"),
        ("simulate --model llama-3.1-8b", "try --gpu h100"),
        ("simulate --model llama-3.1-7b --gpu h100", "did you mean 'llama-3.1-"),
        ("simulate --model deepseek-r1 --gpu h100 --tp 8", "is the smallest layout that fits"),
        (f"{SMALL} --replica 2", "did you mean --replicas"),
        (f"{SMALL} stray", "unexpected argument 'stray'"),
        (f"{SMALL} --tp", "--tp"),
        (f"{SMALL} --tp 0", "--tp: '0' is out of range"),
        (f"{SMALL} --tp 2.5", "not a whole number"),
        (f"{SMALL} --ttft 2s", "--ttft: '2s' is not a number"),
        (f"{SMALL} --request-rate -1", "'-1' is out of range"),
        (f"{SMALL} --request-rate nan", "not a number"),
        (f"{SMALL} --engine tgi", "vllm, sglang, trtllm"),
        (f"{SMALL} --block-size 24", "not a power of two"),
        (f"{SMALL} --max-num-seqs 512 --max-num-batched-tokens 256", "is more than"),
        (f"{SMALL} --gpu-price h200=3", "'h200' is not in use"),
        (f"{SMALL} --trace absent.csv", "absent.csv"),
        (f"{SMALL} --trace - --input-len 5", "both give lengths"),
        (f"{SMALL} --csv absent/out.csv", "cannot write absent/out.csv"),
        (f"{SMALL} --class a:share=x", "--class"),
        ("plan --model llama-3.1-8b --gpu h100 --request-rate 1 --tp 3", "does not divide"),
    ],
)
def test_bad_input_gets_a_cause_and_a_hint(tokenyard, command, message):
    assert message in tokenyard.error(command)


@pytest.mark.parametrize("command", ["", "plan", "simulate", "inspect", "list"])
def test_help_has_an_example(tokenyard, command):
    assert f"Example:\n  tokenyard {command}" in tokenyard.run(command, "--help").stdout


def test_a_config_file_holds_flags_and_the_command_line_overrides_it(tokenyard, tmp_path):
    folder = tmp_path / "fleet"
    folder.mkdir()
    (folder / "log.csv").write_text("input_tokens,output_tokens\n100,5\n200,5\n")
    (folder / "fleet.toml").write_text(
        'model = "llama-3.1-8b"\ngpu = "h100"\ntensor_parallel_size = 2\nreplicas = 5\n'
        'trace = "log.csv"\nenable-prefix-caching = false\ntotal-gpus = 8\n'
        '[simulate]\nreplicas = 3\npolicy = ["random"]\n[plan]\nreplicas = 4\n'
    )
    result = tokenyard.json("simulate --config fleet/fleet.toml --tp 4")
    assert (result["gpus"], result["policy"], result["total_input_tokens"]) == (12, "random", 300)
    assert "total-gpus does not apply" in tokenyard.run("simulate --config fleet/fleet.toml").stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\nreplica = 2", "bad.toml:2: replica is not a flag"),
        ("tp = [1, 2]", "bad.toml:1: tp has 2 values"),
        ("tp = 'two'", "bad.toml:1: tp: 'two' is not a whole number"),
        ("tp: 2", "bad.toml:1:"),
    ],
)
def test_a_bad_config_file_is_named_with_its_line(tokenyard, tmp_path, text, message):
    (tmp_path / "bad.toml").write_text(text)
    assert message in tokenyard.error(SMALL, "--config bad.toml")


def test_inspect_counts_and_lists_layouts(tokenyard):
    result = tokenyard.json("inspect llama-3.1-70b --gpu h100")
    assert result["parameters"] == result["active_parameters"] == 70_553_706_496
    assert result["weight_bytes"] == 2 * result["parameters"]
    assert result["kv_bytes_per_token"] == 80 * 8 * 128 * 2 * 2
    assert min(layout["gpus"] for layout in result["layouts"]) == 2
    assert (
        "No layout fits"
        in tokenyard.run("inspect deepseek-r1 --gpu h100 --tp 1 --pp 1 --dp 1").stdout
    )


def test_every_public_model_simulates(optimised, data):
    for folder in sorted((data / "models").iterdir()):
        layout = optimised.json("inspect --gpu b300 --model", folder)["layouts"][0]
        flags = " ".join(f"--{key} {layout[key]}" for key in ("tp", "pp", "dp", "ep"))
        result = optimised.json("simulate --gpu b300 --num-prompts 8 --model", folder, flags)
        assert result["completed"] == 8, folder
        assert 0.5 < result["mean_tpot_ms"] < 500, folder


LIGHT = "--model llama-3.1-8b --gpu h100 --input-len 50 --output-len 5 --request-rate 5"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("simulate --prefill-tp 3", "--prefill-tp 3 does not divide"),
        ("simulate --dwdp 2", "shares out experts"),
        ("simulate --acceptance-rate 0.5", "has no drafts"),
        ("simulate --draft-tokens 8 --max-num-batched-tokens 4", "cannot verify 8 drafts"),
        ("plan --tp 1 --pp 1 --prefill-dwdp 2", "--prefill-dwdp 2 shares out experts"),
        ("plan --tp 1 --pp 1 --pools always --total-gpus 1", "within --total-gpus 1"),
        ("plan --tp 1 --pp 1 --pools always --ttft 60", "handing a request over"),
        ("plan --pools never --prefill-tp 1", "leaves nothing"),
    ],
)
def test_a_deployment_that_cannot_be_names_the_flag(optimised, flags, cause):
    assert cause in optimised.error(flags, LIGHT)


def test_flags_without_effect_get_a_note(tokenyard):
    flags = "--num-prompts 5 --overlap --redundant-experts 8 --engine-version 9.9"
    notes = tokenyard.run("simulate", LIGHT, flags).stderr
    for text in ("--overlap has no effect", "--redundant-experts has no effect", "vllm-9.9"):
        assert text in notes


def test_a_dense_models_ranks_are_replicas_in_both_pools(tokenyard):
    run = tokenyard.json("simulate", LIGHT, "--num-prompts 5 --dp 2 --prefill-replicas 3")
    assert (run["replicas"], run["prefill"]["replicas"]) == (2, 6)
