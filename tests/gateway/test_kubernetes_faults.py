"""The gateway before an API server that fails."""

import pytest
from faulty_api import FaultyApi, slice_of
from gateway_client import eventually
from scaling import OUTSIDE_ANY_CLUSTER, REACTIVE, gauges, let_decide, scale

ACT = f"{REACTIVE} --scale-mode act --max-replicas 4 --kube-workload deploy/a"


@pytest.fixture
def cluster(engine, serve):
    made = []

    def start(count, *flags, prepare=lambda api: None):
        engines = [engine() for _ in range(count)]
        for one in engines:
            one.metrics = gauges()
        made.append(FaultyApi(engines))
        prepare(made[-1])
        access = f"--kube-server {made[-1].url} --kube-service a --lease-duration 2"
        return made[-1], engines, serve([], access, *flags, env=OUTSIDE_ANY_CLUSTER)

    yield start
    for api in made:
        api.close()


def backends(gateway):
    return {backend["url"]: backend["state"] for backend in gateway.status()["backends"]}


def test_a_watch_resumes_where_it_was_and_lists_again_when_that_has_expired(cluster, engine):
    api, (first,), gateway = cluster(1)
    second = engine()
    api.events.put({"type": "ADDED", "object": slice_of("new", second, "6")})
    api.events.put({"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": "9"}}})
    api.events.put(None)
    eventually(lambda: api.asked_for_slices() == [None, "5", "9"])
    eventually(lambda: set(backends(gateway)) == {first.url, second.url})

    api.events.put({"type": "ERROR", "object": {"kind": "Status", "code": 410}})
    api.events.put(None)
    eventually(lambda: api.asked_for_slices()[3:] == [None, "5"])
    eventually(lambda: set(backends(gateway)) == {first.url})

    api.slices = [slice_of("new", second)]
    refusals = [410]
    api.refuse = lambda method, resource, query: refusals and refusals.pop()
    api.events.put(None)
    eventually(lambda: api.asked_for_slices()[5:] == ["5", None, "5"])
    eventually(lambda: set(backends(gateway)) == {second.url})
    assert gateway.metric("driver_failures_total") == 0


def test_the_token_is_read_anew_and_kept_if_its_file_goes(cluster, tmp_path):
    token = tmp_path / "token"
    token.write_text("one\n")
    api, _, gateway = cluster(1, "--kube-token-file token --kube-workload deploy/a")
    token.write_text("two\n")
    eventually(lambda: api.calls[-1][2] == "Bearer two")
    token.unlink()
    eventually(lambda: "cannot read the token" in gateway.service.log)
    count = len(api.calls)
    assert eventually(lambda: api.calls[count:])[0][2] == "Bearer two"


def test_an_outage_keeps_the_back_ends_and_changes_nothing(cluster, tmp_path):
    (tmp_path / "bounds.toml").write_text("min-replicas = 3\n")
    api, engines, gateway = cluster(3, ACT, "--config bounds.toml")
    eventually(lambda: scale(gateway).get("role") == "acting")
    api.refuse = lambda *call: 503
    api.events.put(None)
    eventually(lambda: gateway.metric("driver_current") == 0)
    (tmp_path / "bounds.toml").write_text("min-replicas = 1\n")
    gateway.admin("reload")
    assert {after for _, after, _ in let_decide(gateway)} == {3}
    assert scale(gateway)["role"] == "standing_by"
    assert set(backends(gateway)) == {one.url for one in engines}
    assert gateway.post().status == 200
    assert gateway.service.log.count("cannot read the scale: 503 as told") == 1
    gateway.admin("freeze", status=400)

    api.refuse = lambda *call: None
    eventually(lambda: api.scaled)
    let_decide(gateway, 4)
    assert api.scaled == [1]


@pytest.mark.parametrize("listed", [True, False])
def test_no_ready_endpoint_is_not_zero_demand(cluster, listed):
    def spoil(api):
        for one in api.slices:
            one["endpoints"][0]["conditions"]["ready"] = False
        api.slices *= listed

    api, _, gateway = cluster(3, ACT, prepare=spoil)
    assert {after for _, after, _ in let_decide(gateway)} == {3}
    assert (api.scaled, gateway.metric("scale_demand_known")) == ([], 0)
    assert gateway.service.log.count("the Service a has no endpoints") == (not listed)


def test_a_holder_that_cannot_renew_stops_acting(cluster, tmp_path):
    (tmp_path / "bounds.toml").write_text("min-replicas = 1\n")
    api, _, gateway = cluster(1, ACT, "--config bounds.toml")
    eventually(lambda: scale(gateway).get("role") == "acting")
    api.refuse = lambda method, resource, query: resource == "a-scaler" and 500
    eventually(lambda: "lost the lease" in gateway.service.log)
    (tmp_path / "bounds.toml").write_text("min-replicas = 2\n")
    gateway.admin("reload")
    assert let_decide(gateway, 4)[-1][:2] == (1, 2)
    assert api.scaled == []


def test_another_holder_s_clock_is_not_believed(cluster):
    def hold(api, time):
        spec = {"holderIdentity": "other", "leaseDurationSeconds": 2, "renewTime": time}
        api.objects["a-scaler"]["spec"] = spec

    def renew_in_the_past(api):
        api.refuse = lambda *call: hold(api, f"1999-01-01T00:00:00.{len(api.calls):06}Z")

    api, _, gateway = cluster(2, ACT, prepare=renew_in_the_past)
    let_decide(gateway, 14)
    assert "holds the lease" not in gateway.service.log
    assert api.scaled == []

    api.refuse = lambda *call: None
    hold(api, "2999-01-01T00:00:00.000000Z")
    eventually(lambda: api.scaled == [1])


def test_no_count_is_published_until_the_fleet_is_known(cluster):
    def forbid(api):
        api.refuse = lambda *call: 403

    _, _, gateway = cluster(1, REACTIVE, prepare=forbid)
    assert gateway.get("/scale").status == 503
    assert "cannot list endpointslices: 403" in gateway.service.log
