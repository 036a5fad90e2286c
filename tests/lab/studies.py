"""A small study, and the official MCP client to work on it."""

import asyncio
import json
import sqlite3
from contextlib import closing

from mcp import Client, StdioServerParameters

# Bursts on small caches, so that routing matters.
FLEET = {
    "model": "llama-3-8b",
    "gpu": "a10",
    "replicas": 4,
    "num_gpu_blocks_override": 1000,
    "seeds": 2,
}
TRAFFIC = {
    "input_len": "lognormal(500,1,max=4000)",
    "output_len": "lognormal(100,0.8,max=1000)",
    "request_rate": 12,
    "num_prompts": 800,
}
STUDY = FLEET | TRAFFIC | {"policy": "random", "out": "study"}


def flags(**changes):
    given = {name: value for name, value in (STUDY | changes).items() if value is not None}
    return ["design", *(f"--{name}={value}" for name, value in given.items())]


def rows(folder, query):
    with closing(sqlite3.connect(f"file:{folder}/journal.db?mode=ro", uri=True)) as journal:
        return journal.execute(query).fetchall()


def connect(program, **options):
    server = StdioServerParameters(command=str(program.path), args=["mcp"], cwd=program.folder)
    return Client(server, **options)


def call_tools(program, *calls, **options):
    """Each call is a tool's name and its arguments. Gives the texts of the answers."""

    async def work():
        async with connect(program, **options) as client:
            return [await client.call_tool(name, arguments) for name, arguments in calls]

    results = asyncio.run(work())
    for result in results:
        assert result.is_error == result.content[0].text.startswith("error: ")
    return [result.content[0].text for result in results]


def experiment(**arguments):
    return "experiment", {"study": "study", "hypothesis": "It helps."} | arguments


def judge(program, *experiments, **changes):
    """Gives what each experiment said, and the report."""
    given = {name: value for name, value in (STUDY | changes).items() if value is not None}
    calls = [("open_study", given), *experiments, ("conclude", {"study": "study"})]
    answers = call_tools(program, *calls)
    assert not [answer for answer in answers if answer.startswith("error: ")]
    return answers[1:-1], json.loads((program.folder / "study/report.json").read_text())
