"""The manifests of `plan --save-dir` on a real API server, with its controllers and RBAC.

Each gateway has the arguments of its manifest and the token of its service account.
"""

import contextlib
import itertools
import json
import signal

import pytest
from control_plane import ControlPlane, Nodes
from gateway_client import ADMIN_TOKEN, Gateway, at_once, eventually
from scaling import BRISK, CAPACITY, decisions, gauges, let_decide, scale

pytestmark = pytest.mark.full

LOAD = "--input-len 1024 --output-len 32 --request-rate 2 --ttft 5000 --tpot 200 --pools never"
SMALL = "--model qwen3-8b --gpu h100 --tp 1 --pp 1 --max-num-seqs 32 --max-num-batched-tokens 2048"
WIDE = "--model llama-3.1-405b --gpu h100 --tp 8 --pp 2 --max-num-seqs 32 --max-model-len 8192"
NAME = "qwen3-8b-llm"
SPACES = (f"test-{number}" for number in itertools.count())


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    made = ControlPlane(tmp_path_factory.mktemp("kubernetes"))
    try:
        made.start()
        yield made
    finally:
        made.kill()


class Site:
    """A namespace with a plan in it."""

    def __init__(self, plane, tokenyard, engine, stack):
        self.plane, self.tokenyard, self.engine, self.stack = plane, tokenyard, engine, stack
        self.space = next(SPACES)
        self.folder = tokenyard.folder / "plan"
        self.bounds = tokenyard.folder / "bounds.toml"
        self.gateways = []
        plane.kubectl("create", "namespace", self.space)

    def kubectl(self, *words, **options):
        return self.plane.kubectl("--namespace", self.space, *words, **options)

    def get(self, what):
        return json.loads(self.kubectl("get", what, "--output", "json"))

    def edit(self, file, old, new):
        text = (self.folder / file).read_text()
        assert old in text
        (self.folder / file).write_text(text.replace(old, new))

    def apply(self, name=NAME, resource="deployments", api="apps/v1"):
        self.name = name
        self.scale = f"/apis/{api}/namespaces/{self.space}/{resource}/{name}/scale"
        self.kubectl("apply", "--kustomize", self.folder, "--validate=strict")
        token = self.kubectl("create", "token", f"{name}-gateway")
        (self.tokenyard.folder / "token").write_text(token)
        selector = f"app.kubernetes.io/name={name}"
        self.nodes = Nodes(self.plane, self.space, f"{name}-engines", selector, self.start_engine)
        self.stack.enter_context(self.nodes)
        self.want(self.replicas())

    def start_engine(self):
        made = self.engine()
        made.metrics = gauges()
        return made

    def replicas(self):
        return self.plane.ask("GET", self.scale)["spec"].get("replicas", 0)

    def annotations(self):
        pods = self.plane.ask("GET", self.nodes.pods)["items"]
        return {pod["metadata"]["name"]: pod["metadata"].get("annotations", {}) for pod in pods}

    def draining(self):
        return [name for name, notes in self.annotations().items() if "tokenyard/draining" in notes]

    def want(self, least):
        """The engines are idle, so the lower bound is what the fleet comes to."""
        self.bounds.write_text(f"min-replicas = {least}\n")
        for gateway in self.gateways:
            if gateway.service.process.poll() is None:
                gateway.admin("reload")

    def serve(self, *flags):
        template = self.get(f"statefulset/{self.name}-gateway")["spec"]["template"]
        shipped = template["spec"]["containers"][0]["args"]
        service = self.tokenyard.start(
            "serve",
            [word.replace("$$", "$") for word in shipped if not word.startswith("--min-replicas")],
            f"--port 0 --admin-port 0 --state-dir state-{len(self.gateways)} --drain-delay 0",
            "--health-interval 0.1 --drain-timeout 1 --slow-start 0 --lease-duration 3",
            f"--kube-namespace {self.space} --kube-token-file token --config bounds.toml",
            ["--kube-ca", self.plane.ca],
            f"{CAPACITY} {BRISK}",
            *flags,
            env={
                "KUBERNETES_SERVICE_HOST": "127.0.0.1",
                "KUBERNETES_SERVICE_PORT": str(self.plane.port),
                "TOKENYARD_ADMIN_TOKEN": ADMIN_TOKEN,
            },
        )
        self.gateways.append(self.stack.enter_context(contextlib.closing(Gateway(service))))
        return self.gateways[-1]

    def act(self, *flags):
        gateway = self.serve("--scale-mode act", *flags)
        eventually(lambda: states(gateway).count("ready") == self.replicas() - len(self.draining()))
        return gateway

    def keep_busy(self):
        """As if by other clients. Returns the pod with the least to do."""
        eventually(lambda: len(self.nodes.engines) == self.replicas())
        for running, name in enumerate(sorted(self.nodes.engines), 1):
            self.nodes.engines[name].metrics = gauges(running=running)
        return min(self.nodes.engines)


def states(gateway):
    return sorted(backend["state"] for backend in gateway.status()["backends"])


def role(gateway):
    return scale(gateway).get("role")


