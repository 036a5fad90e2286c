"""A gateway under load, while back ends are killed, clients vanish and policies are swapped."""

import contextlib
import http.client
import json
import os
import random
import re
import signal
import socket
import statistics
import struct
import subprocess
import sys
import tempfile
import threading
import time
import urllib.request
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from _harness import TOKENYARD, Scoreboard, make_parser, tokenyard

BACK_ENDS = 4
CLIENTS = 24
VANISHING_SHARE = 0.2
# Before the first kill, so that the router's bounded index of prefixes fills. A kill empties a part
# of it, and its peak would otherwise creep up for hours.
CALM_SHARE = 0.1
TOKEN = "soak"
EMULATE = "emulate --model llama-3.1-8b --gpu h100"
BUILT_INS = "adaptive", "least-loaded", "prefix-aware", "nash", "headroom", "urgent-first"


class Server:
    def __init__(self, flags: str, port: int = 0, folder: str | None = None) -> None:
        words = [str(TOKENYARD), *flags.split(), "--port", str(port), "--json"]
        self.process = subprocess.Popen(
            words, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
        assert self.process.stdout
        with self.process.stdout as output:
            said = json.loads(output.readline())
        self.url: str = said.get("url") or said["urls"][0]
        self.port = urlsplit(self.url).port or 0

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def own_mb(self) -> float:
        """Without the pages of files, which the system may take back at any time."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return sum(map(int, re.findall(r"(?:RssAnon|VmSwap):\s*(\d+)", status))) * 1024 / 1e6

    def descriptors(self) -> int:
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))


class Soak:
    def __init__(self, folder: str, seconds: float) -> None:
        self.folder = folder
        self.engines = [Server(EMULATE) for _ in range(BACK_ENDS)]
        flags = f"serve --admin-token {TOKEN} --state-dir state --record live.jsonl"
        flags += " --access-log access.jsonl --slow-start 2 --health-interval 0.5"
        self.gateway = Server(
            flags + "".join(f" --backend {each.url}" for each in self.engines), folder=folder
        )
        self.end = time.monotonic() + seconds
        self.calm_s = CALM_SHARE * seconds
        self.kills: list[float] = []
        self.swaps = 0
        self.memory_mb: list[float] = []
        self.stopping = threading.Event()

    def close(self) -> None:
        for server in self.gateway, *self.engines:
            server.kill()

    def goes_on(self, pause: float = 0) -> bool:
        return not self.stopping.wait(pause) and time.monotonic() < self.end

    def ask(self, path: str, body: bytes | None = None) -> bytes:
        request = urllib.request.Request(
            self.gateway.url + path, body, {"authorization": f"Bearer {TOKEN}"}
        )
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
            return bytes(answer.read())

    def kill_back_ends(self, chance: random.Random) -> None:
        self.stopping.wait(self.calm_s)
        while self.goes_on(chance.uniform(2, 8)):
            index = chance.randrange(BACK_ENDS)
            self.kills.append(time.monotonic())
            self.engines[index].kill()
            time.sleep(chance.uniform(0, 2))
            self.engines[index] = Server(EMULATE, self.engines[index].port)

    def swap_policies(self, chance: random.Random) -> None:
        modules = [Path(self.folder, f"{name}.wasm") for name in BUILT_INS[1:3]]
        for module in modules:
            tokenyard("policy build", module.stem, "--out", module)
        while self.goes_on(0.5):
            named = json.dumps({"policy": chance.choice(BUILT_INS)}).encode()
            policy = chance.choice([named, chance.choice(modules).read_bytes()])
            self.ask(
                "/admin/" + chance.choice(["policy", "policy", "canary?share=0.3", "shadow"]),
                policy,
            )
            self.swaps += 1
            if self.swaps % 20 == 0:
                self.gateway.process.send_signal(signal.SIGHUP)
            self.memory_mb.append(self.gateway.own_mb())

    def send_requests(self, chance: random.Random) -> Counter[str]:
        endings: Counter[str] = Counter()
        connection = http.client.HTTPConnection("127.0.0.1", self.gateway.port, timeout=60)
        while self.goes_on():
            # The emulator counts four bytes a token, so the two lengths sign an answer.
            prompt, answer = chance.randint(10, 1500), chance.randint(1, 60)
            body = {"prompt": chance.randbytes(2 * prompt).hex(), "max_tokens": answer}
            if chance.random() < 0.8:
                body |= {"stream": True, "stream_options": {"include_usage": True}}
            if chance.random() < VANISHING_SHARE:
                self.vanish(json.dumps(body), chance)
                endings["vanished"] += 1
                continue
            start, name = time.monotonic(), f"{chance.getrandbits(64):x}"
            try:
                connection.request(
                    "POST", "/v1/completions", json.dumps(body), {"x-request-id": name}
                )
                ending = judge(connection.getresponse(), name, prompt, answer)
            except (OSError, http.client.HTTPException, ValueError, KeyError):
                ending = "lost"
                connection.close()
            if ending == "failed" and not (self.kills and self.kills[-1] > start):
                ending = "lost"
            endings[ending] += 1
        connection.close()
        return endings

    def vanish(self, body: str, chance: random.Random) -> None:
        """Within its request, before its answer, or within that; and politely, or with a reset."""
        head = f"POST /v1/completions HTTP/1.1\r\nhost: x\r\ncontent-length: {len(body)}\r\n\r\n"
        with socket.create_connection(("127.0.0.1", self.gateway.port)) as client:
            client.sendall((head + body)[: chance.choice([20, 90, None, None, None])].encode())
            time.sleep(chance.choice([0, 0.005, 0.1]))
            client.setsockopt(
                socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", chance.randrange(2), 0)
            )

    def settled_descriptors(self) -> int:
        """Once idle connections to back ends have expired. A health check may have some open."""
        time.sleep(6)
        counts = []
        for _ in range(20):
            counts.append(self.gateway.descriptors())
            time.sleep(0.1)
        return min(counts)


def judge(response: http.client.HTTPResponse, name: str, prompt: int, answer: int) -> str:
    text = response.read().decode()
    if response.headers["x-request-id"] != name:
        return "crossed"
    messages: list[Any] = [
        json.loads(each) for each in re.findall(r"^(?:data: )?(\{.*)", text, re.MULTILINE)
    ]
    if response.status != 200 or "error" in messages[-1]:
        return "failed"
    if text.startswith("data:") and not text.endswith("data: [DONE]\n\n"):
        return "lost"
    words = "".join(choice["text"] for each in messages for choice in each["choices"]).split()
    usage = messages[-1]["usage"]
    signature = (
        usage["prompt_tokens"],
        usage["completion_tokens"],
        len(words),
        len({each["id"] for each in messages}),
    )
    return "completed" if signature == (prompt, answer, answer, 1) else "crossed"


def report(
    board: Scoreboard, soak: Soak, endings: Counter[str], descriptors: tuple[int, int]
) -> None:
    board.section(
        f"{endings.total():,} requests, {len(soak.kills)} kills, {soak.swaps:,} policy swaps"
    )
    board.figure("completed", f"{endings['completed']:,}")
    board.figure("clients that vanished", f"{endings['vanished']:,}")
    board.figure("ended with an error, by a kill", f"{endings['failed']:,}")
    for ending in "lost", "crossed":
        board.target(ending, str(endings[ending]), "0", endings[ending] == 0)
    status = json.loads(soak.ask("/admin/status"))
    left = status["held"] + sum(each["in_flight"] for each in status["backends"])
    board.target("still counted as under way", str(left), "0", left == 0)
    board.target(
        "descriptors, before and after",
        f"{descriptors[0]}, {descriptors[1]}",
        "no more",
        descriptors[1] <= descriptors[0],
    )
    quarter = len(soak.memory_mb) // 4
    second, last = (statistics.median(soak.memory_mb[at * quarter :][:quarter]) for at in (1, 3))
    board.target(
        "MB in the second and last quarter",
        f"{second:.2f}, {last:.2f}",
        "within 5%",
        last <= 1.05 * second,
    )


def main() -> int:
    parser = make_parser("soak", __doc__)
    parser.add_argument("--minutes", type=float, help="20, or 8 with --check")
    options = parser.parse_args()
    board = Scoreboard("soak")
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        soak = Soak(folder, 60 * (options.minutes or (8 if options.check else 20)))
        stack.callback(soak.close)
        before = soak.settled_descriptors()
        with ThreadPoolExecutor(CLIENTS + 2) as pool:
            try:
                clients = [
                    pool.submit(soak.send_requests, random.Random(seed)) for seed in range(CLIENTS)
                ]
                for fault in [
                    pool.submit(each, random.Random(0))
                    for each in (soak.kill_back_ends, soak.swap_policies)
                ]:
                    fault.result()
                endings: Counter[str] = sum((client.result() for client in clients), Counter())
            finally:
                soak.stopping.set()
        report(board, soak, endings, (before, soak.settled_descriptors()))
    return board.finish(options.check)


if __name__ == "__main__":
    sys.exit(main())
