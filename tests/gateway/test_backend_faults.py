"""Back ends that refuse, die, hang and come back."""

import json
import socket
import struct
import time

import pytest
from faulty_engine import DONE, token
from gateway_client import at_once, chat, eventually


def vllm_metrics(waiting=0, tokens=None):
    text = f'vllm:num_requests_waiting{{engine="0"}} {waiting}\nvllm:num_requests_running 0\n'
    return text if tokens is None else f"{text}vllm:generation_tokens_total {tokens}\n"


def crowd(gateway, count, engines, body=None):
    """Starts so many requests, and waits until each is held or has reached its engine."""
    before = sum(len(one.calls) for one in engines)
    pending = [gateway.begin(body) for _ in range(count)]
    eventually(
        lambda: sum(len(one.calls) for one in engines) + gateway.status()["held"] == before + count
    )
    return pending


@pytest.mark.parametrize("status", [400, 429, 503])
def test_a_refusal_does_not_open_the_breaker(engine, serve, status):
    backends = [engine(lambda call: call.answer(status, b'{"error":"no"}')) for _ in range(2)]
    gateway = serve(backends, "--breaker-failures 2")
    for _ in range(10):
        answer = gateway.post()
        assert (answer.status, answer.body) == (status, b'{"error":"no"}')
    assert (answer.headers["retry-after"] is None) == (status == 400)
    assert [gateway.backend(one)["state"] for one in backends] == ["ready", "ready"]
    assert (gateway.metric("retries_total") == 0) == (status == 400)


@pytest.mark.parametrize("status", [404, 429, 503])
def test_one_that_refuses_at_once_does_not_draw_all_the_traffic(engine, serve, status):
    hole, good = engine(lambda call: call.answer(status)), engine()
    gateway = serve([hole, good], "--max-retries 0")
    good.behave = good.hold_after_token
    eventually(lambda: gateway.begin().head().status == 200)
    good.behave = lambda call: call.stream(token(), DONE)
    assert [gateway.post().status for _ in range(200)].count(200) > 120
    hole.behave = good.behave
    eventually(lambda: gateway.post().headers["x-tokenyard-backend"] == hole.url)


def test_a_refusal_before_the_body_is_read_passes_and_counts_for_nothing(engine, serve):
    def reset(call):
        call.send(b"HTTP/1.0 400 Bad\r\n\r\nno")
        call.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        raise OSError

    gateway = serve([engine(reset), engine(reset)], "--breaker-failures 1")
    assert {(answer.status, answer.body) for answer in at_once(6, gateway.post)} == {(400, b"no")}
    assert gateway.metric("usable_backends") == 2


def test_failures_open_the_breaker_and_only_a_trial_closes_it(engine, serve):
    bad, good = engine(lambda call: call.answer(500)), engine()
    gateway = serve([bad, good], "--policy round-robin --breaker-failures 3 --breaker-cooldown 1")
    assert [gateway.post().status for _ in range(6)].count(500) == 3
    assert "is broken: it answered 500" in eventually(
        lambda: "broken" in gateway.service.log and gateway.service.log
    )

    bad.behave = bad.hold_before_token
    eventually(lambda: gateway.backend(bad)["state"] == "on_trial")
    pending = crowd(gateway, 8, [bad, good])
    assert len(bad.calls) == 4
    bad.release.set()
    assert {one.finish().status for one in pending} == {200}
    assert gateway.backend(bad)["state"] == "warming"


@pytest.mark.parametrize("fault", [lambda call: call.answer(500), lambda call: call.hang_up()])
def test_one_client_s_poison_does_not_take_out_the_last_back_end(engine, serve, fault):
    gateway = serve(
        [engine(fault) for _ in range(3)], "--breaker-failures 2 --breaker-cooldown 100"
    )
    assert {gateway.post().status for _ in range(12)} <= {500, 502}
    assert gateway.metric("usable_backends") == 1


def test_error_events_open_the_breaker(engine, serve):
    bad = engine(lambda call: call.stream(token(), b'data: {"error":{"code":500}}\n\n', DONE))
    gateway = serve([bad, engine()], "--policy round-robin --breaker-cooldown 100")
    for _ in range(14):
        gateway.post()
    assert (len(bad.calls), gateway.backend(bad)["state"]) == (5, "broken")


@pytest.mark.parametrize(
    "fault",
    [
        lambda call: call.hang_up(),
        lambda call: (call.start(), call.chunk(b'data: {"cho'), call.hang_up()),
        lambda call: call.send(b"SSH-2.0-OpenSSH\r\n\r\n"),
        lambda call: call.answer(502),
    ],
)
def test_a_failure_before_the_first_byte_is_retried_elsewhere(engine, serve, fault):
    gateway = serve([engine(fault), engine()], "--policy round-robin")
    assert {gateway.post().body for _ in range(4)} == {token() + DONE}
    assert gateway.metric("retries_total") >= 2


def test_retries_stop_when_the_budget_is_spent(engine, serve):
    backends = [engine(lambda call: call.answer(502)) for _ in range(4)]
    gateway = serve(backends, "--retry-budget 0.125 --max-retries 3 --breaker-failures 1000")
    for _ in range(200):
        gateway.post()
    assert sum(len(one.calls) for one in backends) == 200 + 100 + 24
    assert gateway.metric("retries_denied_total") > 100