@pytest.fixture
def site(plane, engine, tokenyard, optimised):
    with contextlib.ExitStack() as stack:
        made = Site(plane, tokenyard, engine, stack)
        made.plan = lambda *flags: optimised.run("plan", LOAD, "--save-dir plan", *flags)
        made.plan(SMALL, "--replicas 3")
        yield made
    for gateway in made.gateways:
        assert "forbidden" not in gateway.service.log


def test_as_shipped_it_follows_the_endpoints_and_only_recommends(site):
    site.apply()
    site.want(1)
    gateway = site.serve()
    eventually(lambda: states(gateway) == ["ready"] * 3)
    eventually(lambda: scale(gateway)["desired_replicas"] == 1)
    assert (site.replicas(), site.draining()) == (3, [])
    assert not site.get(f"lease/{NAME}-scaler")["spec"]

    name, going = min(site.nodes.engines.items())
    for one in site.nodes.engines.values():
        one.behave = one.hold_after_token
    streams = [gateway.begin() for _ in range(3)]
    assert going.url in {stream.head().headers["x-tokenyard-backend"] for stream in streams}
    site.nodes.lingering.add(name)
    site.kubectl("delete", "pod", name, "--wait=false")
    eventually(lambda: states(gateway) == ["draining"] + ["ready"] * 3)
    for one in site.nodes.engines.values():
        one.release.set()
    assert all(stream.finish().body.endswith(b"[DONE]\n\n") for stream in streams)


def test_the_role_allows_nothing_more(site):
    site.apply()
    account = f"--as=system:serviceaccount:{site.space}:{NAME}-gateway"
    for words in ("delete pods", "get secrets", f"patch deployments/{NAME}", "patch leases/other"):
        with pytest.raises(AssertionError):
            site.kubectl("auth", "can-i", *words.split(), account)
    assert site.kubectl("auth", "can-i", "patch", f"leases/{NAME}-scaler", account) == "yes\n"


def test_the_pod_that_a_deployment_loses_is_the_one_that_all_gateways_drained(site):
    site.apply()
    idlest = site.keep_busy()
    site.kubectl("annotate", "pod", idlest, "controller.kubernetes.io/pod-deletion-cost=-5")
    gateways = [site.act(), site.act()]
    assert sorted(map(role, gateways)) == ["acting", "standing_by"]
    site.want(2)
    eventually(lambda: all(states(one) == ["drained", "ready", "ready"] for one in gateways))
    let_decide(gateways[0])
    assert (site.replicas(), site.draining()) == (3, [idlest])

    site.want(4)
    eventually(lambda: all(states(one) == ["ready"] * 4 for one in gateways))
    assert site.annotations()[idlest] == {"controller.kubernetes.io/pod-deletion-cost": "-5"}

    # The controller, left to itself, would take the youngest.
    site.kubectl("annotate", "pod", idlest, "controller.kubernetes.io/pod-deletion-cost-")
    for name, one in site.nodes.engines.items():
        one.metrics = gauges(running=1 if name == idlest else 2)
    let_decide(gateways[0], 2)
    site.want(3)
    eventually(lambda: site.draining() == [idlest])
    site.nodes.engines[idlest].metrics = gauges()
    eventually(lambda: site.nodes.removed)
    let_decide(gateways[0])
    assert (site.replicas(), site.nodes.removed) == (3, [(idlest, True)])
    assert "scaled" not in gateways[1].service.log


def test_an_unready_pod_does_not_block_a_shrink_and_goes_first(site):
    site.apply()
    site.keep_busy()
    gateway = site.act()
    busiest = max(site.nodes.engines)
    site.nodes.unready.add(busiest)
    eventually(lambda: states(gateway) == ["ready"] * 2)
    site.want(2)
    eventually(lambda: site.nodes.removed)
    assert (site.replicas(), site.nodes.removed) == (2, [(busiest, True)])


def test_a_stateful_set_loses_its_highest_ordinal_when_its_drain_runs_out(site):
    site.edit("engine.yaml", "kind: Deployment", "kind: StatefulSet")
    site.edit("engine.yaml", "progressDeadlineSeconds: 3600", "podManagementPolicy: Parallel")
    for file in ("rbac.yaml", "gateway.yaml"):
        site.edit(file, "deployments/", "statefulsets/")
    site.apply(resource="statefulsets")
    site.keep_busy()
    site.act("--replica-drain-timeout 1")
    site.want(2)
    eventually(lambda: site.nodes.removed)
    assert (site.replicas(), site.nodes.removed) == (2, [(f"{NAME}-2", True)])


