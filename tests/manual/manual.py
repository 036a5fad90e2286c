"""Runs the commands of the manual as a reader would, on a network of its own."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "build" / "release" / "bin"
COMMAND = re.compile(r"^ *(?:tokenyard|\./dev run) ((?:.*\\\n)*.*)", re.MULTILINE)

# They need a language model, a cluster, a download or earlier traffic. Other tests set those up.
NEEDS_MORE = re.compile(
    r"\.\.\.|--llm-url|--kube-|--replica-command|--drift|--approve|checkpoints/|^bench (moe|models)"
    r"|^bench report laptop|^admin|> ~"
)
SLOW = re.compile(r"^(design|kernel|bench device|bench ep)|mine/policy|examples/day")
SERVES = re.compile(r"^(serve|emulate|evolve( &| *$))")


def commands_in(text):
    lines = (line.replace("\\\n", " ") for line in COMMAND.findall(text))
    return [re.sub(r" +#.*", "", line).strip() for line in lines]


def shell_blocks(page):
    return re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def in_shell(script, folder, timeout):
    """Nothing can reach the addresses in the examples, and nothing outlives the script."""
    apart = [
        "unshare",
        "--map-root-user",
        "--net",
        "--pid",
        "--fork",
        "--kill-child",
        "--mount-proc",
    ]
    paths = [PROGRAMS, ROOT / "build" / "llama" / "bin", Path(sys.executable).parent]
    environment = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
    environment["PATH"] = os.pathsep.join(
        [str(paths[0]), os.environ["PATH"], *map(str, paths[1:]), "/usr/sbin"]
    )
    environment["XDG_STATE_HOME"] = str(folder / "state")
    (folder / "examples").unlink(missing_ok=True)
    (folder / "examples").symlink_to(ROOT / "examples")
    words = [*apart, "bash", "-ec", f"ip link set lo up\n{script}"]
    return subprocess.run(
        words, cwd=folder, env=environment, capture_output=True, text=True, timeout=timeout
    )


def script_of(commands):
    """A server runs until it has said where; one that ends in & then goes on."""
    lines = ["export TOKENYARD_ADMIN_TOKEN=secret"]
    for command in commands:
        lines.append(f"echo {shlex.quote('$ ' + command)} >&2")
        if not SERVES.search(command):
            lines.append(f"tokenyard {command}")
            continue
        # Of two in one page, the later is on another machine.
        apart = " --port 0" if command.startswith("serve") and not command.endswith("&") else ""
        lines.append(f": >said; tokenyard {command.removesuffix('&')}{apart} >said &")
        if command.startswith("evolve"):
            continue
        lines.append("until [[ -s said ]]; do kill -0 $!; sleep 0.05; done")
        if not command.endswith("&"):
            lines.append("kill $!; wait $!")
    return "\n".join(lines)


def run_tutorial(folder):
    """Returns what it printed, and what its last command says as JSON."""
    *steps, last, _stop = "".join(shell_blocks("docs/tutorial.md")).splitlines()
    result = in_shell("\n".join([*steps, last, f"{last} --json >result.json"]), folder, 1500)
    assert result.returncode == 0, result.stdout[-2000:] + result.stderr[-2000:]
    return result.stdout, (folder / "result.json").read_text()
