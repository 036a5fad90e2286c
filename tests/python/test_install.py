import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tokenyard

QUESTION = "--model llama-3.1-8b --gpu h100 --request-rate 5 --ttft 500 --tpot 30 --json"
SCRIPT = """
import json, sys, tokenyard
plan = tokenyard.plan(model="llama-3.1-8b", gpu="h100", request_rate=5, ttft=500, tpot=30)
maps = open("/proc/self/maps").read().split()
print(json.dumps([plan.to_dict(), tokenyard.__version__, tokenyard.get_include(), maps]))
"""
BUNDLED = ("libfmt", "libpcre2", "libsimdjson", "libtomlplusplus")


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def install(folder, *what):
    """Returns the bin/ of a new virtual environment."""
    run(sys.executable, "-m", "venv", "--without-pip", folder)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin" / "python"]
    run(*pip, "install", "--no-compile", *what)
    return folder / "bin"


def check_plans(programs, optimised):
    """Returns the files that the module had loaded."""
    expected = optimised.json("plan", QUESTION)
    outside = {"cwd": programs.parent, "env": {}}
    for command in ([programs / "tokenyard"], [programs / "python", "-m", "tokenyard"]):
        assert json.loads(run(*command, "plan", *QUESTION.split(), **outside)) == expected
    plan, version, include, maps = json.loads(run(programs / "python", "-c", SCRIPT, **outside))
    assert plan == expected
    assert optimised.run("--version").stdout == f"tokenyard {version}\n"
    assert (Path(include) / "tokenyard" / "policy.h").is_file()
    assert (programs / "tokenyard").read_bytes().startswith(b"\x7fELF")
    optimised.run("policy build random --out", programs.parent / "r.wasm")
    assert "passes" in run(programs / "tokenyard", "policy", "check", "r.wasm", **outside)
    return maps


def test_the_wheel_plans_in_a_clean_environment_with_its_own_libraries(root, optimised, tmp_path):
    (wheel,) = (root / "dist").glob("tokenyard-*manylinux*.whl")
    programs = install(tmp_path / "venv", wheel)
    (packages,) = programs.parent.glob("lib/*/site-packages")
    assert {path.name.split("-")[0] for path in packages.glob("*-info")} == {
        "numpy",
        "tokenyard",
        "wasmtime",
    }

    for loaded in check_plans(programs, optimised), run("ldd", programs / "tokenyard").split():
        for library in BUNDLED:
            paths = {Path(path) for path in loaded if f"/{library}" in path}
            assert paths
            assert all(path.is_relative_to(tmp_path) for path in paths)
    for library in BUNDLED:
        assert any(packages.glob(f"tokenyard-*/licenses/third-party/{library}*"))


@pytest.mark.full
@pytest.mark.parametrize("source", ["git", "sdist"])
def test_pip_builds_it_from_source(root, optimised, tmp_path, source):
    if source == "git":
        target = f"git+{root.as_uri()}"
    else:
        script = f"from scikit_build_core.build import build_sdist; build_sdist({str(tmp_path)!r})"
        run(sys.executable, "-c", script, cwd=root)
        (target,) = tmp_path.glob("*.tar.gz")
    check_plans(install(tmp_path / "venv", target), optimised)


def test_the_checkout_does_not_hide_the_module(root):
    script = "import tokenyard; print(tokenyard.__file__)"
    assert run(sys.executable, "-c", script, cwd=root).strip() == tokenyard.__file__


def test_the_readme_lists_the_packages_that_dev_installs(root):
    lists = re.findall(r"^(?:run|python)_packages=\(([^)]*)\)", (root / "dev").read_text(), re.M)
    (line,) = re.findall(r"apt-get install ((?:.*\\\n)*.*)", (root / "README.md").read_text())
    assert sorted(line.replace("\\", " ").split()) == sorted(" ".join(lists).split())


def test_missing_libraries_are_named_together(root, tmp_path):
    hidden = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("fmt", "CLI11")]
    result = subprocess.run(["cmake", root, *hidden], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1
    assert "apt-get install libfmt-dev libcli11-dev\n" in result.stderr


def test_a_policy_builds_against_the_cmake_package_after_a_move(root, tmp_path):
    run("cmake", "--install", root / "build" / "release", "--prefix", tmp_path / "first")
    prefix = shutil.move(tmp_path / "first", tmp_path / "second")
    policy = re.findall(r"```c\n(.*?)```", (root / "docs" / "policies.md").read_text(), re.S)[0]
    (tmp_path / "policy.c").write_text(policy)
    (tmp_path / "CMakeLists.txt").write_text(
        """
        cmake_minimum_required(VERSION 3.22)
        project(mine C)
        find_package(tokenyard ${WANTED} CONFIG REQUIRED)
        add_library(policy MODULE policy.c)
        target_link_libraries(policy PRIVATE tokenyard::headers)
        add_custom_target(version ALL COMMAND tokenyard::tokenyard --version)
        """
    )
    configure = ["cmake", "-GNinja", "-S", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}", "-B"]
    run(*configure, tmp_path / "build", "-DWANTED=0.1")
    assert f"tokenyard {tokenyard.__version__}" in run("cmake", "--build", tmp_path / "build")
    assert " T ty_route" in run("nm", "-D", tmp_path / "build" / "libpolicy.so")
    newer = subprocess.run([*configure, tmp_path / "build", "-DWANTED=99"], capture_output=True)
    assert b'requested version "99"' in b" ".join(newer.stderr.split())


def test_the_examples_in_the_manual_run(root, tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", (root / "docs" / "python.md").read_text(), re.S)
    (tmp_path / "runs.csv").write_text(
        "model,gpu,input_len,output_len,concurrency,ttft_ms,tpot_ms\nqwen3-8b,h100,500,30,4,40,8\n"
    )
    printed = run(sys.executable, "-Werror", "-c", "\n".join(blocks), cwd=tmp_path)
    assert "Cheapest fleet" in printed
