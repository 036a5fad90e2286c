"""What each rank runs in the tests of several processes: rank_programs.py NAME ARGUMENTS..."""

import os
import re
import signal
import sys
import time
from pathlib import Path

import pytest
import small_models
import torch
import transformers
from small_models import check_against, stock

import tokenyard
from tokenyard import moe

RANK = int(os.environ.get("RANK", os.environ.get("OMPI_COMM_WORLD_RANK", 0)))
RANKS = int(os.environ.get("WORLD_SIZE", os.environ.get("OMPI_COMM_WORLD_SIZE", 1)))
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
WAYS = [
    {"strategy": "local"},
    {"strategy": "ep"},
    {"strategy": "dwdp"},
    {"strategy": "dwdp", "fetch": "prefetch"},
    {"strategy": "dwdp", "fetch": "routed"},
]


def say(text):
    os.write(1, f"rank {RANK} {text}\n".encode())


def every_strategy(folder, *families):
    """Ranks generate for different lengths of time, so some end early."""
    for family in families:
        reference = stock(Path(folder) / family)
        for way in WAYS:
            model = moe.from_pretrained(Path(folder) / family, device=DEVICE, **way)
            check_against(model, reference, RANK, new_tokens=1 + 3 * RANK)
            moe.close(model)
            say(f"ok {family} by {sorted({peer.way for peer in moe.stats(model).peers})}")


def exits_early(folder, strategy):
    """Rank 1 just reaches the end of its program."""
    fetch = {"fetch": "prefetch", "reload": False} if strategy == "dwdp" else {}
    model = moe.from_pretrained(folder, strategy, host=str(RANK), timeout=2, **fetch)
    if RANK == 0:
        time.sleep(5)
        check_against(model, stock(folder), 1)
        say("ok")
    return model


def crashes(folder):
    """Rank 0 waits for rank 1 in a way that the model knows nothing of."""
    torch.distributed.init_process_group("gloo")
    model = moe.from_pretrained(folder, "ep")
    if RANK == 1:
        raise ZeroDivisionError
    with pytest.raises(RuntimeError):
        torch.distributed.barrier()
    with pytest.raises(moe.PeerLostError, match="rank 1"):
        model(small_models.prompt(5))
    say("ok")


def forks(folder):
    model = moe.from_pretrained(folder, host=str(RANK), reload=False)
    if (child := os.fork()) == 0:
        with pytest.raises(tokenyard.Error, match="forked"):
            model(small_models.prompt(5))
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0
    time.sleep(2 * RANK)
    check_against(model, stock(folder), RANK)
    say("ok")


def wait_for_state(process, states):
    status = Path(f"/proc/{process}/stat")
    while status.exists() and status.read_text().rpartition(")")[2].split()[0] not in states:
        time.sleep(0.01)


def lose_rank_one(folder, how):
    """Returns its process, once that is stopped or dead."""
    note = Path(folder) / f"victim-{os.environ['MASTER_PORT']}"
    if RANK == 1:
        note.with_suffix(".new").write_text(str(os.getpid()))
        note.with_suffix(".new").rename(note)
        os.kill(os.getpid(), getattr(signal, how))
        sys.exit()
    while not note.exists():
        time.sleep(0.01)
    wait_for_state(process := int(note.read_text()), "TZ")
    return process


def dwdp_without_owner(folder, how, where):
    host = str(RANK) if where == "elsewhere" else ""
    load = {"host": host, "timeout": 2}
    models = [
        moe.from_pretrained(folder, fetch=each, **load) for each in ("auto", "prefetch", "routed")
    ]
    strict = moe.from_pretrained(folder, reload=False, **load)
    victim, reference = lose_rank_one(folder, how), stock(folder)
    for model in models:
        check_against(model, reference, 3, new_tokens=8)
        assert (moe.stats(model).reloads > 0) == moe.stats(model).peers[1].lost == bool(host)
    if host:
        with pytest.raises(moe.PeerLostError, match="rank 1 has died or is late") as raised:
            check_against(strict, reference, 3)
        assert raised.value.rank == 1
    else:
        check_against(strict, reference, 3)
    for model in *models, strict:
        moe.close(model)
    say("ok")
    if how == "SIGSTOP":
        os.kill(victim, signal.SIGCONT)


def ep_without_peer(folder, how):
    model = moe.from_pretrained(folder, "ep", timeout=2)
    victim = lose_rank_one(folder, how)
    for _ in range(2):
        with pytest.raises(moe.PeerLostError, match="rank 1"):
            model(small_models.prompt(5))
    say("ok")
    if how == "SIGSTOP":
        os.kill(victim, signal.SIGCONT)


def resident_bytes():
    """A page that several processes map counts for each in proportion. Files can be read again."""
    text = Path("/proc/self/smaps_rollup").read_text()
    return sum(int(kb) * 1024 for kb in re.findall(r"Pss_(?:Anon|Shmem):\s+(\d+)", text))


def memory(folder):
    """Between the barriers, every rank has used every expert."""
    torch.distributed.init_process_group("gloo")
    ids = small_models.prompt(64)
    moe.from_pretrained(folder, "local")(ids)  # What is imported and cached on first use.
    for way in WAYS:
        torch.distributed.barrier()
        before = resident_bytes()
        model = moe.from_pretrained(folder, **way)
        model(ids)
        torch.distributed.barrier()
        stats = moe.stats(model)
        say(f"has {resident_bytes() - before} for {stats.share_bytes} and {stats.buffer_bytes}")
        torch.distributed.barrier()
        moe.close(model)
    torch.distributed.destroy_process_group()


def pretrained(name, expected):
    wanted = torch.load(expected)[RANK]
    for way in WAYS[(RANKS > 1) :]:
        for dtype in wanted["logits"]:
            model = moe.from_pretrained(name, dtype=dtype, device=DEVICE, **way)
            ids = wanted["ids"].to(model.device)
            error = (model(ids).logits.float().cpu() - wanted["logits"]["float32"]).abs()
            if dtype == "float32":
                assert error.max() < 2e-3, error.max()
                found = model.generate(ids, max_new_tokens=4, do_sample=False)
                assert found.tolist() == wanted["generated"].tolist()
            else:
                stocks = (wanted["logits"][dtype].float() - wanted["logits"]["float32"]).abs()
                assert error.mean() < 1.5 * stocks.mean(), (error.mean(), stocks.mean())
            moe.close(model)
            say(f"ok {way} {dtype}, within {error.max():.2g}")


if __name__ == "__main__":
    transformers.logging.disable_progress_bar()
    torch.set_num_threads(1)
    kept_until_exit = globals()[sys.argv[1]](*sys.argv[2:])
