"""`tokenyard bench device`, and its file in the other commands."""

import tomllib

import pytest

import tokenyard as module

QUICK = "bench device --device cpu --seconds 0 --threads 1"


def test_its_file_works_as_a_gpu_everywhere(optimised, tmp_path):
    name = ['My "box" \\ é']
    found = optimised.json(QUICK, "--no-pytorch --out my.toml --gpu-price 0.5 --name", name)
    written = tomllib.loads((tmp_path / "my.toml").read_text())
    assert (written["name"], written["price_per_hour"], written["measured"]) == (name[0], 0.5, True)
    for dtype in "fp32", "bf16":
        rates = [each["tflops"] for each in found["products"] if each["dtype"] == dtype]
        assert written[f"{dtype}_tflops"] == pytest.approx(max(rates), rel=1e-3)
    assert min(written[key] for key in ("memory_gb_per_s", "link_gb_per_s", "launch_us")) > 0

    (tmp_path / "config.json").write_text(
        '{"model_type": "llama", "hidden_size": 512, "num_hidden_layers": 4, "vocab_size": 999,'
        '"num_attention_heads": 8, "intermediate_size": 2048, "max_position_embeddings": 2048}'
    )
    small = "--model config.json --gpu my.toml"
    load = "--input-len 100 --output-len 10 --request-rate 1"
    assert optimised.json("simulate", small, load, "--num-prompts 5")["completed"] == 5
    assert optimised.json("plan", small, load, "--ttft 1e5")["best"]["gpus"] >= 1
    assert optimised.json("inspect", small)["layouts"]
    optimised.run("export", small, "--seq-len 64 --format astra-text --out step.txt")
    assert {each["status"] for each in optimised.json("bench report --gpu my.toml")["cases"]} == {
        "predicted"
    }


def test_the_installed_package_finds_its_probe_and_says_what_it_left_out():
    found = module.bench_device(device="cpu", seconds=0, python="false")
    assert found.fp32_tflops > 0
    assert found.pytorch_version is None
    assert "PyTorch's operators are left out" in found.notes[0]


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("bench devise", "did you mean 'device'"),
        ("bench device --device cdua", "did you mean 'cuda'"),
        ("bench device --device cuda:99", "CUDA"),
        ("bench device --out absent/my.toml", "cannot write"),
        ("bench device --python absent", "there is no program 'absent'"),
        ("bench device --name ...", "needs a letter"),
    ],
)
def test_bad_flags_are_named(optimised, words, complaint):
    assert complaint in optimised.error(words)


def test_operator_costs_must_be_whole(tokenyard, tmp_path):
    (tmp_path / "my.toml").write_text('base = "t4"\n[pytorch.infer]\nconvolution = [1, 2]')
    assert "needs 5 numbers for pytorch.infer.convolution" in tokenyard.error(
        "bench report --gpu my.toml"
    )