def test_a_dead_back_end_costs_no_request(engine, serve):
    dead, alive = engine(), engine()
    gateway = serve([dead, alive], "--policy round-robin --health-interval 100")
    dead.kill()
    assert {answer.status for answer in at_once(20, gateway.post)} == {200}
    assert gateway.backend(dead)["state"] == "down"
    alive.kill()
    assert gateway.post().status in (502, 503)
    answer = gateway.post()
    assert (answer.status, answer.code, answer.headers["retry-after"]) == (503, "no_backend", "1")
    assert (gateway.get("/health").status, gateway.get("/live").status) == (503, 200)


@pytest.mark.parametrize("path", ["/v1/chat/completions", "/v1/responses", "/v1/messages"])
@pytest.mark.parametrize("framing", ["chunked", "until it closes"])
def test_a_back_end_killed_mid_stream_gives_an_error_event(engine, serve, path, framing):
    def die(call):
        if framing == "chunked":
            call.start()
            call.chunk(token() + b'data: {"half')
        else:
            call.send(
                b"HTTP/1.0 200 OK\r\ncontent-type: text/event-stream\r\n\r\n" + token() + b"da"
            )
        call.hang_up()

    backends = [engine(die), engine(die)]
    gateway = serve(backends)
    answer = gateway.post(chat(), path)
    events = answer.body.split(b"\n\n")
    assert (events[0] + b"\n\n", len(events)) == (token(), 3)
    assert events[1].startswith(b"data: " if "chat" in path else b"event: error\n")
    assert answer.last_event["error"]["code"] == "backend_lost"
    assert sum(len(one.calls) for one in backends) == gateway.outcomes("backend_lost") == 1


