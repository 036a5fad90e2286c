"""Clients that leave, dawdle, flood, or send what is not HTTP."""

import contextlib
import json
import time

import pytest
from faulty_engine import DONE, token
from gateway_client import chat, eventually

START = b"POST /v1/chat/completions HTTP/1.1\r\nhost: x\r\n"


def request(extra=b""):
    body = json.dumps(chat()).encode()
    return START + extra + b"content-length: %d\r\n\r\n" % len(body) + body


def read_all(connection):
    return b"".join(iter(lambda: connection.recv(1 << 16), b""))


@pytest.mark.parametrize("stage", ["held", "before the token", "mid-stream", "not streamed"])
def test_a_client_that_leaves_cancels_its_request_and_frees_its_count(engine, serve, stage):
    backend = engine()
    backend.behave = (
        backend.hold_after_token if stage == "mid-stream" else backend.hold_before_token
    )
    gateway = serve([backend], "--policy least-loaded:max_in_flight=1")
    first = gateway.begin(chat(stream=stage != "not streamed"))
    eventually(lambda: backend.calls)
    if stage == "held":
        second = gateway.begin()
        eventually(lambda: gateway.status()["held"] == 1)
        second.close()
        eventually(lambda: gateway.status()["held"] == 0)
    if stage == "mid-stream":
        first.head().read(1)
    first.close()
    eventually(lambda: backend.cancelled == 1)
    assert (len(backend.calls), gateway.backend(backend)["in_flight"]) == (1, 0)
    assert gateway.outcomes("cancelled") == 1 + (stage == "held")
    backend.release.set()
    assert gateway.post().status == 200


def test_a_client_that_leaves_mid_upload_frees_its_bytes(engine, serve):
    gateway = serve([engine()])
    connection = gateway.socket(START + b"content-length: 900000\r\n\r\n" + b" " * 500_000)
    eventually(lambda: gateway.metric("buffered_bytes") == 500_000)
    connection.close()
    eventually(lambda: gateway.metric("buffered_bytes") == 0)


def test_the_queue_is_bounded_in_length_and_in_time(engine, serve):
    backend = engine()
    backend.behave = backend.hold_after_token
    gateway = serve([backend], "--policy least-loaded:max_in_flight=1 --max-held 2 --max-hold 2")
    gateway.begin().head()
    answers = [one.finish() for one in [gateway.begin() for _ in range(3)]]
    assert sorted(answer.code for answer in answers) == ["held_too_long"] * 2 + ["queue_full"]
    assert {(answer.status, answer.headers["retry-after"]) for answer in answers} == {(429, "1")}


def test_a_flood_of_batch_requests_leaves_room_for_interactive_ones(engine, serve):
    backend = engine()
    backend.behave = backend.hold_after_token
    gateway = serve(
        [f"{backend.url},max-running=8"],
        "--class chat batch:priority=1 --max-held 10 --max-hold 1000",
    )
    flood = [gateway.begin(headers={"x-tokenyard-class": "batch"}) for _ in range(40)]
    eventually(lambda: gateway.outcomes("queue_full") >= 20)
    assert 0 < gateway.backend(backend)["in_flight"] < 8
    assert gateway.begin().head().status == 200
    assert gateway.post(headers={"x-tokenyard-class": "gold"}).code == "unknown_class"
    backend.release.set()
    assert [one.finish().status for one in flood].count(200) > 10
    assert gateway.outcomes("held_too_long") == 0


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        (request(b"content-length: 5\r\n"), 400),
        (request(b"transfer-encoding: chunked\r\n"), 400),
        (START + b"content-length: 2\r\ntransfer-encoding: chunked\r\n\r\n0\r\n\r\n", 400),
        (START + b"transfer-encoding: gzip\r\n\r\n", 400),
        (START + b"transfer-encoding: chunked\r\n\r\nzz\r\n", 400),
        (START + b"content-length: -1\r\n\r\n", 400),
        (START + b"content-length : 2\r\n\r\n{}", 400),
        (request(b"host: y\r\n"), 400),
        (b"\x16\x03\x01\x02\x00\x01\r\n\r\n", 400),
        (request(b"x: " + b"y" * 40_000 + b"\r\n"), 431),
        (request(b"x: y\r\n" * 300), 431),
        (START + b"content-length: 33554433\r\n\r\n", 413),
        (START + b"x-slow: 1\r\n", 408),
        (START + b"content-length: 50\r\n\r\n{", 408),
    ],
    ids=range(14),
)
def test_a_bad_request_is_refused_and_reaches_no_back_end(engine, serve, sent, status):
    backend = engine()
    gateway = serve([backend], "--header-timeout 0.5")
    answer = read_all(gateway.socket(sent))
    assert answer.startswith(b"HTTP/1.1 %d " % status)
    assert json.loads(answer.split(b"\r\n\r\n")[1])["error"]["message"]
    assert not backend.calls
    assert gateway.post().status == 200


