"""What passes through the gateway, and where it goes."""

import json
import ssl
import subprocess
import time

import pytest
from faulty_engine import DONE, token
from gateway_client import CHAT, chat, eventually

ODD_BODY = (
    b' {"model" :"m","stream":true,"x-new":{"a":[1.0e0,NaN]},"messages":[{"role":"user",'
    b'"content":"caf\\u00e9 \\ud83d \xe2\x82\xac"}],"priority":-3,'
    b'"tools":[{"type":"function","function":{"name":"no_parameters"}}]}\n'
)


@pytest.mark.parametrize(
    "path",
    [CHAT, "/v1/completions", "/v1/embeddings", "/v1/responses", "/v1/messages?beta=true"],
)
def test_bodies_and_headers_pass_byte_for_byte(engine, serve, path):
    answer = b'{ "unknown" : [1.50, "\\u0041"] }'
    backend = engine(lambda call: call.answer(200, answer, "x-engine: 1\r\nkeep-alive: 5\r\n"))
    headers = {"x-custom": "a", "connection": "x-hop", "x-hop": "b", "x-request-id": "mine"}
    result = serve([backend]).post(ODD_BODY, path, headers=headers, key="theirs")
    assert (result.status, result.body) == (200, answer)
    assert (result.headers["x-engine"], result.headers["keep-alive"]) == ("1", None)
    assert result.headers["x-request-id"] == "mine"
    (call,) = backend.calls
    assert (call.path, call.body) == (path, ODD_BODY)
    assert "x-hop" not in call.headers
    assert (
        call.headers.items()
        >= {
            "x-custom": "a",
            "x-request-id": "mine",
            "authorization": "Bearer theirs",
            "x-forwarded-for": "127.0.0.1",
        }.items()
    )


USAGE = b'data: {"choices":[],"usage":{"prompt_tokens":70,"completion_tokens":9}}\n\n'
ERROR = b'data: {"error":{"message":"out of memory","code":500}}\n\n'


@pytest.mark.parametrize(
    ("stream", "outcome"),
    [
        (token() + b": ping\n\n" + token("é") + USAGE + DONE, "completed"),
        ((token() + USAGE + DONE).replace(b"\n", b"\r\n"), "completed"),
        (token() + USAGE + DONE.strip(), "completed"),
        (token() + USAGE.strip(), "completed"),
        (token() + ERROR + DONE, "backend_error"),
        (token() + ERROR.strip(), "backend_error"),
    ],
)
def test_streams_pass_and_are_understood_however_they_are_split(engine, serve, stream, outcome):
    backend = engine()
    gateway = serve([backend])
    for size in (len(stream), 7, 1):
        pieces = [stream[i : i + size] for i in range(0, len(stream), size)]
        backend.behave = lambda call, pieces=pieces: call.stream(*pieces, gap=0.0005)
        assert gateway.post().body == stream
    assert gateway.outcomes(outcome) == gateway.metric("requests_total") == 3
    assert gateway.metric("output_tokens_total") == (27 if outcome == "completed" else 0)


def test_an_event_is_sent_on_before_the_next_comes(engine, serve):
    backend = engine()
    backend.behave = backend.hold_after_token
    pending = serve([backend]).begin()
    assert pending.head().read(len(token())) == token()
    backend.release.set()
    assert pending.finish().body == DONE


def test_connections_to_a_back_end_are_kept_and_stale_ones_replaced(engine, serve):
    backend = engine()
    gateway = serve([backend], "--health-interval 100 --scrape-interval 100 --max-retries 0")
    for _ in range(10):
        gateway.post()
    assert len({call.connection for call in backend.calls}) <= 2

    used = {call.connection for call in backend.calls}
    backend.behave = lambda call: call.hang_up() if call.connection in used else call.answer()
    assert gateway.post().status == 200
    assert gateway.metric("backend_attempts_total", outcome="backend_lost") == 0


def test_large_bodies_pass_both_ways(engine, serve):
    backend = engine(lambda call: call.answer(200, call.body))
    body = json.dumps(chat("word " * 4_000_000, stream=False)).encode()
    gateway = serve([backend])
    assert gateway.post(body).body == body
    assert gateway.post(iter([body[:9], body[9:70_000], body[70_000:]])).body == body
    assert gateway.metric("buffered_bytes") == 0


