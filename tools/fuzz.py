"""Runs libFuzzer on each reader in tests/fuzz. A finding ends it with status 1."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

BUILD = Path(__file__).resolve().parent.parent / "build" / "fuzz"
PROGRAM = BUILD / "bin" / "fuzz"
MEMORY_FOLDER = Path("/dev/shm")

# An input of a few kilobytes that needs more than this is a finding.
LIMITS = ["-max_len=4096", "-timeout=10", "-rss_limit_mb=2048", "-malloc_limit_mb=512"]

# Weighing the corpus and looking for leaks after each input would take most of the time. Leaks are
# still looked for at the end.
ECONOMIES = ["-entropic=0", "-detect_leaks=0"]


def run(name: str, arguments: list[str], **settings: str) -> subprocess.CompletedProcess[str]:
    """Every input is written to a file, so those go in memory where they can."""
    parent = MEMORY_FOLDER if os.access(MEMORY_FOLDER, os.W_OK) else None
    with tempfile.TemporaryDirectory(dir=parent) as scratch:
        return subprocess.run(
            [str(PROGRAM), f"--target={name}", *LIMITS, *arguments],
            env={
                "UBSAN_OPTIONS": "print_stacktrace=1",
                **settings,
                **os.environ,
                "TMPDIR": scratch,
            },
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
        )


def fuzz(name: str, seconds: int) -> bool:
    corpus, findings = BUILD / "corpus" / name, BUILD / "findings"
    for folder in corpus, findings:
        folder.mkdir(parents=True, exist_ok=True)
    flags = [f"-max_total_time={seconds}", f"-artifact_prefix={findings}/{name}-"]
    flags += [*ECONOMIES, f"--seed-folder={corpus}", str(corpus)]
    result = run(name, flags, ASAN_OPTIONS="malloc_context_size=2:quarantine_size_mb=16")
    if done := re.search(r"^#(\d+)\s+DONE\s+cov: (\d+)", result.stderr, re.MULTILINE):
        print(f"{name}: {int(done[1]):,} inputs reached {int(done[2]):,} edges", flush=True)
    if result.returncode == 0:
        return True
    print(re.sub(r"(?m)^(#\d+\t|INFO: ).*\n", "", result.stderr), file=sys.stderr)
    if finding := re.findall(r"Test unit written to (.*)", result.stderr):
        print(f"error: the fuzzer found a fault in {name}", file=sys.stderr)
        print(f"hint: replay it with ./dev fuzz {name} --replay {finding[-1]}", file=sys.stderr)
    return False


def replay(name: str, file: str) -> bool:
    result = run(name, [file])
    print(result.stderr, file=sys.stderr)
    return result.returncode == 0


def main() -> int:
    names = sorted(subprocess.check_output([PROGRAM], text=True).split())
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("name", nargs="?", choices=names, help="one reader [all]")
    parser.add_argument("--seconds", type=int, default=60, help="for each reader [60]")
    parser.add_argument("--replay", metavar="FILE", help="give the reader only this input")
    options = parser.parse_args()
    if options.seconds < 1:
        parser.error("--seconds must be 1 or more")
    if options.replay and not (options.name and Path(options.replay).is_file()):
        parser.error("--replay needs the name of a reader, and a file that exists")
    if options.replay:
        return 0 if replay(options.name, options.replay) else 1
    chosen = [options.name] if options.name else names
    return 0 if all(fuzz(name, options.seconds) for name in chosen) else 1


if __name__ == "__main__":
    sys.exit(main())