def test_a_body_past_the_limit_gets_its_answer_while_it_is_still_being_sent(engine, serve):
    gateway = serve([engine()], "--max-body-size 1 --max-buffered 1")
    assert gateway.post(b" " * 20_000_000).status == 413
    assert gateway.post(iter([b" " * 100_000] * 30)).status == 413
    gateway.socket(START + b"content-length: 1000000\r\n\r\n" + b" " * 999_000)
    eventually(lambda: gateway.metric("buffered_bytes") == 999_000)
    assert gateway.post(chat("x" * 200_000)).status == 429
    assert gateway.post().status == 200


def test_headers_that_trickle_in_are_timed_out_and_shut_nobody_out(engine, serve):
    gateway = serve([engine()], "--header-timeout 0.5")
    slow = gateway.socket(START)
    slow.settimeout(0.05)

    def answered():
        slow.sendall(b"x")
        with contextlib.suppress(TimeoutError):
            return slow.recv(100)

    assert eventually(answered).startswith(b"HTTP/1.1 408")
    crowded = serve([engine()], "--header-timeout 1000 --max-connections 5")
    for _ in range(8):
        crowded.socket(START)
    assert crowded.post().status == 200


def test_a_stalled_reader_holds_back_its_engine_and_is_then_cut_off(engine, serve):
    sent = []

    def gush(call):
        call.start()
        while True:
            call.chunk(token("x" * 10_000))
            sent.append(10_000)

    backend = engine(gush)
    gateway = serve([backend], "--write-timeout 2 --stall-timeout 0.5 --idle-timeout 0.5")
    gateway.socket(request())
    eventually(lambda: sent)
    backend.behave = lambda call: call.stream(token(), DONE)
    assert gateway.post().body == token() + DONE
    eventually(lambda: gateway.outcomes("slow_client") == 1)
    assert sum(sent) < 50_000_000  # The kernel's buffers, and no more.
    assert (gateway.backend(backend)["state"], gateway.backend(backend)["in_flight"]) == (
        "ready",
        0,
    )


def test_a_slow_reader_gets_every_byte(engine, serve):
    events = [token(f"{number}" * 2000) for number in range(2000)]
    pending = serve([engine(lambda call: call.stream(*events, DONE))]).begin()
    time.sleep(0.5)
    assert pending.finish().body == b"".join(events) + DONE


def test_pipelining_expect_and_http_1_0(engine, serve):
    gateway = serve([engine()])
    health = b"HEAD /health HTTP/1.1\r\nhost: x\r\n\r\n"
    answers = read_all(gateway.socket(request() + health + request(b"connection: close\r\n")))
    assert (answers.count(b"HTTP/1.1 200"), answers.count(DONE)) == (3, 2)
    assert b"status" not in answers

    head, body = request(b"expect: 100-continue\r\nconnection: close\r\n").split(b"\r\n\r\n")
    connection = gateway.socket(head + b"\r\n\r\n")
    assert connection.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
    connection.sendall(body)
    assert DONE in read_all(connection)

    old = read_all(gateway.socket(request().replace(b"1.1", b"1.0")))
    assert old.endswith(b"\r\n\r\n" + token() + DONE)
