import asyncio
import json

import pytest
from studies import STUDY, call_tools, connect, experiment

SMALL = {"model": "llama-3.1-8b", "gpu": "h100", "input_len": 500, "output_len": 50}


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_both_eras_of_the_protocol_list_and_call_tools(tokenyard, mode):
    async def work():
        async with connect(tokenyard, mode=mode) as client:
            arguments = SMALL | {"num_prompts": 20, "policy": ["random"], "json": True}
            result = await client.call_tool("simulate", arguments)
            return client.protocol_version, (await client.list_tools()).tools, result

    version, tools, result = asyncio.run(work())
    assert version == {"auto": "2026-07-28", "legacy": "2025-11-25"}[mode]
    assert {"plan", "simulate", "open_study", "experiment"} < {tool.name for tool in tools}
    assert json.loads(result.content[0].text) == tokenyard.json(
        "simulate --model llama-3.1-8b --gpu h100 --input-len 500 --output-len 50",
        "--num-prompts 20 --policy random",
    )


def test_an_agent_designs_a_policy_across_two_servers(optimised, tmp_path):
    study = {"study": "study"}
    opened, interface, tried, slowest, plan = call_tools(
        optimised,
        ("open_study", STUDY),
        ("read", study),
        experiment(candidate=2, constants={"backlog_weight": 1}),
        ("query", study | {"candidate": 3, "query": "slowest"}),
        ("plan", SMALL | {"request_rate": 5, "ttft": 1000}),
    )
    assert "Goal: minimize mean_e2el_ms" in opened
    assert "typedef struct ty_view" in interface
    assert tried.startswith("Candidate 3: mean_e2el_ms")
    assert slowest.count("tokens in") == 5
    assert "Cheapest fleet" in plan

    patched, source, tuned, searched, concluded = call_tools(
        optimised,
        experiment(candidate=3, old='"designed"', new='"patched"'),
        ("read", study | {"candidate": 4}),
        ("tune", study | {"candidate": 4, "constants": ["backlog_weight"], "experiments": 8}),
        ("search", study | {"experiments": 3}),
        ("conclude", study),
    )
    assert patched.replace("Candidate 4", "Candidate 3") == tried
    assert "backlog_weight=1 " in source
    assert "mean_e2el_ms" in tuned
    assert "The built-in" in searched
    assert concluded.startswith("A policy beats random")
    assert (tmp_path / "study/policy.wasm").exists()


def test_mistakes_go_back_to_the_agent(tokenyard):
    answers = call_tools(
        tokenyard,
        ("simulate", SMALL | {"replica": 2}),
        ("simulate", SMALL | {"tp": 0}),
        ("simulate", {"model": "llama-3.1-8b", "gpu": "h100", "trace": "-"}),
        ("query", {"study": "absent"}),
        ("open_study", STUDY | {"num_prompts": 200, "seeds": 1}),
        experiment(),
        experiment(candidate=9),
        experiment(candidate=2, constants={"reserv": 1}),
        ("tune", {"study": "study", "candidate": 1}),
    )
    causes = ["mean replicas?", "tp: '0'", "", "absent", "Goal", "one of source", "no candidate 9"]
    for answer, cause in zip(answers, [*causes, "reserve", "no constants"], strict=True):
        assert cause in answer


def test_bad_messages_and_a_cancelled_call_leave_it_serving(tokenyard):
    def request(number, method, **params):
        return json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params})

    endless = SMALL | {"num_prompts": 10**9, "request_rate": 1}
    lines = [
        "{",
        "[" * 100_000,
        "[]",
        "x" * (9 << 20),
        request(1, "resources/list"),
        request(2, "tools/call", name="absent"),
        request(3, "tools/list", _meta={"io.modelcontextprotocol/protocolVersion": "1900-01-01"}),
        request(4, "tools/call", name="simulate", arguments=endless),
        request(5, "ping") + "\r",
        json.dumps({"method": "notifications/cancelled", "params": {"requestId": 4}}),
        request(6, "tools/call", name="query", arguments=7),
    ]
    output = tokenyard.run("mcp", stdin="\n".join(lines).encode()).stdout
    answers = [json.loads(line) for line in output.splitlines()]
    assert [(each["id"], each.get("error", {}).get("code")) for each in answers] == [
        *[(None, -32700)] * 2,
        *[(None, -32600)] * 2,
        (1, -32601),
        (2, -32602),
        (3, -32022),
        (5, None),
        (6, None),
    ]
    assert answers[-1]["result"]["isError"]
