"""Policies, the admin API, reloading and draining."""

import json
import os
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from faulty_engine import DONE, token
from gateway_client import ADMIN_TOKEN, at_once, eventually

BODIES = {
    "first": "ty_dispatch(view, 0, 0, decision);",
    "last": "ty_dispatch(view, 0, view->replicas.count - 1, decision);",
    "trap": "__builtin_trap();",
    "out_of_fuel": "for (volatile int i = 0;; i = i + 1) {}",
    "bad_answer": "ty_dispatch(view, 0, 99, decision);",
    "starvation": "",
}


@pytest.fixture
def policy(tokenyard, tmp_path):
    """Writes NAME.c and NAME.wasm, and returns the module."""

    def build(name):
        (tmp_path / f"{name}.c").write_text(
            f'#include <tokenyard/policy.h>\nTY_POLICY(.name = "{name}", .summary = "a test");\n'
            "void ty_route(const ty_view* view, void* state, ty_route_decision* decision) {\n"
            f"  (void)view, (void)state, (void)decision;\n  {BODIES[name]}\n}}\n"
        )
        tokenyard.run(f"policy build {name}.c --out {name}.wasm")
        return (tmp_path / f"{name}.wasm").read_bytes()

    return build


def name_of(seat):
    return seat and seat["name"].split("@")[0]


def chosen(gateway, count=6):
    return {answer.headers["x-tokenyard-backend"] for answer in at_once(count, gateway.post)}


def test_a_module_needs_no_compiler_and_a_source_is_compiled(engine, serve, policy):
    backends = [engine(), engine()]
    policy("first")
    assert len(chosen(serve(backends, "--policy first.wasm", env={"PATH": "/nowhere"}))) == 1
    assert len(chosen(serve(backends, "--policy first.c"))) == 1


@pytest.mark.parametrize("fault", ["trap", "out_of_fuel", "bad_answer", "starvation"])
def test_a_bad_module_gives_way_to_the_last_good_one(engine, serve, policy, fault):
    module = policy(fault)
    gateway = serve([engine(), engine()], f"--policy {fault}.wasm --starvation-timeout 0.2")
    assert {answer.body for answer in at_once(8, gateway.post)} == {token() + DONE}
    assert name_of(gateway.status()["policy"]) == "adaptive"

    gateway.admin("policy", policy("first"))
    for seat in ("policy", "canary?share=1"):
        gateway.admin(seat, module)
        assert {answer.status for answer in at_once(8, gateway.post)} == {200}
        status = gateway.status()
        assert (name_of(status["policy"]), status["canary"]) == ("first", None)
    assert gateway.metric("policy_faults_total", kind=fault) == 3
    eventually(lambda: gateway.service.log.count("is taken out") == 3)


def test_swaps_under_load_fail_no_request(engine, serve, policy):
    gateway = serve([engine(), engine()])
    choices = [policy("first"), {"policy": "prefix-aware:miss_weight=2"}, policy("last")]
    done = threading.Event()

    def load():
        bodies = set()
        while not done.is_set():
            bodies.add(gateway.post().body)
        return bodies

    with ThreadPoolExecutor(4) as pool:
        clients = [pool.submit(load) for _ in range(4)]
        try:
            for turn in range(60):
                gateway.admin("policy", choices[turn % 3])
        finally:
            done.set()
    assert set.union(*(client.result() for client in clients)) == {token() + DONE}
    assert gateway.metric("policy_swaps_total") == 60


def test_shadow_canary_promote_and_roll_back(engine, serve, policy):
    gateway = serve([engine(), engine()])
    gateway.admin("policy", policy("first"))
    main = chosen(gateway)
    gateway.admin("shadow", policy("last"))
    assert chosen(gateway) == main
    assert gateway.metric("shadow_decisions_total", agreed="false") == 6
    gateway.admin("shadow", policy("trap"))
    assert chosen(gateway) == main
    assert gateway.status()["shadow"] is None

    gateway.admin("canary", {"policy": "last.wasm", "share": 0.25})
    others = sum(gateway.post().headers["x-tokenyard-backend"] not in main for _ in range(200))
    assert 30 < others == gateway.metric("requests_total", seat="canary") < 70
    assert name_of(gateway.admin("promote")["policy"]) == "last"
    assert not chosen(gateway) & main
    assert [name_of(gateway.admin("rollback")["policy"]) for _ in range(2)] == [
        "first",
        "adaptive",
    ]
    for route, body in [
        ("rollback", None),
        ("promote", None),
        ("policy", b"\0asm\1\0\0\0junk"),
        ("policy", {"policy": "no-such"}),
        ("canary", {"policy": "random", "share": 5}),
        ("backends", {"url": "ftp://x"}),
        ("drain", b"[1"),
    ]:
        assert gateway.admin(route, body, status=400)["error"]["message"]
    assert name_of(gateway.status()["policy"]) == "adaptive"


