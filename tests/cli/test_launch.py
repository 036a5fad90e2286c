"""Runs the scripts that `plan --save-dir` writes, with recorders in place of the engines."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

ENGINES = ["vllm", "sglang", "trtllm"]
PROGRAMS = "vllm vllm-router python3 aiperf trtllm-serve trtllm-llmapi-launch haproxy"
RECORDER = f"""#!{sys.executable}
import json, os, sys
print(json.dumps([[os.path.basename(sys.argv[0]), *sys.argv[1:]], dict(os.environ)]))
"""
LIMITS = "--max-num-seqs 32 --max-num-batched-tokens 2048 --max-model-len 8192"
SMALL = f"--model qwen3-8b --gpu h100 --tp 1 --pp 1 {LIMITS}"
LOAD = "--input-len 1024 --output-len 32 --request-rate 4"
ONE = "--pools never --replicas 1"
POOLS = "--replicas 2 --prefill-tp 2 --prefill-replicas 1"
MANIFESTS = [f"{name}.yaml" for name in ("engine", "gateway", "keda", "kustomization", "rbac")]
ONE_SERVER = ["README.md", "benchmark.sh", *MANIFESTS, "serve.sh"]


@dataclass
class Call:
    argv: list
    env: dict

    def __getitem__(self, flag):
        return self.argv[self.argv.index(flag) + 1]

    def has(self, words):
        words = words.split()
        return any(self.argv[i : i + len(words)] == words for i in range(len(self.argv)))


class Saved:
    def __init__(self, tokenyard, *flags):
        self.root = tokenyard.folder
        self.folder = self.root / "my plan"
        self.result = tokenyard.run("plan", *flags, "--save-dir", self.folder)
        (self.root / "bin").mkdir(exist_ok=True)
        for program in PROGRAMS.split():
            (self.root / "bin" / program).write_text(RECORDER)
            (self.root / "bin" / program).chmod(0o755)
        for script in self.folder.glob("*.sh"):
            subprocess.run(["bash", "-n", script], check=True)
            # A model's path may hold a dollar sign that is meant to stay one.
            subprocess.run(["shellcheck", "--exclude=SC2016", script], check=True)

    def names(self):
        return sorted(path.name for path in self.folder.glob("[!.]*"))

    def text(self, name):
        return (self.folder / name).read_text()

    def start(self, name, *args, **env):
        env |= {"PATH": f"{self.root / 'bin'}:{os.environ['PATH']}", "TMPDIR": str(self.root)}
        return subprocess.run(
            [self.folder / name, *args], env=env, cwd=self.root, capture_output=True, text=True
        )

    def call(self, name, *args, **env):
        result = self.start(name, *args, **env)
        assert result.returncode == 0, result.stderr
        return Call(*json.loads(result.stdout))

    def refusal(self, name, **env):
        result = self.start(name, **env)
        assert (result.returncode, result.stdout) == (1, "")
        return result.stderr


def test_one_vllm_server_and_its_benchmark(optimised):
    saved = Saved(optimised, SMALL, ONE, LOAD, "--ttft 900 --tpot 50 --burstiness 0.5")
    assert saved.names() == ONE_SERVER
    assert " ".join(saved.call("serve.sh", "--extra").argv) == (
        "vllm serve Qwen/Qwen3-8B --served-model-name qwen3-8b --host 127.0.0.1 --port 8000 "
        f"--tensor-parallel-size 1 {LIMITS} --gpu-memory-utilization 0.9 "
        "--kv-cache-dtype bfloat16 --block-size 16 --enable-prefix-caching --extra"
    )
    assert saved.call("serve.sh", MODEL="/my weights", PORT="9").argv[2] == "/my weights"
    bench = saved.call("benchmark.sh")
    assert bench.has("vllm bench serve --backend openai --base-url http://127.0.0.1:8000")
    assert bench.has("--goodput ttft:900 tpot:50")
    assert bench.has("--random-prefix-len 0 --random-input-len 1024 --random-output-len 32")
    assert bench.has("--request-rate 4 --burstiness 0.5")
    assert bench.has("--ignore-eos")


@pytest.mark.parametrize(
    ("groups", "words"),
    [
        (1, "--random-prefix-len 768 --random-input-len 256"),
        (4, "--prefix-repetition-prefix-len 768 --prefix-repetition-suffix-len 256"),
    ],
)
def test_prefixes_are_part_of_the_prompt(optimised, groups, words):
    load = "--input-len 1024 --output-len 32 --max-concurrency 8 --prefix-hit-rate 0.75"
    bench = Saved(optimised, SMALL, ONE, load, f"--prefix-groups {groups}").call("benchmark.sh")
    assert bench.has(words)
    assert (bench["--request-rate"], bench["--max-concurrency"]) == ("inf", "8")


@pytest.mark.parametrize(
    ("engine", "program", "file_flag", "router"),
    [
        ("vllm", "vllm", "--dataset-path", "vllm-router"),
        ("sglang", "aiperf", "--input-file", "python3"),
        ("trtllm", "vllm", "--dataset-path", "haproxy"),
    ],
)
def test_varied_requests_are_replayed_through_a_router(
    optimised, engine, program, file_flag, router
):
    saved = Saved(
        optimised,
        f"{SMALL} --engine {engine} --pools never --replicas 2 --policy round-robin",
        "--input-len lognormal(500,0.5) --output-len 8..32 --request-rate 8",
        "--class chat:ttft=900 --class batch:ttft=5000",
    )
    bench = saved.call("benchmark.sh")
    assert bench.argv[0] == program
    requests = [json.loads(line) for line in Path(bench[file_flag]).read_text().splitlines()]
    assert sum(r["input_length"] for r in requests) / len(requests) == pytest.approx(500, rel=0.05)
    assert len(requests) / requests[-1]["timestamp"] * 1000 == pytest.approx(8, rel=0.05)
    assert "Not reproduced: each class's own" in saved.text("benchmark.sh")

    second = saved.call("serve.sh", FIRST_GPU="1")
    assert second.env["CUDA_VISIBLE_DEVICES"] == "1"
    call = saved.call("router.sh")
    assert call.argv[0] == router
    routes = Path(call["-f"]).read_text() if router == "haproxy" else " ".join(call.argv)
    assert f"127.0.0.1:{second['--port']}" in routes
    assert "roundrobin" in routes.replace("_", "")
    assert "is not HOST:PORT" in saved.refusal("router.sh", SERVERS="a:1 b")


@pytest.mark.parametrize("engine", ENGINES)
def test_pools_find_each_other(optimised, engine):
    saved = Saved(optimised, SMALL, f"--engine {engine}", POOLS, LOAD)
    prefill, decode, router = (
        saved.call(f"{name}.sh", POOL_KEY="c0ffee") for name in ["prefill", "decode", "router"]
    )
    assert prefill.env["CUDA_VISIBLE_DEVICES"] == "0,1"
    assert decode.env["CUDA_VISIBLE_DEVICES"] == "2"
    sender, receiver = (f"127.0.0.1:{call['--port']}" for call in [prefill, decode])
    if engine == "vllm":
        assert json.loads(prefill["--kv-transfer-config"])["kv_role"] == "kv_producer"
        assert len({call.env["VLLM_NIXL_SIDE_CHANNEL_PORT"] for call in [prefill, decode]}) == 2
        assert router.has(f"--prefill http://{sender} --decode http://{receiver} --decode")
    elif engine == "sglang":
        assert decode["--disaggregation-mode"] == "decode"
        bootstrap = prefill["--disaggregation-bootstrap-port"]
        assert router.has(f"--prefill http://{sender} {bootstrap} --decode http://{receiver}")
    else:
        assert (prefill["--server_role"], decode["--server_role"]) == ("CONTEXT", "GENERATION")
        configs = [Path(call["--config"]).read_text() for call in [prefill, decode, router]]
        assert all("\ninternal_request_auth_key: 'c0ffee'\n" in config for config in configs)
        assert f'- "{sender}"\ngeneration_servers:\n  num_instances: 2\n' in configs[2]

    assert Saved(optimised, SMALL, ONE, LOAD).names() == ONE_SERVER


@pytest.mark.parametrize("engine", ENGINES)
def test_a_server_on_two_nodes(optimised, engine):
    layout = "--model deepseek-r1 --gpu h200 --tp 1 --dp 16 --ep 16 --draft-tokens 1"
    saved = Saved(optimised, layout, LIMITS, f"--engine {engine}", ONE, LOAD)
    call = saved.call("serve.sh", NODE_RANK="1", HEAD_ADDR="node0")
    if engine == "trtllm":
        assert call.has("trtllm-llmapi-launch trtllm-serve deepseek-ai/DeepSeek-R1")
        assert "enable_attention_dp: true" in Path(call["--config"]).read_text()
        return
    assert call.has("--nnodes 2 --node-rank 1")
    assert call.has("--headless" if engine == "vllm" else "--dist-init-addr node0:29500")
    assert not saved.call("serve.sh").has("--headless")
    assert "HEAD_ADDR" in saved.refusal("serve.sh", NODE_RANK="1")


@pytest.mark.parametrize("engine", ENGINES)
def test_paths_stay_text(optimised, root, engine):
    folder = optimised.folder / '-it\'s "$(touch ran)" `touch ran` }\\\ntouch ran'
    folder.mkdir()
    shutil.copy(root / "presets/models/qwen3-8b.json", folder / "config.json")
    flags = f"--gpu h100 --tp 1 --pp 1 {LIMITS} --engine {engine} --draft-tokens 2"
    saved = Saved(optimised, "--model", folder / "config.json", flags, ONE, LOAD)
    assert "DRAFT_MODEL" in saved.refusal("serve.sh")
    head = "/it's: #a $(touch ran)"
    call = saved.call("serve.sh", DRAFT_MODEL=head)
    assert str(folder) in call.argv
    if engine == "trtllm":
        config = Path(call["--config"]).read_text()
        assert config.endswith("2\n  speculative_model: '/it''s: #a $(touch ran)'\n")
    else:
        assert head in call.argv
    assert saved.call("benchmark.sh")["--model"] == str(folder)
    assert not (optimised.folder / "ran").exists()


def test_another_checkpoint_must_be_named(optimised):
    saved = Saved(optimised, SMALL, ONE, LOAD, "--quantization int4")
    assert "another checkpoint than Qwen/Qwen3-8B" in saved.result.stderr
    assert "qwen3-8b in int4" in saved.refusal("serve.sh")
    assert saved.call("serve.sh", MODEL="me/awq").has("vllm serve me/awq")


def test_a_users_file_is_not_replaced(optimised, tmp_path):
    (tmp_path / "README.md").write_text("mine")
    result = optimised.run("plan", SMALL, ONE, LOAD, "--save-dir .", status=1)
    assert "README.md is in the way" in result.stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
