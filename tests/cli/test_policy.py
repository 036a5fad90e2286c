import codecs
import hashlib
import json
import shutil
import subprocess

import pytest

FLEET = "--model llama-3.1-8b --gpu h100 --request-rate 40 --num-prompts 100"
SIMULATE = f"simulate {FLEET} --replicas 3"


@pytest.fixture(autouse=True)
def _own_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


def write_policy(path, body):
    path.write_text(
        '#include "common.h"\nTY_POLICY(.name = "test", .state_bytes = 8);\n'
        f"void ty_route(const ty_view* view, void* state, ty_route_decision* decision) {{{body}}}"
    )


def test_built_ins_need_only_clang_and_the_header(root, tmp_path):
    """Linking fails on an undefined symbol, and -Wpadded on a struct that could vary by target."""
    flags = "--target=wasm32 -O2 -mbulk-memory -nostdlib -ffreestanding"
    warnings = "-Wall -Wextra -Wpadded -Werror"
    linking = "-Wl,--no-entry,--export=ty_info,--export=ty_route"
    sources = sorted((root / "policies").glob("*.c"))
    assert sources
    for source in sources:
        module = tmp_path / f"{source.stem}.wasm"
        words = f"{flags} {warnings} {linking}".split()
        subprocess.run(["clang", *words, f"-I{root / 'include'}", source, "-o", module], check=True)
        assert module.read_bytes().startswith(b"\0asm")


def test_a_new_policy_builds_passes_and_runs_without_a_compiler(tokenyard, tmp_path, monkeypatch):
    assert tokenyard.json("policy new My_Policy")["name"] == "my-policy"
    assert "already exists" in tokenyard.error("policy new My_Policy.c")
    build = tokenyard.run("policy build My_Policy.c --out m.wasm --json")
    assert build.stderr == ""
    digest = hashlib.sha256((tmp_path / "m.wasm").read_bytes()).hexdigest()
    assert json.loads(build.stdout)["digest"] == digest
    from_c = tokenyard.json(SIMULATE, "--policy My_Policy.c:max_in_flight=4")

    monkeypatch.setenv("PATH", str(tmp_path))
    check = tokenyard.json("policy check m.wasm:max_in_flight=40")
    assert (check["passed"], check["digest"]) == (True, digest)
    assert check["constants"]["max_in_flight"] == 40
    assert all(0 < each["fuel_used"] < each["fuel_budget"] for each in check["scenarios"])
    from_module = tokenyard.json(SIMULATE, "--policy m.wasm:max_in_flight=4")
    assert from_module == from_c | {"policy": "m.wasm:max_in_flight=4"}
    assert "packages clang and lld" in tokenyard.error("policy build My_Policy.c")


def test_every_built_in_passes(optimised):
    for name in optimised.json("list")["policies"]:
        assert optimised.json("policy check", name)["passed"]
        module = optimised.json("policy build", name)["path"]
        if name in ("adaptive", "headroom"):  # In an overload they pass over long prompts.
            assert "later ones went ahead" in optimised.run("policy check", module, status=1).stderr
        else:
            assert optimised.json("policy check", module)["passed"]
    assert optimised.json("policy check adaptive.wasm:patience=14.7")["passed"]


PICK = "uint32_t i = next_usable(view, ty_request_at(view, 0), (uint32_t)view->random % 999);"
SEND = "if (i != NO_REPLICA) ty_dispatch(view, 0, i, decision);"


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("for (volatile int i = 0;;) ++i;", "ran out of fuel"),
        ("ty_dispatch(view, 0, 0, decision);", "'unready replicas': policy p.c chose replica 0"),
        ("", "while a replica was idle"),
        (f"{PICK} i += 0 / *(volatile int*)-4; {SEND}", "outside its memory"),
        (f"{PICK} ((ty_view*)view)->startup_ns = 1; {SEND}", "wrote to its view"),
        (f"{PICK} if (view->requests.count > 500) __builtin_trap(); {SEND}", "'long queue'"),
    ],
)
def test_check_names_the_fault(optimised, tmp_path, body, cause):
    write_policy(tmp_path / "p.c", body)
    result = optimised.run("policy check p.c --json", status=1)
    assert cause in result.stderr
    assert not json.loads(result.stdout)["passed"]


def test_a_fault_ends_a_simulation_and_a_plan(tokenyard, tmp_path):
    write_policy(tmp_path / "p.c", "__builtin_trap();")
    for command in (SIMULATE, f"plan {FLEET} --ttft 500"):
        assert "policy p.c trapped" in tokenyard.error(command, "--policy p.c")


def test_bad_requests_say_what_to_do(tokenyard, tmp_path, monkeypatch):
    write_policy(tmp_path / "p.c", "oops")
    (tmp_path / "empty.c").touch()
    (tmp_path / "text.wasm").write_text("hello")
    for words, cause in {
        "": "needs an action",
        "chek a": "did you mean 'check'",
        "check": "takes one name",
        "new a.py": "end it with .c",
        "build p.c": "p.c:3:",
        "build p.c --out p.c": "does not end in .wasm",
        "check empty.c": "no ty_info",
        "check none.c": "cannot read none.c",
        "check text.wasm": "text.wasm: this is not a WebAssembly module",
    }.items():
        assert cause in tokenyard.error("policy", words)
    tokenyard.run("policy build random")
    monkeypatch.setenv("TOKENYARD_WASMTIME", str(tmp_path / "none.so"))
    assert "pip install wasmtime==" in tokenyard.error("policy check random.wasm")


def test_sources_from_windows_give_the_same_module(optimised, tmp_path):
    optimised.run("policy new p.c")
    expected = optimised.json("policy build p.c")["digest"]
    text = (tmp_path / "p.c").read_text().replace("\n", "\r\n")
    for data in (codecs.BOM_UTF8 + text.encode(), text.encode("utf-16"), text.encode("utf-16-be")):
        (tmp_path / "p.c").write_bytes(data)
        assert optimised.json("policy build p.c")["digest"] == expected


def test_paths_in_lists_and_configurations(optimised, root, tmp_path):
    folder = tmp_path / "a, b:c"
    for place in (folder, folder / "old"):
        place.mkdir()
        shutil.copy(root / "policies" / "least_loaded.c", place / "p.c")
    (folder / "f.toml").write_text('policy = ["p.c:max_in_flight=2,random", "p.c", "old/p.c"]')
    runs = optimised.json(SIMULATE, "--csv o.csv --config", folder / "f.toml")["policies"]
    names = [f"{folder}/p.c:max_in_flight=2", "random", f"{folder}/p.c", f"{folder}/old/p.c"]
    assert [run["policy"] for run in runs] == names
    assert runs[2] == optimised.json(SIMULATE, "--policy least-loaded") | {"policy": names[2]}
    labels = {path.name[2:-4] for path in tmp_path.glob("o.*.csv")}
    assert labels == {"p.c:max_in_flight=2", "random", "p.c", "p.c.2"}


def test_a_plan_is_the_same_with_a_built_in_as_a_file(optimised):
    optimised.run("policy build round-robin --out", ["my rr.wasm"])
    plan = f"plan {FLEET} --ttft 500 --tpot 30 --policy"
    native = optimised.run(plan, "round-robin").stdout
    assert "--policy round-robin" in native
    sandboxed = optimised.run(plan, ["my rr.wasm"]).stdout
    assert sandboxed.replace("'my rr.wasm'", "round-robin").split() == native.split()