def test_models_and_adapters_go_to_the_back_ends_that_list_them(engine, serve):
    plain, tuned, other = engine(), engine(adapters=["sql"]), engine(models=["org/n", "alias"])
    gateway = serve([plain, tuned, other], "--policy round-robin")
    listed = [model["id"] for model in gateway.get("/v1/models").json()["data"]]
    assert listed == ["m", "org/n", "alias", "sql"]
    assert gateway.get("/v1/models/org%2Fn").json()["id"] == "org/n"
    for model in ["m"] * 4 + ["sql"] * 4 + ["org/n", "alias"]:
        assert gateway.post(chat(model=model)).status == 200
    assert [len(one.calls) for one in (plain, tuned, other)] == [2, 6, 2]
    assert gateway.post(chat(model="none")).code == "model_not_found"
    assert gateway.post(b"not JSON").status == 400

    plain.adapters.append("new")
    eventually(lambda: "new" in gateway.backend(plain)["models"])
    assert gateway.post(chat(model="new")).headers["x-tokenyard-backend"] == plain.url
    tuned.kill()
    eventually(lambda: gateway.backend(tuned)["state"] == "down")
    assert gateway.post(chat(model="sql")).code == "no_backend"


@pytest.mark.parametrize("policy", ["adaptive", "policies/adaptive.c"])
def test_a_request_that_waits_for_its_adapter_holds_up_no_other(engine, serve, root, policy):
    plain, tuned = engine(), engine(adapters=["sql"])
    tuned.behave = tuned.hold_after_token
    policy = root / policy if "/" in policy else policy
    gateway = serve([plain, f"{tuned.url},max-running=1"], "--policy", policy)
    gateway.begin(chat(model="sql")).head()
    gateway.begin(chat(model="sql"))
    eventually(lambda: gateway.status()["held"] == 1)
    assert gateway.post(chat("a longer prompt " * 20)).status == 200
    assert (len(plain.calls), len(tuned.calls)) == (1, 1)


def test_an_alias_of_two_models_is_shared_and_fails_over(engine, serve):
    backends = blue, green = engine(models=["v1", "m"]), engine(models=["v2", "m"])
    for one in backends:
        one.behave = one.hold_after_token
    gateway = serve(backends)
    for _ in range(10):
        gateway.begin().head()
    assert (len(blue.calls), len(green.calls)) == (5, 5)
    blue.behave, green.behave = (lambda call: call.answer(502)), (lambda call: call.answer())
    assert {gateway.post().status for _ in range(8)} == {200}
    assert gateway.backend(blue)["state"] == "broken"


def test_a_model_that_is_not_up_yet_is_not_answered_by_another(engine, serve):
    up, loading = engine(), engine()
    loading.health = 503
    gateway = serve([up, f"{loading.url},model=big"])
    assert gateway.post(chat(model="big")).code == "no_backend"
    assert not up.calls


def test_a_single_model_s_engine_judges_what_the_gateway_cannot(engine, serve):
    backend = engine(lambda call: call.answer(400, b'{"detail":"theirs"}'))
    gateway = serve([backend])
    for body in (chat(model="other"), b"{broken", b""):
        assert gateway.post(body).body == b'{"detail":"theirs"}'


def test_an_engine_s_other_routes_are_not_reachable(engine, serve):
    backend = engine()
    gateway = serve([backend])
    for path in (
        "/sleep",
        "/v1/load_lora_adapter",
        "/v1/responses/../../sleep",
        "/v1/responses/..",
    ):
        assert gateway.post({}, path).status == 404
    assert gateway.get(CHAT).status == 405
    assert not backend.calls


def test_a_stored_response_is_found_again_and_only_by_its_tenant(engine, serve):
    backends = [engine(lambda call, n=n: call.answer(200, {"id": f"resp_{n}"})) for n in range(3)]
    gateway = serve(backends, "--policy round-robin --api-key a:tenant=one b:tenant=two")
    name = gateway.post({"input": "hi"}, "/v1/responses", key="a").json()["id"]
    later = {"input": "more", "previous_response_id": name}
    assert gateway.post(later, "/v1/responses", key="a").json()["id"] == name
    assert gateway.get(f"/v1/responses/{name}", key="a").json()["id"] == name
    assert gateway.get(f"/v1/responses/{name}", key="b").status == 404
    for body in (json.dumps(later), json.dumps(later).replace("s_r", "s\\u005fr")):
        assert gateway.post(body.encode(), "/v1/responses", key="b").status == 404
    assert gateway.post(json.dumps(later).encode("utf-16"), "/v1/responses", key="b").status == 400


