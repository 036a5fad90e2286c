"""Models on ranks that are processes. Each runs a function of rank_programs.py."""

import re
import signal
import sys
from pathlib import Path

import pytest

pytest.importorskip("torch")
pytest.importorskip("transformers")

import small_models
import torch
import transformers
from launchers import MPIRUN, TwoHosts, run, run_as_torchrun_does

pytestmark = pytest.mark.full
PROGRAMS = [sys.executable, str(Path(__file__).with_name("rank_programs.py"))]
GRANITE = "ibm-granite/granite-3.1-1b-a400m-instruct"
WAYS = 5


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for family in small_models.FAMILIES:
        small_models.build(family).save_pretrained(folder / family)
    return folder


def torchrun(ranks, *words):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--no-python"]
    return run(*launcher, f"--nproc-per-node={ranks}", *PROGRAMS, *words)


def on_two_ranks(*words):
    """Unlike torchrun, this lets a rank outlive another."""
    return run_as_torchrun_does([[*PROGRAMS, *map(str, words)]] * 2)


@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
def test_every_strategy_matches_transformers(models, ranks):
    output = torchrun(ranks, "every_strategy", models, *small_models.FAMILIES)
    assert output.count(" ok ") == ranks * WAYS * len(small_models.FAMILIES)


def test_on_two_hosts_under_mpirun(models, tmp_path, monkeypatch):
    monkeypatch.setenv("OMPI_MCA_osc", "pt2pt")
    with TwoHosts(tmp_path) as hosts:
        output = hosts.mpirun(*PROGRAMS, "every_strategy", models, "gpt_oss")
    assert output.count(" ok ") == 4 * WAYS
    assert output.count("['in place', 'mpi', 'own']") == 4


def test_on_one_host_under_mpirun(models):
    output = run(*MPIRUN, "-n", 2, *PROGRAMS, "every_strategy", models, "deepseek_v3")
    assert output.count(" ok ") == 2 * WAYS


@pytest.mark.parametrize("strategy", ["ep", "dwdp"])
def test_a_rank_at_the_end_of_its_program_serves_on(models, strategy):
    ranks = on_two_ranks("exits_early", models / "mixtral", strategy)
    assert [status for status, _ in ranks] == [0, 0], ranks
    assert "rank 0 ok" in ranks[0][1]


def test_a_rank_that_crashes_does_not_linger(models):
    ranks = on_two_ranks("crashes", models / "mixtral")
    assert [status for status, _ in ranks] == [0, 1], ranks
    assert "rank 0 ok" in ranks[0][1]


def test_a_forked_child_does_not_speak_for_its_parent(models):
    ranks = on_two_ranks("forks", models / "mixtral")
    assert [(status, " ok" in output) for status, output in ranks] == [(0, True)] * 2, ranks


@pytest.mark.parametrize(("how", "status"), [("SIGSTOP", 0), ("SIGKILL", -signal.SIGKILL)])
@pytest.mark.parametrize("case", ["dwdp here", "dwdp elsewhere", "ep"])
def test_with_a_rank_stopped_or_killed(models, case, how, status):
    strategy, *where = case.split()
    program = "ep_without_peer" if strategy == "ep" else "dwdp_without_owner"
    ranks = on_two_ranks(program, models / "granitemoe", how, *where)
    assert [code for code, _ in ranks] == [0, status], ranks
    assert "rank 0 ok" in ranks[0][1]
    assert ("read from disk" in ranks[0][1]) == (where == ["elsewhere"])


def test_a_rank_holds_its_share_and_its_buffers(tmp_path):
    sizes = {"hidden_size": 256, "intermediate_size": 2048, "num_hidden_layers": 8}
    small_models.build(
        "granitemoe", num_local_experts=8, num_experts_per_tok=8, **sizes
    ).save_pretrained(tmp_path)
    whole = 8 * 8 * 3 * 256 * 2048 * 4
    found = re.findall(r"rank 1 has (\d+) for (\d+) and (\d+)", torchrun(2, "memory", tmp_path))
    measured, shares, buffers = torch.tensor([list(map(int, each)) for each in found]).T / whole
    assert shares.tolist() == [1, 0.5, 0.5, 0.5, 0.5]
    assert buffers[2:].tolist() == [0, 0.125, 0.125]
    buffers[1] = 0  # Those of EP are hardly touched.
    torch.testing.assert_close(measured, shares + buffers, atol=0.06, rtol=0)


@pytest.fixture(scope="module")
def granite_logits(tmp_path_factory):
    tokenizer = transformers.AutoTokenizer.from_pretrained(GRANITE)
    texts = [
        "The capital of France is",
        "def add(a, b):",
        "Once upon a time, in a land far away",
        "1 2 3",
    ]
    ranks = [
        {"ids": tokenizer(text, return_tensors="pt").input_ids, "logits": {}} for text in texts
    ]
    for dtype in "bfloat16", "float32":
        model = small_models.stock(GRANITE, dtype).requires_grad_(False)
        for rank in ranks:
            rank["logits"][dtype] = model(rank["ids"]).logits
            rank["generated"] = model.generate(rank["ids"], max_new_tokens=4, do_sample=False)
    path = tmp_path_factory.mktemp("granite") / "logits.pt"
    torch.save(ranks, path)
    return path


@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
def test_a_pretrained_model_matches_transformers(granite_logits, ranks):
    output = torchrun(ranks, "pretrained", GRANITE, granite_logits)
    print(output)
    assert output.count(" ok ") == 2 * ranks * (WAYS if ranks == 1 else WAYS - 1)
