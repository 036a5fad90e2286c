"""The commands that the README, the docs and --help show."""

import json
import re
import shutil
import subprocess

import onnx.parser
import pytest
from llama_cpp_server import write_gguf
from manual import NEEDS_MORE, PROGRAMS, ROOT, SLOW, commands_in, in_shell, run_tutorial, script_of

PAGES = {path.name: path.read_text() for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]}
WITH_COMMANDS = sorted(
    name for name, text in PAGES.items() if commands_in(text) and name != "tutorial.md"
)


def usage_of(*words):
    return subprocess.check_output([PROGRAMS / "tokenyard", *words, "--help"], text=True)


@pytest.fixture(scope="module")
def usages():
    names = re.findall(r"^  (\w+(?: \w+)?)  ", usage_of().split("Example")[0], re.MULTILINE)
    return {name: usage_of(*name.split()) for name in names}


@pytest.fixture
def files(tmp_path, optimised):
    """What the examples call the reader's own."""

    def write(names, text):
        for name in names.split():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())

    requests = (f"{i / 8},{200 + i * 37 % 900},{20 + i * 11 % 90}\n" for i in range(400))
    write("requests.csv", "time,input_tokens,output_tokens\n" + "".join(requests))
    write(
        "runs.csv",
        "model,gpu,input_len,output_len,concurrency,ttft_ms,tpot_ms\nqwen3-8b,h100,500,30,4,40,8\n",
    )
    write("peaks.csv", "batch_size,memory_gib\n2,2\n4,2.8\n")
    write("load.csv", (ROOT / "examples/load.csv").read_text())
    recorded = (ROOT / "tests/fuzz/seeds/trace/recorded.jsonl").read_text()
    write("live.jsonl", re.sub(r'"model":"[^"]*"', '"model":"llama-3.1-70b"', recorded))
    result = {
        "model_id": "llama-3.1-70b",
        "completed": 20,
        "total_input_tokens": 9000,
        "total_output_tokens": 900,
    }
    result |= {"max_concurrency": 4, "mean_ttft_ms": 90, "mean_tpot_ms": 15}
    write("results/run.json", json.dumps(result))
    write("my_adapter.c", (ROOT / "adapters/tgi.c").read_text())
    optimised.run("policy new my_policy.c")
    for names, inputs in (
        ("model.onnx resnet50.onnx", "float[batch, 8] x"),
        (
            "decoder.onnx",
            "float[batch, sequence_length, 8] x, float[batch, past_sequence_length] past",
        ),
    ):
        weight = "float[8, 1] w = {1, 2, 3, 4, 5, 6, 7, 8}"
        graph = f"g ({inputs}) => (y) <{weight}> {{ y = MatMul(x, w) }}"
        model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["" : 21]>\n' + graph)
        write(names, model.SerializeToString())


def check_commands(commands, folder):
    if any("policy new my_policy.c" in each for each in commands):
        (folder / "my_policy.c").unlink()
    result = in_shell(script_of(commands), folder, 1500)
    assert result.returncode == 0, result.stderr[-3000:]


@pytest.mark.parametrize("page", WITH_COMMANDS)
def test_the_quick_commands_of_a_page_run(page, files, tmp_path):
    commands = commands_in(PAGES[page])
    check_commands(
        [c for c in commands if not NEEDS_MORE.search(c) and not SLOW.search(c)], tmp_path
    )


@pytest.mark.full
@pytest.mark.parametrize(
    "page", [name for name in WITH_COMMANDS if any(map(SLOW.search, commands_in(PAGES[name])))]
)
def test_all_the_commands_of_a_page_run(page, files, tmp_path):
    check_commands([c for c in commands_in(PAGES[page]) if not NEEDS_MORE.search(c)], tmp_path)


def test_every_help_has_an_example_and_the_quick_ones_run(usages, files, tmp_path):
    assert {"plan", "bench device", "admin"} <= usages.keys()
    examples = []
    for name, usage in usages.items():
        assert name in usage.split("Example:")[1]
        examples += commands_in(usage.split("Example:")[1])
    quick = [c for c in examples if not NEEDS_MORE.search(c) and not SLOW.search(c)]
    # The example of replay needs something to talk to.
    check_commands([c.replace("replay", "replay --help") for c in quick], tmp_path)


def test_every_flag_that_is_shown_exists(usages):
    for page, text in PAGES.items():
        for command in commands_in(text):
            (usage,) = (
                usage for name, usage in usages.items() if f"{command} ".startswith(f"{name} ")
            )
            for flag in re.findall(
                r" --(?:no-)?([a-z-]+)", re.sub(r"'[^']*'|\"[^\"]*\"", "", command)
            ):
                assert re.search(rf"--{flag}\b", usage), (page, command)


def test_every_link_leads_somewhere():
    for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)(?:#([^)]*))?\)", PAGES[path.name]):
            file = path.parent / target if target else path
            assert file.exists(), (path.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", file.read_text().lower(), re.MULTILINE)
                assert anchor in {
                    re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in headings
                }, (path.name, anchor)


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("tokenyard sim", "simulate"),
        ("tokenyard bench me", "memory"),
        ("tokenyard plan --tpo", "--tpot"),
        ("tokenyard plan --gpu h200 h1", "h100"),
        ("tokenyard simulate --engine s", "sglang"),
        ("tokenyard inspect mix", "mixtral-8x7b"),
        ("tokenyard admin pro", "promote"),
        ("tokenyard kernel swi", "swiglu"),
    ],
)
def test_shells_complete_commands_flags_and_names(tmp_path, line, offered):
    bash = f"""source <(tokenyard completion bash); COMP_LINE='{line}' COMP_POINT={len(line)}
        _tokenyard tokenyard; echo "${{COMPREPLY[@]}}"
    """
    zsh = f"""compdef() {{ }}; compadd() {{ shift; echo $@ }}; source <(tokenyard completion zsh)
        words=({line}); CURRENT=$#words PREFIX=$words[-1] _tokenyard"""
    fish = f"tokenyard completion fish | source; complete -C '{line}'"
    for shell, script in ("bash", bash), ("zsh", zsh), ("fish", fish):
        environment = {"PATH": f"{PROGRAMS}:/usr/bin:/bin", "HOME": str(tmp_path)}
        said = subprocess.check_output(
            [shutil.which(shell), "-c", script], env=environment, cwd=tmp_path, text=True
        )
        assert said.split() == [offered], shell


@pytest.mark.full
def test_the_tutorial_closes_the_loop_on_real_engines(tmp_path):
    """`./dev bench loop` holds the error to its target, which a busy machine would miss."""
    write_gguf("HuggingFaceTB/SmolLM2-135M-Instruct", tmp_path / "smol.gguf")
    printed, result = run_tutorial(tmp_path)
    before, after = json.loads(result)["runs"]
    assert "Since it began" in printed
    assert "under round-robin" in before["source"]
    assert "under round-robin" not in after["source"]
    assert after["infeasible"] is None
    assert 0.5 < after["predicted_e2el_ms"] / after["e2el_ms"] < 2
