"""Runs clang-tidy on all cores, skipping files that passed before and have not changed since."""

import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PASSED = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "tokenyard" / "tidy"


def fingerprint(command: str, settings: bytes) -> str:
    """A hash of all that clang-tidy reads for one file, wherever the checkout lies."""
    words = shlex.split(command)
    output = words.index("-o")
    del words[output : output + 2]
    rule = subprocess.run([*words, "-M"], capture_output=True, text=True, check=True).stdout
    digest = hashlib.sha256(settings + " ".join(words).replace(str(ROOT), "").encode())
    for path in shlex.split(rule.replace("\\\n", " "))[1:]:
        digest.update(Path(path).read_bytes())
    return digest.hexdigest()


def check(build: Path, entry: dict[str, str], settings: bytes) -> bool:
    mark = PASSED / fingerprint(entry["command"], settings)
    if mark.exists():
        return True
    command = ["clang-tidy", "--quiet", "--extra-arg=-Wno-unknown-warning-option", "-p", str(build)]
    result = subprocess.run([*command, entry["file"]], capture_output=True, text=True)
    if result.returncode != 0:
        print(result.stdout or result.stderr, flush=True)
        return False
    mark.touch()
    return True


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    entries = json.loads((build / "compile_commands.json").read_text())
    entries = [entry for entry in entries if build not in Path(entry["file"]).parents]
    settings = subprocess.check_output(["clang-tidy", "--version"])
    settings += b"".join(path.read_bytes() for path in sorted(ROOT.glob("*/.clang-tidy")))
    settings += (ROOT / ".clang-tidy").read_bytes()
    PASSED.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = list(pool.map(lambda entry: check(build, entry, settings), entries))
    print(f"clang-tidy: {sum(passed)} of {len(passed)} files are clean")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
