"""Each DWDP rank as an OpenAI endpoint, on port 8001 + rank, one request at a time:

torchrun --nproc-per-node 2 examples/moe/serve.py ibm-granite/granite-3.1-1b-a400m-instruct
tokenyard serve --backend http://127.0.0.1:8001 --backend http://127.0.0.1:8002
"""

import argparse
import contextlib
import json
import threading
import time
import uuid
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

import transformers

import tokenyard.moe

MOST_BYTES = 8 << 20
KNOWN_FIELDS = {"model", "prompt", "messages", "max_tokens", "max_completion_tokens"}
KNOWN_FIELDS |= {"temperature", "top_p", "stream", "stream_options", "user"}


class Engine:
    def __init__(self, name: str, device: str) -> None:
        self.name = name
        self.model = tokenyard.moe.from_pretrained(name, strategy="dwdp", device=device)
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(name)
        self.turn = threading.Lock()

    def read(self, request: dict[str, Any], is_chat: bool) -> dict[str, Any]:
        """The arguments of generate()."""
        if unknown := {key for key, value in request.items() if value is not None} - KNOWN_FIELDS:
            raise ValueError(f"this example has no {min(unknown)!r}")
        if not isinstance(
            request.get("messages" if is_chat else "prompt"), list if is_chat else str
        ):
            raise ValueError("give a list of `messages`" if is_chat else "give one `prompt`")
        if is_chat:
            template = self.tokenizer.apply_chat_template
            inputs = template(request["messages"], add_generation_prompt=True, return_tensors="pt")
        else:
            inputs = self.tokenizer(request["prompt"], return_tensors="pt")
        given = inputs["input_ids"].shape[1]
        room = self.model.config.max_position_embeddings - given
        most = int(
            request.get("max_completion_tokens") or request.get("max_tokens") or min(room, 256)
        )
        if given == 0 or not 0 < most <= room:
            raise ValueError(f"the prompt has {given} tokens, and leaves room for {room}")
        sampling = {
            key: float(request[key]) for key in ("temperature", "top_p") if request.get(key)
        }
        if not all(0 < value <= (1 if key == "top_p" else 2) for key, value in sampling.items()):
            raise ValueError("`temperature` is from 0 to 2, and `top_p` up to 1")
        sampling = {} if request.get("temperature") == 0 else sampling | {"do_sample": True}
        return {
            **inputs.to(self.model.device),
            "max_new_tokens": most,
            "do_sample": False,
        } | sampling

    def generate(self, arguments: dict[str, Any], on_text: Callable[[str], None]) -> int:
        """Returns how many tokens it made."""
        streamer = transformers.TextStreamer(
            self.tokenizer, skip_prompt=True, skip_special_tokens=True
        )
        streamer.on_finalized_text = lambda text, stream_end=False: on_text(text)
        with self.turn:
            output = self.model.generate(**arguments, streamer=streamer)
        return int(output.shape[1] - arguments["input_ids"].shape[1])


class Handler(BaseHTTPRequestHandler):
    engine: Engine

    def do_GET(self) -> None:
        models = {"object": "list", "data": [{"id": self.engine.name, "object": "model"}]}
        if self.path in ("/health", "/v1/models"):
            return self.send_json(200, models)
        self.refuse(404, "there is no such route")

    def do_POST(self) -> None:
        is_chat = self.path == "/v1/chat/completions"
        if not is_chat and self.path != "/v1/completions":
            return self.refuse(404, "there is no such route")
        try:
            if not 0 < (size := int(self.headers.get("content-length", 0))) <= MOST_BYTES:
                return self.refuse(413, f"the body must have from 1 to {MOST_BYTES} bytes")
            request = json.loads(self.rfile.read(size))
            arguments = self.engine.read(request, is_chat)
        except Exception as error:
            return self.refuse(400, str(error))
        with contextlib.suppress(ConnectionError):  # A client that leaves ends its generation.
            self.complete(arguments, is_chat, bool(request.get("stream")))

    def complete(self, arguments: dict[str, Any], is_chat: bool, streams: bool) -> None:
        kind = "text_completion" if not is_chat else "chat.completion" + ".chunk" * streams
        head = {
            "id": uuid.uuid4().hex,
            "object": kind,
            "created": int(time.time()),
            "model": self.engine.name,
        }

        def answer(text: str, reason: str | None = None) -> dict[str, Any]:
            said = {"delta" if streams else "message": {"role": "assistant", "content": text}}
            choice = {"index": 0, "finish_reason": reason, **(said if is_chat else {"text": text})}
            return head | {"choices": [choice]}

        def send_event(data: str) -> None:
            self.wfile.write(f"data: {data}\n\n".encode())

        pieces: list[str] = []

        def on_text(text: str) -> None:
            if not streams:
                pieces.append(text)
            elif text:
                send_event(json.dumps(answer(text)))

        if streams:
            self.send_head(200, "text/event-stream")
        given, made = arguments["input_ids"].shape[1], self.engine.generate(arguments, on_text)
        last = answer("".join(pieces), "length" if made == arguments["max_new_tokens"] else "stop")
        last["usage"] = {
            "prompt_tokens": given,
            "completion_tokens": made,
            "total_tokens": given + made,
        }
        if not streams:
            return self.send_json(200, last)
        send_event(json.dumps(last))
        send_event("[DONE]")

    def send_head(self, status: int, kind: str) -> None:
        self.send_response(status)
        self.send_header("content-type", kind)
        self.end_headers()

    def send_json(self, status: int, body: object) -> None:
        self.send_head(status, "application/json")
        self.wfile.write(json.dumps(body).encode())

    def refuse(self, status: int, message: str) -> None:
        self.send_json(status, {"error": {"message": message, "type": "invalid_request_error"}})

    def log_message(self, *_: object) -> None:
        """The gateway keeps the log."""


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("model")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--port", type=int, default=8001, help="of rank 0; 0 for any free ones")
    options = parser.parse_args()
    Handler.engine = Engine(options.model, options.device)
    rank = tokenyard.moe.stats(Handler.engine.model).rank
    with ThreadingHTTPServer(
        ("127.0.0.1", options.port and options.port + rank), Handler
    ) as server:
        print(f"rank {rank} serves http://127.0.0.1:{server.server_port}\n", end="", flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            server.serve_forever()


if __name__ == "__main__":
    main()
