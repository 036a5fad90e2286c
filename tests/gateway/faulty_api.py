"""An API server that fails as it is told to. test_kubernetes.py has the real one."""

import contextlib
import json
import queue
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit


def merge(target, patch):
    for key, value in patch.items():
        if value is None:
            target.pop(key, None)
        elif isinstance(value, dict):
            merge(target.setdefault(key, {}), value)
        else:
            target[key] = value
    return target


def slice_of(name, engine, version="1", **conditions):
    return {
        "metadata": {"name": name, "resourceVersion": version},
        "ports": [{"port": engine.port}],
        "endpoints": [{"addresses": ["127.0.0.1"], "conditions": conditions}],
    }


class FaultyApi:
    """Has a workload with no pods, so that it shrinks without a drain."""

    def __init__(self, engines):
        self.slices = [slice_of(f"s{i}", one) for i, one in enumerate(engines)]
        self.objects = {
            "scale": {
                "metadata": {"resourceVersion": "1"},
                "spec": {"replicas": len(engines)},
                "status": {"selector": "app=a"},
            },
            "a-scaler": {"metadata": {"resourceVersion": "1"}},
        }
        self.refuse = lambda method, resource, query: None  # A status, to fail with.
        self.events = queue.Queue()  # For the watch of slices, which None ends.
        self.calls, self.scaled = [], []
        self.closed = threading.Event()
        api = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                with contextlib.suppress(OSError):
                    api.handle(self)

            do_PATCH = do_GET

            def log_message(self, *arguments):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=[0.02]).start()

    def close(self):
        self.closed.set()
        self.events.put(None)
        self.server.shutdown()
        self.server.server_close()

    def asked_for_slices(self):
        """The version that each watch began at, and None for each list."""
        return [q.get("resourceVersion") for name, q, _ in self.calls if name == "endpointslices"]

    def handle(self, call):
        url = urlsplit(call.path)
        resource, query = url.path.rsplit("/", 1)[1], dict(parse_qsl(url.query))
        body = call.rfile.read(int(call.headers.get("content-length", 0)))
        status = self.refuse(call.command, resource, query)
        self.calls.append((resource, query, call.headers.get("authorization")))
        call.send_response(status or 200)
        call.end_headers()
        if status:
            answer = {"kind": "Status", "code": status, "message": "as told"}
        elif "watch" in query and resource == "pods":
            self.closed.wait()
            return
        elif "watch" in query:
            while event := self.events.get():
                call.wfile.write(json.dumps(event).encode() + b"\n")
            return
        elif resource in self.objects:
            answer = merge(self.objects[resource], json.loads(body or "{}"))
            if body and resource == "scale":
                self.scaled.append(answer["spec"]["replicas"])
        else:
            # A page for each item.
            items = self.slices if resource == "endpointslices" else []
            at = int(query.get("continue", 0))
            more = {"continue": str(at + 1)} if at + 1 < len(items) else {}
            answer = {"metadata": {"resourceVersion": "5"} | more, "items": items[at : at + 1]}
        call.wfile.write(json.dumps(answer).encode())
