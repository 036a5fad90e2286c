import json
import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


class Tokenyard:
    """Runs a built command. A string is split at spaces; anything else is one argument."""

    def __init__(self, preset, folder):
        self.path = ROOT / "build" / preset / "bin" / "tokenyard"
        self.folder = folder

    def words(self, parts):
        words = [self.path]
        for part in parts:
            if isinstance(part, str):
                words += part.split()
            else:
                words += part if isinstance(part, list) else [str(part)]
        return words

    def run(self, *parts, status=0, stdin=b""):
        result = subprocess.run(
            self.words(parts), input=stdin, capture_output=True, cwd=self.folder, timeout=300
        )
        result.stdout, result.stderr = result.stdout.decode(), result.stderr.decode()
        assert result.returncode == status, result.stderr
        return result

    def json(self, *parts, **options):
        return json.loads(self.run(*parts, "--json", **options).stdout)

    def error(self, *parts):
        result = self.run(*parts, status=1)
        assert result.stdout == ""
        assert "error: " in result.stderr
        assert "\nhint: " in result.stderr
        return result.stderr


@pytest.fixture
def tokenyard(tmp_path):
    return Tokenyard("sanitizers", tmp_path)


@pytest.fixture
def optimised(tmp_path):
    """For searches that would take minutes under sanitizers."""
    return Tokenyard("release", tmp_path)


@pytest.fixture
def root():
    return ROOT


@pytest.fixture
def data():
    folder = Path(os.environ.get("TOKENYARD_DATA", ROOT.parent / "shared" / "data"))
    if not folder.exists():
        pytest.skip(f"no public data at {folder}")
    return folder