def test_a_body_cut_short_is_not_passed_off_as_whole(engine, serve):
    def die(call):
        call.send(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n2\r\n{}\r\n")
        call.hang_up()

    with pytest.raises(Exception, match="IncompleteRead"):
        serve([engine(die)]).post(chat(stream=False))


def test_streams_have_first_token_and_idle_deadlines_but_no_total(engine, serve):
    def only_ping(call, first=b""):
        call.start()
        call.chunk(first + b": ping\n\n")
        while not call.is_cancelled(within=0.05):
            call.chunk(b": ping\n\n")

    backend = engine(lambda call: call.stream(*[token()] * 40, DONE, gap=0.05))
    flags = (
        "--first-token-timeout 1 --idle-timeout 1 --response-timeout 0.2 --breaker-cooldown 0.01"
    )
    gateway = serve([backend], flags)
    assert gateway.post().body.endswith(DONE)
    backend.behave = lambda call: only_ping(call, token())
    assert "stopped sending" in gateway.post().last_event["error"]["message"]
    for body in (chat(), chat(stream=False)):
        eventually(lambda: gateway.metric("usable_backends"))
        backend.behave = backend.hold_before_token
        answer = gateway.post(body)
        assert (answer.status, answer.code) == (504, "backend_timeout")
    eventually(lambda: backend.cancelled == 2)


def test_an_engine_whose_tokens_have_stopped_is_ejected_though_its_health_passes(engine, serve):
    hung, good = engine(), engine()
    hung.behave = hung.hold_before_token
    gateway = serve([hung, good], "--policy round-robin --stall-timeout 1 --breaker-cooldown 100")
    assert {answer.body for answer in at_once(6, gateway.post)} == {token() + DONE}
    checks = hung.checks
    eventually(lambda: hung.checks > checks + 3)
    at_once(6, gateway.post)
    assert (gateway.backend(hung)["state"], len(hung.calls)) == ("stalled", 3)


def test_a_stall_is_seen_when_every_client_gives_up_early(engine, serve):
    hung = engine()
    hung.behave = hung.hold_before_token
    gateway = serve([hung], "--stall-timeout 1 --breaker-cooldown 100")

    def give_up():
        pending = gateway.begin()
        time.sleep(0.25)
        pending.close()
        return gateway.backend(hung)["state"] == "stalled"

    eventually(give_up)


def test_a_stream_queued_behind_an_unstreamed_answer_is_no_stall(engine, serve):
    backend = engine()
    backend.behave = backend.hold_before_token
    gateway = serve([backend], "--stall-timeout 0.2")
    pending = [gateway.begin(chat(stream=False))]
    eventually(lambda: backend.calls)
    pending.append(gateway.begin())
    time.sleep(1)
    backend.release.set()
    assert {one.finish().status for one in pending} == {200}
    assert "stalled" not in gateway.service.log


def test_unstreamed_timeouts_eject_an_engine_and_a_token_ends_a_stall(engine, serve):
    def pause(call):
        call.start()
        call.chunk(token())
        backend.wait(call)
        while not call.is_cancelled(within=0.02):
            call.chunk(token())

    backend = engine()
    backend.behave = backend.hold_before_token
    gateway = serve([backend], "--response-timeout 0.2 --breaker-cooldown 100")
    assert gateway.post(chat(stream=False)).status == 504
    assert gateway.backend(backend)["state"] == "stalled"

    backend.behave = pause
    gateway = serve([backend], "--stall-timeout 0.5 --breaker-cooldown 100")
    gateway.begin()
    eventually(lambda: gateway.backend(backend)["state"] == "stalled")
    backend.release.set()
    eventually(lambda: gateway.backend(backend)["state"] == "warming")


def test_an_engine_s_token_count_tells_a_long_answer_from_a_stall(engine, serve):
    backend = engine()
    backend.behave, backend.metrics = backend.hold_before_token, vllm_metrics(tokens=0)
    gateway = serve([backend], "--stall-timeout 1 --scrape-interval 0.02")
    gateway.begin(chat(stream=False))
    for count in range(40):
        backend.metrics = vllm_metrics(tokens=count)
        time.sleep(0.05)
    assert "stalled" not in gateway.service.log
    eventually(lambda: gateway.backend(backend)["state"] == "stalled")


def test_a_burst_between_two_scrapes_spreads_out(engine, serve):
    backends = [engine() for _ in range(3)]
    for one, waiting in zip(backends, (0, 3, 6), strict=True):
        one.behave, one.metrics = one.hold_before_token, vllm_metrics(waiting)
    gateway = serve(backends, "--policy least-waiting --scrape-interval 100")
    eventually(lambda: all(one["metrics"] for one in gateway.status()["backends"]))
    crowd(gateway, 30, backends)
    assert [len(one.calls) for one in backends] == [13, 10, 7]


def test_a_burst_with_one_system_prompt_spreads_out_by_default(engine, serve):
    backends = [engine() for _ in range(4)]
    for one in backends:
        one.behave, one.metrics = one.hold_after_token, vllm_metrics()
    gateway = serve(backends, "--scrape-interval 100")
    crowd(gateway, 80, backends, chat("be kind " * 2000))
    counts = [len(one.calls) for one in backends]
    assert sum(counts) == 80
    assert max(counts) <= 1.5 * min(counts) + 9


def test_a_cache_that_can_no_longer_be_read_holds_nothing_back_by_default(engine, serve):
    backend = engine()
    backend.behave = backend.hold_after_token
    backend.metrics = vllm_metrics() + (
        "vllm:kv_cache_usage_perc 0.99\n"
        'vllm:cache_config_info{block_size="16",num_gpu_blocks="999"} 1\n'
    )
    gateway = serve([backend], "--scrape-interval 0.05")
    eventually(lambda: gateway.backend(backend)["metrics"])
    crowd(gateway, 20, [backend], chat("be kind " * 2000))
    assert gateway.status()["held"] > 0
    backend.metrics = None
    eventually(lambda: len(backend.calls) == 20)


def test_stale_metrics_do_not_read_as_saturation(engine, serve):
    silent, other = engine(), engine()
    silent.metrics, other.metrics = vllm_metrics(500), vllm_metrics(5)
    gateway = serve([silent, other], "--policy least-waiting --scrape-interval 0.05")
    eventually(lambda: gateway.backend(silent)["metrics"])
    assert gateway.post().headers["x-tokenyard-backend"] == other.url
    silent.metrics = None
    eventually(lambda: gateway.backend(silent)["metrics"] is None)
    assert {gateway.post().headers["x-tokenyard-backend"] for _ in range(30)} == {silent.url}


def test_a_restarted_back_end_is_not_flooded(engine, serve):
    backends = steady, restarted = engine(), engine()
    for one in backends:
        one.behave = one.hold_after_token
    gateway = serve(backends, "--slow-start 1000")
    restarted.kill()
    eventually(lambda: gateway.backend(restarted)["state"] == "down")
    crowd(gateway, 30, backends)
    restarted.start()
    eventually(lambda: gateway.backend(restarted)["state"] == "warming")
    crowd(gateway, 30, backends)
    assert (len(steady.calls), len(restarted.calls)) == (56, 4)


def test_health_checks_never_reset_counts(engine, serve):
    backend = engine()
    backend.behave = backend.hold_after_token
    gateway = serve([backend], "--policy least-loaded:max_in_flight=3 --slow-start 0")
    pending = crowd(gateway, 3, [backend])
    for backend.health, state in ((503, "down"), (200, "ready")):
        eventually(lambda state=state: gateway.backend(backend)["state"] == state)
        assert gateway.backend(backend)["in_flight"] == 3
    pending += crowd(gateway, 2, [backend])
    assert gateway.status()["held"] == 2
    backend.release.set()
    assert {one.finish().body for one in pending} == {token() + DONE}
    assert gateway.backend(backend)["in_flight"] == 0


def test_held_requests_are_refused_when_their_last_back_end_goes(engine, serve):
    backend = engine()
    backend.behave = backend.hold_after_token
    gateway = serve([backend], "--policy least-loaded:max_in_flight=1 --max-hold 1000")
    crowd(gateway, 1, [backend])
    (held,) = crowd(gateway, 1, [backend])
    backend.health = 503
    assert json.loads(held.finish().body)["error"]["code"] == "no_backend"
