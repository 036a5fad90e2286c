"""What benchmarks share: timing a process, and printing figures beside their targets."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
TOKENYARD = ROOT / "build" / "release" / "bin" / "tokenyard"
DATA = Path(os.environ.get("TOKENYARD_DATA", ROOT.parent / "shared" / "data"))


@dataclass
class Usage:
    wall_s: float
    cpu_s: float
    peak_mb: float
    output: str

    def json(self) -> Any:
        return json.loads(self.output)


def measure(command: Sequence[str | Path], may_miss: bool = False) -> Usage:
    """Runs a whole process once. If it `may_miss`, results with a status of 1 will do."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        wall_s = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        output.seek(0)
        missed = may_miss and process.returncode == 1 and os.fstat(output.fileno()).st_size > 0
        if process.returncode != 0 and not missed:
            sys.exit(f"error: {command[0]} failed\n{errors.read()[-2000:]}")
        cpu_s = usage.ru_utime + usage.ru_stime
        return Usage(wall_s, cpu_s, usage.ru_maxrss * 1024 / 1e6, output.read())


def tokenyard(flags: str, *more: str | Path, repeats: int = 1, may_miss: bool = False) -> Usage:
    """The median run by CPU time."""
    runs = [measure([TOKENYARD, *flags.split(), *more, "--json"], may_miss) for _ in range(repeats)]
    return sorted(runs, key=lambda run: run.cpu_s)[repeats // 2]


def make_parser(
    name: str, description: str | None, parts: Sequence[str] = ()
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"./dev bench {name}", description=description)
    parser.add_argument("--check", action="store_true", help="exit 1 if a target is missed")
    if parts:
        parser.add_argument("--only", choices=parts, nargs="+", default=parts)
    return parser


class Scoreboard:
    def __init__(self, name: str) -> None:
        self.name = name
        self.met = self.missed = self.skipped = 0

    def section(self, title: str) -> None:
        print(f"\n{title}", flush=True)

    def figure(self, label: str, value: str) -> None:
        print(f"  {label:<46}{value}", flush=True)

    def target(self, label: str, value: str, target: str, met: bool) -> None:
        self.figure(label, f"{value:<14}target {target:<14}{'met' if met else 'MISSED'}")
        self.met += met
        self.missed += not met

    def skip(self, reason: str) -> None:
        print(f"  skipped: {reason}")
        self.skipped += 1

    def finish(self, check: bool) -> int:
        print(f"\n{self.name}: {self.met} met, {self.missed} missed, {self.skipped} skipped")
        return 1 if check and self.missed else 0
