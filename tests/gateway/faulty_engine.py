"""A server that misbehaves as it is told to, in ways that a real engine cannot be made to."""

import contextlib
import json
import select
import socket
import threading
import time
from dataclasses import dataclass

DONE = b"data: [DONE]\n\n"


def token(text="hi"):
    return f"data: {json.dumps({'choices': [{'delta': {'content': text}}]})}\n\n".encode()


@dataclass
class Call:
    method: str
    path: str
    headers: dict
    body: bytes
    connection: socket.socket

    def send(self, data):
        self.connection.sendall(data)

    def answer(self, status=200, body=b"{}", headers=""):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        head = f"HTTP/1.1 {status} X\r\ncontent-type: application/json\r\n{headers}"
        self.send(f"{head}content-length: {len(body)}\r\n\r\n".encode() + body)

    def start(self):
        head = "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream; charset=utf-8\r\n"
        self.send(f"{head}transfer-encoding: chunked\r\n\r\n".encode())

    def chunk(self, data):
        self.send(b"%x\r\n%s\r\n" % (len(data), data))

    def stream(self, *pieces, gap=0):
        self.start()
        for piece in pieces:
            self.chunk(piece)
            time.sleep(gap)
        self.chunk(b"")

    def is_cancelled(self, within=0):
        return bool(select.select([self.connection], [], [], within)[0])

    def hang_up(self):
        self.connection.shutdown(socket.SHUT_RDWR)


class FaultyEngine:
    """`behave` answers each request that carries a prompt."""

    def __init__(self, behave=None, models=("m",), adapters=(), tls=None):
        self.behave = behave or (lambda call: call.stream(token(), DONE))
        self.models, self.adapters, self.tls = list(models), list(adapters), tls
        self.health = 200
        self.metrics = None
        self.calls = []
        self.checks = self.scrapes = self.cancelled = 0
        self.release = threading.Event()
        self.port = 0
        self.start()

    @property
    def url(self):
        return f"{'https' if self.tls else 'http'}://127.0.0.1:{self.port}"

    def start(self):
        self.connections = []
        self.listener = socket.create_server(("127.0.0.1", self.port), backlog=1024)
        self.port = self.listener.getsockname()[1]
        threading.Thread(target=self._accept, args=[self.listener], daemon=True).start()

    def kill(self):
        for connection in [self.listener, *self.connections]:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.listener.close()

    def wait(self, call):
        """Until the test sets `release`. False if the gateway cancelled the call first."""
        while not self.release.is_set():
            if call.is_cancelled(within=0.02):
                self.cancelled += 1
                return False
        return True

    def hold_after_token(self, call):
        call.start()
        call.chunk(token())
        if self.wait(call):
            call.chunk(DONE)
            call.chunk(b"")

    def hold_before_token(self, call):
        if self.wait(call):
            call.stream(token(), DONE)

    def _accept(self, listener):
        with contextlib.suppress(OSError):
            while True:
                connection, _ = listener.accept()
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=self._serve, args=[connection], daemon=True).start()

    def _serve(self, connection):
        with contextlib.suppress(OSError, ValueError):
            if self.tls:
                connection = self.tls.wrap_socket(connection, server_side=True)
            self.connections.append(connection)
            with connection, connection.makefile("rb") as reader:
                while line := reader.readline():
                    self._route(self._read_call(line, reader, connection))

    @staticmethod
    def _read_call(line, reader, connection):
        method, path, _ = line.decode().split()
        headers = {}
        while header := reader.readline().strip():
            name, value = header.decode("latin-1").split(":", 1)
            headers[name.lower()] = value.strip()
        body = reader.read(int(headers.get("content-length", 0)))
        return Call(method, path, headers, body, connection)

    def _route(self, call):
        if call.path == "/health":
            self.checks += 1
            call.answer(self.health)
        elif call.path == "/metrics":
            call.answer(200, self.metrics.encode()) if self.metrics else call.answer(404)
            self.scrapes += 1
        elif call.path == "/v1/models":
            listed = [{"id": name, "parent": self.models[0]} for name in self.adapters]
            listed += [{"id": name, "parent": None} for name in self.models]
            call.answer(200, {"object": "list", "data": listed})
        else:
            self.calls.append(call)
            self.behave(call)
