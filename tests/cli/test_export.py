import json

import pytest

LLAMA = "export llama-3-8b --gpu h100 --seq-len 2048 --format astra-text --out w.txt"
HIDDEN_BYTES = 2048 * 4096 * 2


class Row:
    def __init__(self, line):
        fields = line.split()
        assert len(fields) == 12
        assert fields[1] == "-1"
        self.name, self.update = fields[0], int(fields[11])
        assert self.update > 0
        self.times = [int(fields[column]) for column in (2, 5, 8)]
        self.messages = [(fields[column], int(fields[column + 1])) for column in (3, 6, 9)]
        for collective, size in self.messages:
            assert collective in ("NONE", "ALLREDUCE", "ALLGATHER", "REDUCESCATTER")
            assert (collective == "NONE") == (size == 0)


@pytest.fixture
def export(tokenyard, tmp_path):
    def run(*parts):
        report = tokenyard.json(*parts)
        policy, count, *lines = (tmp_path / "w.txt").read_text().splitlines()
        rows = {row.name: row for row in map(Row, lines)}
        assert len(rows) == len(lines) == int(count)
        assert report["policy"] == policy
        return report, rows

    return run


def total(rows, index, collective):
    return sum(row.messages[index][1] for row in rows.values() if collective in row.messages[index])


def test_data_parallelism_reduces_every_parameter_once(export):
    report, rows = export(LLAMA, "--dp 8")
    assert report["policy"] == "DATA"
    assert total(rows, 2, "ALLREDUCE") == 2 * 8_030_261_248
    assert all(row.messages[:2] == [("NONE", 0)] * 2 for row in rows.values())
    assert "would not fit" in report["notes"][0]


def test_times_follow_the_arithmetic(export):
    report, rows = export(LLAMA, "--batch-size 4")
    flops = {layer["name"]: layer["forward_flops"] for layer in report["layers"]}
    assert flops["layers.0.mlp"] == pytest.approx(2 * 4 * 2048 * 3 * 4096 * 14336)
    projections = 2 * 2048 * 4096 * (2 * 4096 + 2 * 1024)
    assert flops["layers.0.attention"] == pytest.approx(4 * (projections + 2 * 4096 * 2048 * 2049))
    forward, inputs, weights = rows["layers.0.mlp"].times
    assert 0.4 < flops["layers.0.mlp"] / (forward * 1e-9) / 989e12 < 1
    assert weights < forward < inputs < 1.5 * forward

    assert export(LLAMA, "--batch-size 4 --dtype fp32")[1]["layers.0.mlp"].times[0] > 1.9 * forward
    assert export(LLAMA, "--batch-size 4 --dtype fp8")[1]["layers.0.mlp"].times[0] < 0.9 * forward
    assert export(LLAMA, "--batch-size 4 --tp 4")[1]["layers.0.mlp"].times[0] < 0.4 * forward
    assert export(LLAMA, "--batch-size 4 --gpu a100")[1]["layers.0.mlp"].times[0] > 2 * forward


def test_tensor_parallelism_adds_up_activations(export):
    report, rows = export(LLAMA, "--tp 4")
    assert report["policy"] == "MODEL"
    assert rows["layers.7.mlp"].messages == [*[("ALLREDUCE", HIDDEN_BYTES)] * 2, ("NONE", 0)]
    report, rows = export(LLAMA, "--tp 4 --dp 2")
    assert report["policy"] == "HYBRID_TRANSFORMER model_parallel_NPU_group: 4"
    assert total(rows, 2, "ALLREDUCE") == pytest.approx(2 * report["parameters"] / 4, rel=1e-3)


def test_sharding_uses_only_collectives_that_its_policy_runs(export):
    report, rows = export(LLAMA, "--dp 8 --fsdp")
    assert report["policy"] == "MODEL"
    assert total(rows, 1, "REDUCESCATTER") == 2 * report["parameters"]
    assert total(rows, 0, "ALLGATHER") == total(rows, 1, "ALLGATHER") == report["parameters"] / 4
    assert all(row.messages[2] == ("NONE", 0) for row in rows.values())
    assert next(iter(rows.values())).messages[1] == ("NONE", 0)
    assert ["cannot overlap" in note for note in report["notes"]] == [True]


