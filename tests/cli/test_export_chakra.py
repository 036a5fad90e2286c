import json

import pytest
from chakra.schema.protobuf import et_def_pb2 as et
from chakra_traces import Traces

SMALL = {
    "architectures": ["MixtralForCausalLM"],
    "model_type": "mixtral",
    "hidden_size": 512,
    "intermediate_size": 1024,
    "num_hidden_layers": 4,
    "num_attention_heads": 8,
    "num_key_value_heads": 4,
    "num_local_experts": 8,
    "num_experts_per_tok": 2,
    "vocab_size": 1000,
    "max_position_embeddings": 4096,
    "tie_word_embeddings": True,
}
TOKENS = 256
HIDDEN_BYTES = TOKENS * 512 * 2
EXPERT_BYTES = 3 * 512 * 1024 * 2
COMMON = f"export config.json --gpu h100 --seq-len {TOKENS} --format chakra"


@pytest.fixture
def export(tokenyard, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(SMALL))

    def run(flags):
        return tokenyard.json(COMMON, "--out out/m", flags), Traces(tmp_path / "out" / "m")

    return run


@pytest.mark.parametrize(
    "flags",
    [
        "--dp 4",
        "--tp 4",
        "--dp 3 --fsdp --batch-size 2 --micro-batches 2",
        "--pp 4 --batch-size 2",
        "--pp 3 --batch-size 6 --schedule gpipe",
        "--tp 2 --dp 2 --ep 4",
        "--tp 2 --dp 4 --ep 2 --pp 2 --fsdp --batch-size 4",
    ],
)
def test_every_rank_finishes(export, flags):
    report, traces = export(flags)
    assert len(traces.ranks) == report["gpus"]
    busiest = max(map(traces.compute_micros, range(report["gpus"])))
    assert busiest == pytest.approx(report["compute_ms"] * 1000, abs=1)
    computes = [node for node in traces.ranks[0] if node.type == et.COMP_NODE]
    assert all(node.num_ops > 0 and node.tensor_size > 1 for node in computes)
    assert busiest <= traces.play() <= report["iteration_ms"] * 1000 + report["gpus"]


def test_durations_are_the_text_formats_in_microseconds(export, tokenyard, tmp_path):
    _, traces = export("--dp 2")
    tokenyard.run(COMMON, "--format astra-text --dp 2 --out m.txt")
    rows = [line.split() for line in (tmp_path / "m.txt").read_text().splitlines()[2:]]
    nanos = sum(int(row[column]) for row in rows for column in (2, 5, 8, 11))
    assert traces.compute_micros(0) == pytest.approx(nanos / 1000, abs=1)