def test_a_leader_worker_set_is_scaled_through_its_subresource(site):
    """Its controller is not here. What that would make is a StatefulSet of leaders."""
    group, name = "leaderworkerset.x-k8s.io", "llama-3-1-405b-llm"
    paths = {
        "specReplicasPath": ".spec.replicas",
        "statusReplicasPath": ".status.replicas",
        "labelSelectorPath": ".status.hpaPodSelector",
    }
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": "v1", "served": True, "storage": True, "schema": schema}
    definition = {
        "metadata": {"name": f"leaderworkersets.{group}"},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"plural": "leaderworkersets", "kind": "LeaderWorkerSet"},
            "versions": [version | {"subresources": {"scale": paths}}],
        },
    }
    site.plane.ask("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)
    site.plan(WIDE, "--replicas 2")
    site.kubectl("wait", "--for=condition=established", f"crd/leaderworkersets.{group}")
    site.apply(name, "leaderworkersets", f"{group}/v1")
    templates = site.get(f"leaderworkerset/{name}")["spec"]["leaderWorkerTemplate"]
    assert templates["size"] == 2
    sets = f"/apis/apps/v1/namespaces/{site.space}/statefulsets"
    for kind, query in (("worker", "&dryRun=All"), ("leader", "")):
        template = templates[f"{kind}Template"]
        spec = {"selector": {"matchLabels": template["metadata"]["labels"]}, "template": template}
        leaders = {"metadata": {"name": name}, "spec": spec | {"replicas": 2}}
        site.plane.ask("POST", f"{sets}?fieldValidation=Strict{query}", leaders)
    status = {"status": {"hpaPodSelector": site.nodes.selector}}
    site.plane.ask("PATCH", site.scale.removesuffix("/scale"), status)

    site.act()
    site.want(1)
    eventually(lambda: site.replicas() == 1)
    assert site.draining() == [f"{name}-1"]


def test_a_drain_and_a_freeze_outlast_their_gateway(site):
    site.apply()
    idlest = site.keep_busy()
    first = site.act()
    site.want(2)
    eventually(site.draining)
    first.service.stop(signal.SIGKILL, status=None)
    second = site.act()
    eventually(lambda: role(second) == "acting")
    let_decide(second)
    assert {decision[:2] for decision in decisions(second)} == {(2, 2)}
    assert (site.replicas(), site.draining()) == (3, [idlest])

    third = site.act()
    assert third.admin("freeze")["scaling"]["role"] == "frozen"
    eventually(lambda: not site.draining())
    third.service.stop()
    second.service.stop()
    assert "holderIdentity" not in site.get(f"lease/{NAME}-scaler")["spec"]
    fourth = site.act()
    let_decide(fourth)
    assert (role(fourth), site.replicas(), site.draining()) == ("frozen", 3, [])
    fourth.admin("freeze", method="DELETE")
    eventually(site.draining)


def test_a_holder_that_was_paused_does_not_act_on_what_it_had_decided(site):
    site.apply()
    first = site.act()
    second = site.act()
    first.service.process.send_signal(signal.SIGSTOP)
    try:
        site.bounds.write_text("min-replicas = 5\n")
        second.admin("reload")
        eventually(lambda: site.replicas() == 5)
    finally:
        first.service.process.send_signal(signal.SIGCONT)
    eventually(lambda: (5, 3) in [decision[:2] for decision in decisions(first)])
    let_decide(first)
    assert (role(first), site.replicas(), site.draining()) == ("standing_by", 5, [])


def test_a_request_at_any_gateway_wakes_a_fleet_at_zero(site):
    site.apply()
    leader, other = site.act("--idle-time 1"), site.act("--idle-time 1")
    site.want(0)
    eventually(lambda: len(site.nodes.removed) == 3)
    assert all(drained for _, drained in site.nodes.removed)
    eventually(lambda: states(other) == [])
    assert (role(leader), other.get("/health").status) == ("acting", 200)
    assert {answer.status for answer in at_once(2, other.post)} == {200}
    assert "from 0 to 1" in leader.service.log


def test_an_outage_of_the_api_server_changes_nothing(site):
    site.apply()
    gateway = site.act()
    eventually(lambda: role(gateway) == "acting")
    generation = site.get(f"deployment/{NAME}")["metadata"]["generation"]
    site.plane.kill("kube-apiserver")
    try:
        eventually(lambda: "lost the lease" in gateway.service.log)
        assert gateway.post().status == 200
    finally:
        site.plane.start_api_server()
    eventually(lambda: role(gateway) == "acting")
    let_decide(gateway)
    assert site.get(f"deployment/{NAME}")["metadata"]["generation"] == generation
    assert {decision[:2] for decision in decisions(gateway)} == {(3, 3)}

    site.nodes.unready.add(min(site.nodes.engines))
    eventually(lambda: states(gateway) == ["ready"] * 2)
    # It refuses everything until it has loaded its roles.
    site.gateways.clear()


def test_users_text_stays_text(site):
    name = "a\" #\\ {{name}} $(HOME) \u2028\U0001f600'"
    site.plan(SMALL, "--replicas 3 --engine sglang", ["--class", name])
    site.apply()
    pod = site.get(f"statefulset/{NAME}-gateway")["spec"]["template"]["spec"]
    expected = f"--class={name.replace('$', '$$')}:priority=0:ttft=5000:tpot=200"
    assert expected in pod["containers"][0]["args"]
    script = site.get(f"configmap/{NAME}-script")["data"]["serve.sh"]
    assert script == (site.folder / "serve.sh").read_text()
    assert site.serve().get("/live").status == 200
    site.edit("kustomization.yaml", "gateway.yaml]", "gateway.yaml, keda.yaml]")
    assert "valueLocation: desired_replicas" in site.kubectl("kustomize", site.folder)