def test_the_admin_api_needs_its_token(engine, serve):
    gateway = serve([engine()], "--api-key client --admin-port 0")
    for key in (None, "client", ADMIN_TOKEN + "x"):
        assert gateway.get("/admin/status", key=key, port=gateway.admin_port).status == 401
    assert gateway.post(key=ADMIN_TOKEN).status == 401
    for path in ("/admin/status", "/metrics"):
        assert gateway.get(path, key=ADMIN_TOKEN).status == 404
    assert gateway.post(key="client", port=gateway.admin_port).status == 404
    closed = serve([engine()], env={"TOKENYARD_ADMIN_TOKEN": ""})
    assert closed.get("/admin/status", headers={"authorization": "Bearer "}).code == "admin_off"


def test_back_ends_are_added_drained_and_removed_under_load(engine, serve):
    old, new = engine(), engine()
    old.behave = old.hold_after_token
    gateway = serve([old])
    pending = gateway.begin()
    pending.head()
    gateway.admin("backends", {"url": new.url})
    eventually(lambda: gateway.metric("usable_backends") == 2)
    gateway.admin("drain", {"url": old.url})
    assert (chosen(gateway), gateway.backend(old)["state"]) == ({new.url}, "draining")
    gateway.admin("backends", {"url": old.url}, method="DELETE")
    old.release.set()
    assert pending.finish().body == token() + DONE
    eventually(lambda: len(gateway.status()["backends"]) == 1)
    gateway.admin("reset")
    eventually(lambda: gateway.get("/health").status == 200)
    assert chosen(gateway) == {old.url}


def test_changes_reach_other_gateways_and_survive_a_kill(engine, serve, policy, tmp_path):
    backends, added = [engine(), engine()], engine()
    first, second = (serve(backends, "--state-dir shared") for _ in range(2))
    first.admin("policy", policy("last"))
    second.admin("backends", {"url": f"{added.url},speed=2"})
    first.admin("drain", {"url": backends[0].url})
    second.admin("canary", {"policy": "random", "share": 0.5})
    first.service.stop(signal.SIGKILL, status=-signal.SIGKILL)
    (tmp_path / "last.wasm").unlink()

    for gateway in (second, serve(backends, "--state-dir shared")):
        status = gateway.status()
        assert (name_of(status["policy"]), name_of(status["canary"])) == ("last", "random")
        assert gateway.backend(backends[0])["state"] == "drained"
        assert len(status["backends"]) == 3
    gateway.admin("rollback")
    eventually(lambda: name_of(second.status()["policy"]) == "adaptive")
    assert not list((tmp_path / "shared" / "modules").iterdir())


def test_a_state_file_of_version_1_is_read_and_a_bad_one_named(engine, serve, tokenyard, tmp_path):
    state = tmp_path / "kept" / "state.json"
    state.parent.mkdir()
    state.write_text('{"version": 1, "replaces": "adaptive", "policies": ["random"]}')
    assert serve([engine()], "--state-dir kept").service.ready["policy"] == "random"
    changed = serve([engine()], "--state-dir kept --policy round-robin")
    assert changed.service.ready["policy"] == "round-robin"
    for text, words in [('{"version": 2}', "newer"), ('{"version": 1, "added": 3}', "state.json")]:
        state.write_text(text)
        assert words in tokenyard.error("serve --port 0 --state-dir kept")


@pytest.mark.parametrize("how", ["signal", "watch"])
def test_the_file_is_reloaded_and_a_bad_one_changes_nothing(engine, serve, tmp_path, how):
    old, new = engine(), engine()
    old.behave = old.hold_after_token
    config = tmp_path / "gateway.toml"
    config.write_text(f'backend = ["{old.url}"]\napi-key = ["one"]\n')
    gateway = serve([], "--config gateway.toml --access-log access", "--watch" * (how == "watch"))

    def rewrite(text):
        config.write_text(text)
        if how == "signal":
            gateway.service.process.send_signal(signal.SIGHUP)

    pending = gateway.begin(key="one")
    pending.head()
    rewrite('backend = ["nowhere:0"]\n')
    eventually(lambda: "gateway.toml:1" in gateway.service.log)
    assert (gateway.metric("config_current"), gateway.post().status) == (0, 401)

    (tmp_path / "access").rename(tmp_path / "access.1")
    rewrite(
        f'[serve]\nbackend = "{new.url}"\npolicy = "random"\n'
        'class = ["a", "b:priority=1"]\napi-key = ["two:class=b"]\n'
    )
    eventually(lambda: gateway.post(key="two").status == 200)
    assert (gateway.post(key="one").status, name_of(gateway.status()["policy"])) == (401, "random")
    old.release.set()
    assert pending.finish().body == token() + DONE
    eventually(lambda: '"class":"b"' in (tmp_path / "access").read_text())