def test_calls_that_take_no_room_pass_the_queue(engine, serve):
    backend = engine(lambda call: call.answer(200, {"id": "resp_1"}))
    gateway = serve([f"{backend.url},max-running=1"])
    gateway.post({"input": "hi"}, "/v1/responses")
    backend.behave = backend.hold_after_token
    gateway.begin().head()
    gateway.begin()
    eventually(lambda: gateway.status()["held"] == 1)
    backend.behave = lambda call: call.answer()
    assert gateway.post(b"", "/v1/responses/resp_1/cancel").status == 200
    assert gateway.post(chat(), "/v1/messages/count_tokens").status == 200
    assert gateway.status()["held"] == 1


def test_prefix_aware_routing_follows_the_text(engine, serve):
    gateway = serve([engine() for _ in range(4)], "--policy prefix-aware")
    for topic in "abc":
        answers = [gateway.post(chat(f"{topic} " * 3000 + str(turn))) for turn in range(5)]
        assert len({answer.headers["x-tokenyard-backend"] for answer in answers}) == 1


def test_keys_carry_a_tenant_and_a_class_and_stay_at_the_gateway(engine, serve, tmp_path):
    digest = "2bd806c97f0e00af1a1fc3328fa763a9269723c8db8fac4f93af71db186d6e90"  # Of "alice".
    keys = f"\ufeff# Ours\r\nsha256={digest}:tenant=A\r\n\r\nbob:tenant=B:class=Batch # Night\r\n"
    (tmp_path / "keys").write_text(keys)
    backend = engine()
    gateway = serve(
        [backend],
        "--api-key-file keys --class chat batch:priority=5 --scheduling-policy priority",
        "--access-log access",
        env={"TOKENYARD_BACKEND_API_KEY": "inner\n"},
    )
    assert gateway.service.ready["policy"] == "urgent-first"
    for answer in (gateway.post(), gateway.post(key=digest), gateway.get("/v1/models")):
        assert (answer.status, answer.code) == (401, "invalid_api_key")
    assert gateway.post({}, "/v1/messages").json()["type"] == "error"
    assert gateway.get("/health").status == 200

    gateway.post(b'{"model":"m"}', headers={"x-api-key": "alice"})
    gateway.post(ODD_BODY, key="bob", headers={"x-tokenyard-class": "chat"})
    assert gateway.post(b"[]", key="bob").status == 400
    assert [call.body for call in backend.calls] == [
        b'{"model":"m","priority":0}',
        ODD_BODY.replace(b'"priority":-3', b'"priority":5'),
    ]
    for call in backend.calls:
        assert (call.headers["authorization"], call.headers.get("x-api-key")) == (
            "Bearer inner",
            None,
        )
    gateway.service.stop()
    lines = [json.loads(line) for line in (tmp_path / "access").read_text().splitlines()]
    served = [(line["tenant"], line["class"]) for line in lines if line["status"] == 200]
    assert served == [("A", "chat"), ("B", "batch")]
    assert "alice" not in gateway.service.log + (tmp_path / "access").read_text()


def certificate(folder, name, subject):
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    files = f"-keyout {name}.key -out {name}.pem -addext subjectAltName={subject}"
    subprocess.run([*command.split(), *files.split()], cwd=folder, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / f"{name}.pem", folder / f"{name}.key")
    return context


def test_tls_on_both_sides_with_the_back_end_s_name_checked(engine, serve, tmp_path):
    def echo(call):
        time.sleep(0.01)
        call.stream(token(call.body.decode()), DONE)

    certificate(tmp_path, "front", "IP:127.0.0.1")
    good = engine(echo, tls=certificate(tmp_path, "good", "IP:127.0.0.1,DNS:localhost"))
    misnamed = engine(tls=certificate(tmp_path, "misnamed", "DNS:other.invalid"))
    stranger = engine(tls=certificate(tmp_path, "stranger", "IP:127.0.0.1"))
    trusted = [(tmp_path / f"{name}.pem").read_text() for name in ("good", "misnamed")]
    (tmp_path / "ca.pem").write_text("".join(trusted))
    gateway = serve(
        [f"https://localhost:{good.port}/v1", misnamed, stranger],
        "--tls-cert front.pem --tls-key front.key --backend-ca ca.pem",
        tls=ssl.create_default_context(cafile=tmp_path / "front.pem"),
    )
    assert gateway.url.startswith("https://")
    body = json.dumps(chat("x" * 3_000_000))
    assert gateway.post(body.encode()).body == token(body) + DONE
    assert gateway.backend(misnamed)["state"] == gateway.backend(stranger)["state"] == "down"
    eventually(lambda: "IP address mismatch" in gateway.service.log)