def test_every_language_model_exports_all_its_parameters(optimised, data):
    models = sorted(data.glob("models/*/config.json"))
    assert models
    for model in models:
        report = optimised.json("export", model, "--gpu h100 --seq-len 512 --format chakra --out m")
        assert sum(layer["parameters"] for layer in report["layers"]) == report["parameters"]
        flops = optimised.json("inspect", model, "--seq-len 512")["forward_flops"]
        assert sum(layer["forward_flops"] for layer in report["layers"]) == pytest.approx(flops)
        assert all(layer["forward_ns"] > 0 for layer in report["layers"]), model


def test_measured_times_replace_the_models(export, tmp_path):
    _, modelled = export(LLAMA)
    (tmp_path / "t.csv").write_text(
        "Layer,Forward (us),update_ms\nlayers.*.mlp,100,2\nlayers.3.mlp,250.5,\n"
    )
    report, rows = export(LLAMA, "--times t.csv")
    assert (rows["layers.2.mlp"].times[0], rows["layers.2.mlp"].update) == (100_000, 2_000_000)
    assert (rows["layers.3.mlp"].times[0], rows["layers.3.mlp"].update) == (250_500, 2_000_000)
    assert rows["layers.2.mlp"].times[1:] == modelled["layers.2.mlp"].times[1:]
    assert rows["head"].times == modelled["head"].times
    assert "no forward time for 34 of 66 layers" in report["notes"][0]


def test_its_own_layers_are_a_table_of_times(export, tmp_path):
    report, rows = export(LLAMA)
    (tmp_path / "t.jsonl").write_text("\n".join(map(json.dumps, report["layers"])))
    _, again = export(LLAMA, "--gpu a100 --times t.jsonl")
    assert [row.times for row in again.values()] == [row.times for row in rows.values()]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("layer,forward_us\nembeding,1\n", "did you mean 'embedding'"),
        ("layer,forward_us\nhead,-1\n", "t.csv:2: column 'forward_us'"),
        ("layer,forward\nhead,1\n", "no column of times"),
        ("layer,forward_us\n", "no rows"),
        ("layer,forward_us,forward_ms\nhead,1,1\n", "two columns of forward times"),
    ],
)
def test_bad_times(tokenyard, tmp_path, table, message):
    (tmp_path / "t.csv").write_text(table)
    assert message in tokenyard.error(LLAMA, "--times t.csv")
    assert not (tmp_path / "w.txt").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--pp 2", "use --format chakra"),
        ("--fsdp --dp 2 --tp 2", "use --format chakra"),
        ("--fsdp", "add --dp"),
        ("--ep 2", "the model is dense"),
        ("--tp 3", "does not divide the model's 32 attention heads"),
        ("--pp 33", "more than the model's 32 layers"),
        ("--batch-size 3 --micro-batches 2", "does not divide --batch-size 3"),
        ("--dp 16384 --tp 2", "the limit is 16384"),
        ("--batch-size 16000000 --seq-len 1000000", "the limit is 1e6"),
        ("--format chakra --batch-size 8192 --micro-batches 8192", "fewer --micro-batches"),
        ("--gpu a100 --dtype fp8", "no fp8"),
        ("--dim n=1", "for ONNX files"),
    ],
)
def test_refusals(tokenyard, tmp_path, flags, message):
    assert message in tokenyard.error(LLAMA, flags)
    assert not list(tmp_path.iterdir())


def test_asks_for_what_is_missing(tokenyard):
    for given in ("--gpu h100", "--seq-len 2048", "--format astra-text", "--out w.txt"):
        assert f"add {given.split()[0]}" in tokenyard.error(LLAMA.replace(given, ""))


def test_notes_on_the_model_are_in_the_json(tokenyard):
    result = tokenyard.run(LLAMA.replace("llama-3-8b", "--json"), "-- deepseek-r1")
    notes = json.loads(result.stdout)["notes"]
    assert result.stderr == "".join(f"note: {note}\n" for note in notes)
    assert any("quantized" in note for note in notes)


def test_keeps_its_inputs_and_names_files_in_a_folder(tokenyard, tmp_path, root):
    (tmp_path / "config.json").write_text((root / "presets/models/qwen3-8b.json").read_text())
    assert "would replace" in tokenyard.error(LLAMA.replace("llama-3-8b", "."), "--out config.json")
    (tmp_path / "t.csv").write_text("layer,forward_us\nhead,1\n")
    assert "would replace" in tokenyard.error(LLAMA, "--times t.csv --out ./t.csv")
    assert "Wrote new/llama-3-8b.txt" in tokenyard.run(LLAMA, "--out new/").stdout
