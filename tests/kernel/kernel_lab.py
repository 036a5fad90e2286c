"""A small task, and one MCP server that many tests hand kernels to."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

TASK = """
summary = "y = x * x + shift for each value."
class = "elementwise"
sizes = ["rows", "columns"]
inputs = ["x[rows, columns]", "shift[columns]"]
output = "y[rows, columns]"
reference = '''
for (int64_t j = 0; j < columns; ++j) y[j] = x[row * columns + j] * x[row * columns + j] + shift[j];
'''
peers.numpy = "return x * x + shift"
[cpu]
shape = "rows=64 columns=1000"
edges = ["rows=1 columns=1", "rows=3 columns=17"]
[cuda]
shape = "rows=64 columns=1000"
edges = ["rows=3 columns=100"]
"""
LOOP = "for (int i = 0; i < rows * columns; ++i) y[i] = x[i] * x[i] + shift[i % columns];"


def cpu_kernel(body=LOOP, before=""):
    return f"""#include "task.h"
{before}
void kernel(int rows, int columns, const T* x, const T* shift, T* y, int threads) {{
  {body}
}}
"""


class Desk:
    def __init__(self, process):
        self.process = process

    def call(self, tool, **arguments):
        params = {"name": tool, "arguments": arguments}
        message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
        print(json.dumps(message), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())["result"]["content"][0]["text"]

    def judge(self, source):
        """The result, and then the fault if there is one."""
        return self.call("try_kernel", source=source, hypothesis="It works.").partition(": ")[2]


@contextmanager
def desk_for(folder, task="task.toml", **flags):
    (folder / "task.toml").write_text(TASK)
    command = [ROOT / "build/sanitizers/bin/tokenyard", "mcp"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=folder, text=True
    ) as process:
        desk = Desk(process)
        desk.opening = desk.call("open_kernel", task=task, out="out", **flags)
        assert not desk.opening.startswith("error"), desk.opening
        yield desk
    assert process.returncode == 0
