"""Talks to a running `tokenyard serve`."""

import http.client
import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from urllib.parse import urlsplit

from prometheus_client.parser import text_string_to_metric_families

ADMIN_TOKEN = "admin-secret"
CHAT = "/v1/chat/completions"


def chat(text="hello", **fields):
    return {"model": "m", "stream": True, "messages": [{"role": "user", "content": text}]} | fields


def eventually(condition):
    deadline = time.monotonic() + 30
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never came to pass"
        time.sleep(0.01)
    return value


def at_once(count, action):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(lambda _: action(), range(count)))


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body)

    @property
    def code(self):
        return self.json()["error"]["code"]

    @property
    def last_event(self):
        return json.loads(self.body.rsplit(b"data: ", 1)[1])


class Pending:
    """A request whose answer has not been read yet."""

    def __init__(self, connection):
        self.connection, self.response = connection, None

    def head(self):
        self.response = self.response or self.connection.getresponse()
        return self.response

    def finish(self):
        try:
            return Answer(self.head().status, self.head().headers, self.head().read())
        finally:
            self.close()

    def close(self):
        if self.response:
            self.response.close()
        self.connection.close()


class Gateway:
    def __init__(self, service, tls=None):
        self.service, self.tls = service, tls
        self.url = service.ready["url"]
        self.port = urlsplit(self.url).port
        self.admin_port = urlsplit(service.ready["admin_url"] or self.url).port
        self.opened = []

    def begin(self, body=None, path=CHAT, method="POST", headers=None, key=None, port=None):
        address = ("127.0.0.1", port or self.port)
        if self.tls:
            connection = http.client.HTTPSConnection(*address, timeout=60, context=self.tls)
        else:
            connection = http.client.HTTPConnection(*address, timeout=60)
        self.opened.append(Pending(connection))
        pending = self.opened[-1]
        body = chat() if body is None and path == CHAT else body
        data = json.dumps(body).encode() if isinstance(body, dict) else body
        headers = (headers or {}) | ({"authorization": f"Bearer {key}"} if key else {})
        connection.request(method, path, data, headers)
        return pending

    def post(self, body=None, path=CHAT, **options):
        return self.begin(body, path, **options).finish()

    def get(self, path, **options):
        return self.post(None, path, method="GET", **options)

    def socket(self, data=b""):
        self.opened.append(socket.create_connection(("127.0.0.1", self.port), timeout=60))
        self.opened[-1].sendall(data)
        return self.opened[-1]

    def admin(self, route, body=None, method="POST", status=200):
        answer = self.post(
            body, f"/admin/{route}", method=method, key=ADMIN_TOKEN, port=self.admin_port
        )
        assert answer.status == status, answer.body
        return answer.json()

    def status(self):
        return self.admin("status", method="GET")

    def backend(self, engine):
        return next(b for b in self.status()["backends"] if b["url"] == engine.url)

    def metric(self, name, **labels):
        text = self.get("/metrics", port=self.admin_port).body.decode()
        return sum(
            sample.value
            for family in text_string_to_metric_families(text)
            for sample in family.samples
            if sample.name == f"tokenyard_{name}" and labels.items() <= sample.labels.items()
        )

    def outcomes(self, outcome):
        return self.metric("requests_total", outcome=outcome)

    def close(self):
        for connection in self.opened:
            connection.close()
