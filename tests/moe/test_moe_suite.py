"""The C++ suite, tests/moe/suite, on every transport that this machine can run."""

import signal

import pytest
from launchers import BUILD, MPIRUN, TwoHosts, passed, run, run_as_torchrun_does, suite

USUAL_CASES = 15
FOR_RANKS = [
    "any_placement_and_any_order_of_layers",
    "whole_layers_are_fetched_ahead_and_once",
    "the_way_to_fetch_is_chosen_by_place_and_batch",
    "a_rank_that_ends_early_stays_readable",
    "a_bad_setup_fails_on_every_rank",
]
PROGRAM = suite(name="moe_suite")


@pytest.mark.parametrize("flags", ["1", "4 --seed 2", "5 --hosts 3 --seed 3"])
def test_threads(flags):
    assert len(passed(run(PROGRAM, "--threads", *flags.split()))) == USUAL_CASES


@pytest.mark.parametrize("preset", ["sanitizers", "threads"])
def test_under_sanitizers(preset):
    words = ["setarch", "-R", suite(preset, "moe_suite"), "--threads", 3, "--hosts", 2]
    rounds = 12 if preset == "sanitizers" else 4
    assert len(passed(run(*words, "--rounds", rounds))) == USUAL_CASES


def test_the_cuda_back_end_on_the_emulator():
    plugins = {"TOKENYARD_EP_PLUGINS": str(BUILD / "release" / "lib" / "emulated")}
    output = run(suite(name="moe_suite_emulated"), "--threads", 3, env=plugins)
    assert len(passed(output)) == USUAL_CASES
    assert "reached by cuda" in output


@pytest.mark.parametrize(("hosts", "way"), [(0, "shared memory"), (3, "mpi")])
def test_under_mpirun(hosts, way):
    output = run(*MPIRUN, "-n", 3, PROGRAM, "--hosts", hosts, *FOR_RANKS)
    assert passed(output) == FOR_RANKS
    assert f"reached by {way}" in output


@pytest.mark.parametrize(("component", "way"), [("pt2pt", "mpi"), ("sm", "tcp")])
def test_between_hosts_under_mpirun(tmp_path, monkeypatch, component, way):
    monkeypatch.setenv("OMPI_MCA_osc", component)
    with TwoHosts(tmp_path) as hosts:
        output = hosts.mpirun(PROGRAM, *FOR_RANKS)
        assert hosts.bytes_crossed() > 150e6
    assert passed(output) == FOR_RANKS
    assert f"reached by {way}" in output


@pytest.mark.parametrize("hosts", ["0", "3"])
@pytest.mark.parametrize(
    ("case", "status"), [("stopped_owner", 0), ("killed_owner", -signal.SIGKILL)]
)
def test_the_others_outlive_an_owner(hosts, case, status):
    *others, victim = run_as_torchrun_does([[PROGRAM, "--hosts", hosts, case]] * 3)
    assert victim[0] == status, victim
    for rank, (code, output) in enumerate(others):
        assert (code, f"rank {rank} went on" in output) == (0, True), output


@pytest.mark.parametrize("case", ["stopped_owner", "killed_owner"])
def test_the_others_outlive_an_owner_under_mpi(case):
    options = ["--enable-recovery", "--mca", "btl", "tcp,self", "--mca", "btl_tcp_if_include", "lo"]
    output = run(
        *MPIRUN, *options, "-n", 3, PROGRAM, "--hosts", 3, case, env={"OMPI_MCA_osc": "pt2pt"}
    )
    assert "rank 0 went on" in output
    assert "rank 1 went on" in output