def test_experts_travel_among_their_group_and_are_reduced_among_their_copies(export):
    _, traces = export("--tp 2 --dp 4 --ep 2")
    exchanges = traces.collectives(5, et.ALL_TO_ALL)
    assert [node.comm_size for node in exchanges] == [2 * HIDDEN_BYTES] * 4 * 4
    assert traces.groups_of(5, et.ALL_TO_ALL) == {(5, 7)}
    assert traces.groups_of(5, et.ALL_REDUCE) == {(4, 5), (1, 3, 5, 7), (1, 5)}
    reduced = [node for node in traces.collectives(5, et.ALL_REDUCE) if "experts" in node.name]
    assert {node.comm_size for node in reduced} == {4 * EXPERT_BYTES // 2}
    assert {tuple(traces.groups[node.pg_name]) for node in reduced} == {(1, 5)}


def test_expert_parallelism_alone_brings_its_replicas(export):
    report, traces = export("--ep 8")
    assert report["dp"] == 8
    assert not [node for node in traces.collectives(0, et.ALL_REDUCE) if "experts" in node.name]


def test_sharded_weights_are_gathered_for_both_passes(export):
    report, traces = export("--dp 4 --fsdp")
    total = 2 * report["parameters"]
    assert sum(node.comm_size for node in traces.collectives(0, et.REDUCE_SCATTER)) == total
    assert sum(node.comm_size for node in traces.collectives(0, et.ALL_GATHER)) == 2 * total / 4
    assert not traces.collectives(0, et.ALL_REDUCE)


def test_gradients_are_reduced_once_for_all_micro_batches(export):
    report, traces = export("--dp 2 --batch-size 4 --micro-batches 4")
    reduced = sum(node.comm_size for node in traces.collectives(0, et.ALL_REDUCE))
    assert reduced == 2 * report["parameters"]


def test_a_pipeline_has_the_textbook_bubble(export, tmp_path):
    (tmp_path / "t.csv").write_text(
        "layer,forward_ms,input_gradient_ms,weight_gradient_ms,update_ms\n"
        "*,0,0,0,0\n*.attention,1,2,0,0\n"
    )
    for schedule, order in (("1f1b", "FFFFBFBFBBBB"), ("gpipe", "FFFFFFBBBBBB")):
        _, traces = export(f"--pp 4 --batch-size 6 --times t.csv --schedule {schedule}")
        assert traces.play() == (6 + 4 - 1) * 3000
        computes = [node for node in traces.ranks[0] if node.type == et.COMP_NODE]
        assert "".join("F" if "forward" in node.name else "B" for node in computes) == order
    sends = [node for node in traces.ranks[1] if node.type == et.COMM_SEND_NODE]
    assert {(node.comm_dst, node.comm_size) for node in sends} == {
        (0, HIDDEN_BYTES),
        (2, HIDDEN_BYTES),
    }


def test_micro_batches_fill_the_pipeline_if_they_can(export):
    for batch, count in ((32, 8), (12, 6), (17, 17), (1, 1)):
        assert export(f"--pp 2 --batch-size {batch}")[0]["micro_batches"] == count


def test_tied_embeddings_join_the_ends_of_a_pipeline(export):
    _, traces = export("--pp 3")
    assert [node.comm_size for node in traces.collectives(2, et.ALL_REDUCE)] == [1000 * 512 * 2]
    assert traces.groups_of(0, et.ALL_REDUCE) == {(0, 2)}
    assert not traces.collectives(1, et.ALL_REDUCE)


def test_the_network_has_a_dimension_for_nodes(export, tmp_path):
    for gpus, sizes in ((8, [8]), (24, [8, 3]), (12, [6, 2]), (11, [11])):
        report, _ = export(f"--dp {gpus}")
        network = (tmp_path / "out/m.network.yml").read_text()
        assert f"npus_count: [ {', '.join(map(str, sizes))} ]" in network
        system = json.loads((tmp_path / "out/m.system.json").read_text())
        assert system["all-reduce-implementation"] == ["ring"] * len(sizes)
        assert any("do not fill" in note for note in report["notes"]) == (gpus % 8 != 0)
    export("--tp 4 --dp 3")
    assert "[ 4, 3 ]" in (tmp_path / "out/m.network.yml").read_text()
    assert all((tmp_path / word.split("=")[1]).exists() for word in report["command"][2:])


def test_a_smaller_export_removes_only_its_own_older_traces(export, tokenyard, tmp_path):
    export("--dp 4")
    (tmp_path / "out/m.4.et").write_text("mine")
    assert "m.4.et' is not a part" in tokenyard.run(COMMON, "--out out/m --dp 2").stderr
    assert sorted(path.name for path in tmp_path.glob("out/*.et")) == ["m.0.et", "m.1.et", "m.4.et"]


def test_a_failure_leaves_the_older_export_whole(export, tokenyard, tmp_path):
    export("--dp 2")
    before = {path: path.read_bytes() for path in tmp_path.glob("out/*")}
    (tmp_path / "out/m.3.et").mkdir()
    assert "m.3.et" in tokenyard.error(COMMON, "--out out/m --dp 4")
    assert {path: path.read_bytes() for path in tmp_path.glob("out/*") if path.is_file()} == before
