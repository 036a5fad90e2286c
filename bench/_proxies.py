"""Starts Tokenyard's gateway and its peers, and reads what their processes use."""

import contextlib
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from _harness import ROOT, TOKENYARD

ROUTERS = {"vllm-router": "0.1.17", "sglang-router": "0.3.2"}
PEERS = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "tokenyard" / "routers"

# As one would set it up for streams: one worker like ours, kept connections, nothing on disk.
NGINX = """
daemon off; worker_processes 1; pid {folder}/pid; error_log stderr;
events {{ worker_connections 4096; }}
http {{
  access_log off; keepalive_requests 1000000; client_body_buffer_size 256k;
  client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
  uwsgi_temp_path {folder}; scgi_temp_path {folder};
  upstream engines {{ least_conn; {servers} keepalive 512; keepalive_requests 1000000; }}
  server {{
    listen 127.0.0.1:{port};
    location / {{
      proxy_pass http://engines; proxy_http_version 1.1; proxy_set_header Connection "";
      proxy_buffering off;
    }}
  }}
}}
"""


@dataclass
class Proxy:
    url: str
    pid: int

    def _stats(self) -> Iterator[list[str]]:
        """The fields after the name in /proc/PID/stat, for each process of its session."""
        for path in Path("/proc").glob("[0-9]*/stat"):
            with contextlib.suppress(OSError):
                fields = path.read_text().rsplit(")", 1)[1].split()
                if int(fields[3]) == self.pid:
                    yield fields

    def cpu_s(self) -> float:
        return sum(int(s[11]) + int(s[12]) for s in self._stats()) / os.sysconf("SC_CLK_TCK")

    def peak_mb(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextlib.contextmanager
def running(command: Sequence[str | Path], quiet: bool = False) -> Iterator[subprocess.Popen[str]]:
    """Its standard output can be read, unless `quiet`. Its errors are shown if the block fails."""
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(
            command,
            stdout=log if quiet else subprocess.PIPE,
            stderr=log,
            text=True,
            start_new_session=True,
        ) as process,
    ):
        try:
            yield process
        except Exception:
            log.seek(0)
            print(log.read()[-2000:], file=sys.stderr)
            raise
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def first_line(process: subprocess.Popen[str]) -> str:
    assert process.stdout
    return process.stdout.readline()


@contextlib.contextmanager
def gateway(backends: Sequence[str], *flags: str | Path) -> Iterator[Proxy]:
    with running([TOKENYARD, "serve", "--json", "--port=0", *flags, "--backend", *backends]) as run:
        yield Proxy(json.loads(first_line(run))["url"], run.pid)


def wait_until_serving(url: str) -> None:
    body = {"model": "m", "stream": True, "messages": [{"role": "user", "content": "hello"}]}
    request = urllib.request.Request(
        f"{url}/v1/chat/completions",
        json.dumps(body).encode(),
        {"content-type": "application/json"},
    )
    deadline = time.monotonic() + 60
    while True:
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                request
            ) as answer:
                answer.read()
                return
        except OSError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)


@contextlib.contextmanager
def nginx(backends: Sequence[str]) -> Iterator[Proxy]:
    port = free_port()
    servers = " ".join(f"server {url.removeprefix('http://')};" for url in backends)
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder) / "nginx.conf"
        config.write_text(NGINX.format(folder=folder, servers=servers, port=port))
        program = shutil.which("nginx") or ROOT / "build/nginx/usr/sbin/nginx"
        with running([program, "-e", "stderr", "-c", config], quiet=True) as run:
            wait_until_serving(f"http://127.0.0.1:{port}")
            yield Proxy(f"http://127.0.0.1:{port}", run.pid)


def install_routers() -> None:
    pins = [f"{name}=={version}" for name, version in ROUTERS.items()]
    if not (PEERS / "bin" / "pip").exists():
        print(f"Installing {' and '.join(pins)} into {PEERS}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", PEERS], check=True)
    pip = [PEERS / "bin" / "pip", "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*map(str, pip), *pins], check=True)


@contextlib.contextmanager
def router(name: str, backends: Sequence[str]) -> Iterator[Proxy]:
    """With its cheapest policy, and no line logged for a request."""
    port = free_port()
    flags = (
        f"-m {name.replace('-', '_')}.launch_router --host 127.0.0.1 --port {port} "
        f"--prometheus-host 127.0.0.1 --prometheus-port {free_port()} --policy round_robin "
        "--log-level error --worker-urls"
    )
    with running([PEERS / "bin" / "python", *flags.split(), *backends], quiet=True) as run:
        wait_until_serving(f"http://127.0.0.1:{port}")
        yield Proxy(f"http://127.0.0.1:{port}", run.pid)
