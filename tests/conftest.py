import contextlib
import json
import os
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]


class Service:
    """A command that runs until it is stopped. It prints `ready` once it listens."""

    def __init__(self, words, folder, env):
        handle, name = tempfile.mkstemp(suffix=".log", dir=folder)
        self.log_path = Path(name)
        self.process = subprocess.Popen(
            words, stdout=subprocess.PIPE, stderr=handle, cwd=folder, env=os.environ | env
        )
        os.close(handle)
        line = self.process.stdout.readline()
        if not line:
            self.stop(status=None)
            raise AssertionError(self.log)
        self.ready = json.loads(line)

    @property
    def log(self):
        return self.log_path.read_text()

    def stop(self, how=signal.SIGTERM, status=0):
        """A sanitizer's finding, a leak included, shows in the status."""
        self.process.send_signal(how)
        try:
            self.process.communicate(timeout=60)
        finally:
            self.process.kill()
        assert status in (None, self.process.returncode), self.log


class Tokenyard:
    """Runs a built command. A string is split at spaces; anything else is one argument."""

    def __init__(self, preset, folder):
        self.path = ROOT / "build" / preset / "bin" / "tokenyard"
        self.folder = folder
        self.services = []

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

    def start(self, *parts, env=None):
        self.services.append(Service(self.words([*parts, "--json"]), self.folder, env or {}))
        return self.services[-1]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        with contextlib.ExitStack() as stack:
            for service in self.services:
                if service.process.returncode is None:
                    stack.callback(service.stop)

    def error(self, *parts):
        result = self.run(*parts, status=1)
        assert result.stdout == ""
        assert "error: " in result.stderr
        assert "\nhint: " in result.stderr
        return result.stderr


@pytest.fixture
def tokenyard(tmp_path):
    with Tokenyard("sanitizers", tmp_path) as program:
        yield program


@pytest.fixture
def optimised(tmp_path):
    """For searches that would take minutes under sanitizers."""
    with Tokenyard("release", tmp_path) as program:
        yield program


@pytest.fixture
def root():
    return ROOT


@pytest.fixture
def data():
    folder = Path(os.environ.get("TOKENYARD_DATA", ROOT.parent / "shared" / "data"))
    if not folder.exists():
        pytest.skip(f"no public data at {folder}")
    return folder
