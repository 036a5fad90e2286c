"""Starts ranks as threads, as processes, and on hosts that are network namespaces."""

import contextlib
import json
import os
import socket
import subprocess
import time
from pathlib import Path

import pytest

BUILD = Path(__file__).resolve().parents[1] / "build"
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
USUAL_CASES = 21


def suite(preset="release", name="ep_suite"):
    return BUILD / preset / "bin" / name


def run(*words, env=None):
    result = subprocess.run(
        [str(word) for word in words],
        capture_output=True,
        text=True,
        timeout=1200,
        env=os.environ | (env or {}),
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def passed(output):
    return [line[3:] for line in output.splitlines() if line.startswith("ok ")]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def run_as_torchrun_does(commands, address="127.0.0.1", per_host=None):
    """One command for each rank. Returns each one's status and output."""
    shared = {
        "WORLD_SIZE": len(commands),
        "LOCAL_WORLD_SIZE": per_host or len(commands),
        "MASTER_ADDR": address,
        "MASTER_PORT": free_port() - 1,
    }
    with contextlib.ExitStack() as stack:
        ranks = []
        for rank, words in enumerate(commands):
            variables = {name: str(value) for name, value in (shared | {"RANK": rank}).items()}
            process = subprocess.Popen(
                words,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                env=os.environ | variables,
            )
            ranks.append(stack.enter_context(process))
            stack.callback(process.kill)
        outputs = [process.communicate(timeout=600)[0] for process in ranks]
        return [(process.returncode, text) for process, text in zip(ranks, outputs, strict=True)]


class TwoHosts:
    """Namespaces joined by one cable, and by nothing else."""

    addresses = ("10.77.0.1", "10.77.0.2")

    def __init__(self, folder):
        self.names = [f"tokenyard-{os.getpid()}-{host}" for host in (1, 2)]
        # mpirun's stand-in for ssh. Its daemons need host names of their own.
        self.agent = folder / "agent"
        self.agent.write_text(
            '#!/bin/sh\nhost=${1##*.}; shift\nexec ip netns exec "tokenyard-'
            f'{os.getpid()}-$host" unshare --uts sh -c "hostname host$host; $*"\n'
        )
        self.agent.chmod(0o755)

    def __enter__(self):
        made = subprocess.run(["ip", "netns", "add", self.names[0]], capture_output=True)
        if made.returncode != 0:
            pytest.skip("making network namespaces needs root")
        with contextlib.ExitStack() as stack:
            stack.push(self)
            run("ip", "netns", "add", self.names[1])
            pair = f"link add cable type veth peer name cable netns {self.names[1]}"
            run("ip", "-n", self.names[0], *pair.split())
            for name, address in zip(self.names, self.addresses, strict=True):
                run("ip", "-n", name, "address", "add", f"{address}/24", "dev", "cable")
                for device in ("lo", "cable"):
                    run("ip", "-n", name, "link", "set", device, "up")
            # The kernel notices the carrier up to a second later.
            while not all(
                "state UP" in run("ip", "-n", name, "link", "show", "cable") for name in self.names
            ):
                time.sleep(0.05)
            stack.pop_all()
        return self

    def __exit__(self, *exception):
        for name in self.names:
            subprocess.run(["ip", "netns", "delete", name], capture_output=True)

    def on(self, host, *words):
        return ["ip", "netns", "exec", self.names[host], *map(str, words)]

    def mpirun(self, *words):
        hosts = ",".join(f"{address}:2" for address in self.addresses)
        options = ["--mca", "plm_rsh_agent", self.agent, "--mca", "mpi_yield_when_idle", 1]
        return run(*self.on(0, *MPIRUN, *options, "--host", hosts, "-n", 4, *words))

    def torchrun(self, *words):
        commands = [self.on(rank // 2, *words) for rank in range(4)]
        return run_as_torchrun_does(commands, self.addresses[0], per_host=2)

    def bytes_crossed(self):
        (cable,) = json.loads(run("ip", "-n", self.names[0], "-j", "-s", "link", "show", "cable"))
        return sum(cable["stats64"][way]["bytes"] for way in ("rx", "tx"))
