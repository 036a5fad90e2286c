"""Runs clang-tidy on all cores, skipping files that passed before and have not changed since.

Nearly all of its time goes on library headers, so a folder's files are checked as one text.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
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


def locate(files: list[Path], line: int) -> str:
    for file in files:
        length = file.read_text().count("\n")
        if line <= length:
            return f"{file}:{line}"
        line -= length
    raise ValueError(line)


def clean_files(files: list[Path], flags: tuple[str, ...], build: Path) -> list[Path]:
    with tempfile.NamedTemporaryFile("w", suffix=".cpp", dir=build) as joined:
        joined.write("".join(file.read_text() for file in files))
        joined.flush()
        source = joined.name if len(files) > 1 else str(files[0])
        command = ["clang-tidy", "--quiet", source, "--", *flags, f"-iquote{files[0].parent}"]
        result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode == 0:
        return files
    place = re.compile(rf"{re.escape(joined.name)}:(\d+)")
    print(place.sub(lambda at: locate(files, int(at[1])), result.stdout or result.stderr))
    sys.stdout.flush()
    return []


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    entries = json.loads((build / "compile_commands.json").read_text())
    commands = {Path(entry["file"]): entry["command"] for entry in entries}
    files = [file for file in commands if not {build, ROOT / ".venv"} & set(file.parents)]
    settings = subprocess.check_output(["clang-tidy", "--version"])
    settings += b"".join(path.read_bytes() for path in sorted(ROOT.glob("*/.clang-tidy")))
    settings += (ROOT / ".clang-tidy").read_bytes()
    PASSED.mkdir(parents=True, exist_ok=True)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        digests = pool.map(lambda file: fingerprint(commands[file], settings), files)
        marks = {file: PASSED / digest for file, digest in zip(files, digests, strict=True)}
        groups = defaultdict(list)
        for file in files:
            words = shlex.split(commands[file])
            flags = (*words[1 : words.index("-o")], "-Wno-unknown-warning-option")
            if not marks[file].exists():
                joins = file.suffix == ".cpp" and "\nint main(" not in file.read_text()
                groups[file.parent if joins else file, flags].append(file)
        largest_first = sorted(groups, key=lambda key: -len(groups[key]))
        for clean in pool.map(lambda key: clean_files(groups[key], key[1], build), largest_first):
            for file in clean:
                marks[file].touch()
    passed = sum(mark.exists() for mark in marks.values())
    print(f"clang-tidy: {passed} of {len(files)} files are clean")
    return 0 if passed == len(files) else 1


if __name__ == "__main__":
    sys.exit(main())