def test_a_reload_cannot_open_the_gateway_or_hang_it(engine, serve, tmp_path):
    config = tmp_path / "gateway.toml"
    config.write_text('api-key = ["one"]\n', encoding="utf-16")
    gateway = serve([engine()], "--config gateway.toml")
    os.mkfifo(tmp_path / "unread")
    for text, words in [
        ("", "no API keys left"),
        ('api-key = ["two"]\naccess-log = "no/folder"', "no/folder"),
        ('api-key = ["two"]\naccess-log = "unread"', "unread"),
    ]:
        config.write_text(text)
        assert words in gateway.admin("reload", status=400)["error"]["message"]
        assert [gateway.post(key=key).status for key in (None, "one", "two")] == [401, 200, 401]

    (tmp_path / "gateway.toml.state" / "state.json").write_text("{")
    gateway.admin("reset")
    shutil.rmtree(tmp_path / "gateway.toml.state")
    config.write_text('api-key = ["two"]')
    gateway.admin("reload")
    assert gateway.post(key="two").status == 200


def test_a_class_that_a_reload_removes_no_longer_outranks_the_rest(engine, serve, tmp_path):
    backend = engine()
    backend.behave = backend.hold_before_token
    (tmp_path / "gateway.toml").write_text("")
    gateway = serve([backend], "--config gateway.toml")
    (tmp_path / "gateway.toml").write_text('class = ["web:priority=1", "batch:priority=2"]')
    gateway.admin("reload")
    for _ in range(16):
        gateway.begin()
    eventually(lambda: len(backend.calls) == 16)
    assert gateway.outcomes("held_too_long") == 0


def test_sigterm_lets_streams_and_held_requests_finish(engine, serve):
    backend = engine()
    backend.behave = backend.hold_after_token
    gateway = serve([backend], "--policy least-loaded:max_in_flight=1 --drain-timeout 100")
    pending = [gateway.begin(), gateway.begin()]
    idle = gateway.socket()
    eventually(lambda: gateway.status()["held"] == 1)
    gateway.service.process.terminate()
    assert idle.recv(1) == b""
    with pytest.raises(ConnectionRefusedError):
        gateway.post()
    backend.release.set()
    assert {one.finish().body for one in pending} == {token() + DONE}
    assert gateway.service.process.wait(60) == 0
    gateway.service.stop()


def test_a_drain_fails_health_first_and_ends_what_outlasts_it(engine, serve):
    backend = engine()
    backend.behave = backend.hold_after_token
    gateway = serve([backend], "--drain-delay 2 --drain-timeout 0.1")
    gateway.service.process.terminate()
    eventually(lambda: gateway.get("/health").status == 503)
    assert gateway.post().last_event["error"]["code"] == "shutting_down"
    assert gateway.service.process.wait(60) == 0
    gateway.service.stop()


def test_the_access_log_has_a_line_of_json_whatever_the_client_sends(engine, serve, tmp_path):
    backend = engine()
    gateway = serve([backend], "--access-log access")
    model = 'a"b\n\\\u2028'
    answer = gateway.post({"model": model, "stream": True}, headers={"x-tokenyard-tenant": '\xff"'})
    gateway.service.stop()
    line = json.loads((tmp_path / "access").read_bytes())
    assert (
        line.items()
        >= {
            "request_id": answer.headers["x-request-id"],
            "backend": backend.url,
            "policy": "adaptive",
            "outcome": "completed",
            "model": model,
            "tenant": '\ufffd"',
        }.items()
    )
    assert 0 <= line["queue_ms"] <= line["ttft_ms"] <= line["e2el_ms"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("", "no back ends"),
        ("--backend 127.0.0.1:1 127.0.0.1:1/v1", "twice"),
        ("--backend http://127.0.0.1:99999", "port"),
        ("--backend 127.0.0.1:1,http://127.0.0.1:2", "one back end at a time"),
        ("--backend 127.0.0.1:1,key-env=NO_SUCH_VARIABLE", "NO_SUCH_VARIABLE"),
        ("--backend 127.0.0.1:1 --api-key secret:class=gold", "gold"),
        ("--backend 127.0.0.1:1 --api-key x:secret", "none of tenant, class"),
        ("--backend 127.0.0.1:1 --api-key-file /dev/null", "no keys"),
        ("--backend 127.0.0.1:1 --tls-cert none.pem", "none.pem"),
        ("--backend 127.0.0.1:1 --policy none.c", "none.c"),
        ("--backend 127.0.0.1:1 --record no/folder", "no/folder"),
    ],
)
def test_bad_flags_are_named(tokenyard, flags, words):
    message = tokenyard.error("serve --port 0", flags)
    assert words in message
    assert "secret" not in message


def test_it_binds_loopback_and_names_a_port_in_use(engine, serve, tokenyard):
    backend = engine()
    gateway = serve([backend])
    assert gateway.url.startswith("http://127.0.0.1:")
    assert "in use" in tokenyard.error(f"serve --port {gateway.port} --backend {backend.url}")
