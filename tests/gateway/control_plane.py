"""A real etcd, API server and controller manager on loopback, and a stand-in for their nodes."""

import http.client
import json
import socket
import ssl
import subprocess
import time
from pathlib import Path

from scaling import Background

PROGRAMS = Path(__file__).resolve().parents[2] / "build/kubernetes/bin"
CONTROLLERS = "deployment,replicaset,statefulset,serviceaccount"
TOKEN = "control-plane-admin"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class ControlPlane:
    def __init__(self, folder):
        self.folder, self.processes = folder, {}
        self.port, self.etcd_port = free_port(), free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.ca = folder / "server.pem"
        openssl = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out server.pem"
        names = "-subj /CN=test -addext subjectAltName=IP:127.0.0.1"
        subprocess.run(f"{openssl} {names}".split(), cwd=folder, check=True, capture_output=True)
        self.tls = ssl.create_default_context(cafile=self.ca)
        (folder / "tokens.csv").write_text(f"{TOKEN},admin,admin,system:masters\n")
        config = {
            "clusters": [
                {
                    "name": "a",
                    "cluster": {"server": self.url, "certificate-authority": "server.pem"},
                }
            ],
            "users": [{"name": "a", "user": {"token": TOKEN}}],
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
            "current-context": "a",
        }
        (folder / "kubeconfig").write_text(json.dumps(config))

    def _spawn(self, program, flags):
        with open(self.folder / f"{program}.log", "a") as log:
            self.processes[program] = subprocess.Popen(
                [PROGRAMS / program, *flags.split()],
                cwd=self.folder,
                stdout=log,
                stderr=log,
                env={},
            )

    def start(self):
        clients, peers = f"http://127.0.0.1:{self.etcd_port}", f"http://127.0.0.1:{free_port()}"
        self._spawn(
            "etcd",
            f"--listen-client-urls {clients} --advertise-client-urls {clients} --unsafe-no-fsync "
            f"--listen-peer-urls {peers} --initial-advertise-peer-urls {peers} "
            f"--initial-cluster default={peers}",
        )
        self.start_api_server()
        self._spawn(
            "kube-controller-manager",
            f"--kubeconfig kubeconfig --controllers {CONTROLLERS} --leader-elect=false "
            "--secure-port 0",
        )

    def start_api_server(self):
        self._spawn(
            "kube-apiserver",
            f"--etcd-servers http://127.0.0.1:{self.etcd_port} --secure-port {self.port} "
            "--bind-address 127.0.0.1 --advertise-address 127.0.0.1 "
            "--endpoint-reconciler-type none --token-auth-file tokens.csv "
            "--tls-cert-file server.pem --tls-private-key-file key.pem "
            "--authorization-mode RBAC --service-cluster-ip-range 10.96.0.0/16 "
            "--service-account-issuer test --service-account-key-file key.pem "
            "--service-account-signing-key-file key.pem",
        )
        deadline = time.monotonic() + 180
        while self.call("GET", "/readyz")[0] != 200:
            log = self.folder / "kube-apiserver.log"
            assert self.processes["kube-apiserver"].poll() is None, log.read_text()[-2000:]
            assert time.monotonic() < deadline, log.read_text()[-2000:]
            time.sleep(0.2)

    def kill(self, *programs):
        for program in programs or list(self.processes):
            self.processes[program].kill()
            self.processes[program].wait()

    def call(self, method, path, body=None):
        """The status is 0 while the server is down."""
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"authorization": f"Bearer {TOKEN}", "content-type": kind}
        connection = http.client.HTTPSConnection("127.0.0.1", self.port, context=self.tls)
        try:
            connection.request(method, path, body and json.dumps(body), headers)
            answer = connection.getresponse()
            text = answer.read()
            return answer.status, json.loads(text) if text.startswith(b"{") else text
        except (OSError, http.client.HTTPException):
            return 0, None
        finally:
            connection.close()

    def ask(self, method, path, body=None):
        status, answer = self.call(method, path, body)
        assert status // 100 == 2, answer
        return answer

    def kubectl(self, *words, stdin=None):
        result = subprocess.run(
            [PROGRAMS / "kubectl", "--kubeconfig", self.folder / "kubeconfig", *words],
            env={"HOME": str(self.folder)},
            input=stdin,
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stderr
        return result.stdout


class Nodes(Background):
    """Does the work of a scheduler, the kubelets and the EndpointSlice controller for one Service.

    A slice may not hold a loopback address, but it may hold a domain name, and 127.0.0.1 is one in
    form. So each pod has a slice of its own, with its engine's port.
    """

    def __init__(self, plane, space, service, selector, start_engine):
        super().__init__(self.tend, gap=0.1)
        self.plane, self.service, self.selector = plane, service, selector
        self.start_engine = start_engine
        self.pods = f"/api/v1/namespaces/{space}/pods"
        self.slices = f"/apis/discovery.k8s.io/v1/namespaces/{space}/endpointslices"
        self.engines = {}  # By the pod's name.
        self.unready, self.lingering = set(), set()
        self.removed = []  # Each pod's name, and whether it had been marked to drain.
        self.shown = {}

    def tend(self):
        status, listed = self.plane.call("GET", f"{self.pods}?labelSelector={self.selector}")
        for pod in listed["items"] if status == 200 else []:
            name = pod["metadata"]["name"]
            ending = "deletionTimestamp" in pod["metadata"]
            if not pod["spec"].get("nodeName"):
                binding = {"metadata": {"name": name}, "target": {"name": "node"}}
                self.plane.call("POST", f"{self.pods}/{name}/binding", binding)
            elif ending and name not in self.lingering:
                self.remove(name, pod)
            else:
                self.show(name, name not in self.unready, ending)

    def remove(self, name, pod):
        self.plane.call("DELETE", f"{self.slices}/{name}")
        self.plane.call("DELETE", f"{self.pods}/{name}?gracePeriodSeconds=0")
        self.shown.pop(name, None)
        if engine := self.engines.pop(name, None):
            engine.kill()
        self.removed.append((name, "tokenyard/draining" in pod["metadata"].get("annotations", {})))

    def show(self, name, ready, ending):
        if self.shown.get(name) == (ready, ending):
            return
        if name not in self.engines:
            self.engines[name] = self.start_engine()
        status = {"phase": "Running", "conditions": [{"type": "Ready", "status": str(ready)}]}
        self.plane.call("PATCH", f"{self.pods}/{name}/status", {"status": status})
        conditions = {"ready": ready and not ending, "serving": ready, "terminating": ending}
        target = {"kind": "Pod", "name": name}
        body = {
            "metadata": {"name": name, "labels": {"kubernetes.io/service-name": self.service}},
            "addressType": "FQDN",
            "ports": [{"name": "http", "port": self.engines[name].port}],
            "endpoints": [
                {"addresses": ["127.0.0.1"], "conditions": conditions, "targetRef": target}
            ],
        }
        where = ("PATCH", f"{self.slices}/{name}") if name in self.shown else ("POST", self.slices)
        self.plane.ask(*where, body)
        self.shown[name] = (ready, ending)
