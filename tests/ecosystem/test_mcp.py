"""The official Python SDK's client against `git autopilot mcp`."""

import asyncio
import json

from harness import tools
from harness.live import use_shell_agent
from harness.repo import one_task
from mcp.client.stdio import stdio_client

from mcp import ClientSession, StdioServerParameters


def wire(model):
    return model.model_dump(by_alias=True, mode="json")


def test_every_tool_and_resource_answers_and_none_grants_anything(machine, repo):
    machine.add(tools.host("paste"))
    use_shell_agent(repo, 'reviewer() { verdict fail open "$(finding P1 wrong)"; }')
    repo.git("switch", "--quiet", "--create", "feature")
    repo.commit({"src/a.txt": "broken"})
    repo.autopilot("pitfall", "add", "--attempted", "Split at each sign", "--hypothesis", "Values hold signs")
    # The SDK adds a few of its own process's variables to these, so `env -i` takes them away again.
    sealed = ["-i", *(f"{name}={value}" for name, value in machine.env.items()), "git", "autopilot", "mcp"]
    server = StdioServerParameters(command=str(machine.bin / "env"), args=sealed, cwd=repo.path)

    async def manage():
        async with stdio_client(server) as streams, ClientSession(*streams) as session:
            await session.initialize()
            offered, called = {tool.name for tool in (await session.list_tools()).tools}, set()

            async def call(name, fails=False, **arguments):
                called.add(name)
                result = wire(await session.call_tool(name, arguments))
                assert bool(result["isError"]) == fails, result
                assert json.loads(result["content"][0]["text"]) == result["structuredContent"]
                return result["structuredContent"]

            assert (await call("status"))["campaign"] is None
            assert "no campaign" in (await call("plan", fails=True))["error"]["message"]
            assert (await call("check", range="main..HEAD"))["ok"] is False
            assert (await call("review", task="Add a", staged=False))["ok"] is False
            assert (await call("findings", open=True))["findings"][0]["problem"] == "wrong"
            assert "Split at each sign" in json.dumps(await call("pitfalls"))
            assert (await call("show", id="HEAD"))["review"]["verdict"] == "fail"
            repo.git("switch", "--quiet", "main")
            first = (await call("propose", goal="--yes"))["campaign"]
            assert (first["goal"], first["state"]) == ("--yes", "awaiting_approval")
            await call("propose", plan=one_task("a.txt"))
            assert (await call("plan"))["plan"]["tasks"][0]["id"] == "change"
            assert (await call("report", campaign=first["id"]))["tasks"][0]["id"] == "a"
            await call("propose", fails=True, goal="More", yes=True)
            await call("check", fails=True, range="--help")
            assert [it["approval"] for it in (await call("campaigns"))["campaigns"]] == [None, None]
            assert called == offered and not {"approve", "waive", "accept", "run"} & offered

            resources = (await session.list_resources()).resources
            assert {it.name for it in resources} == {"status", "campaigns", "plan", "findings", "pitfalls", "report"}
            for resource in resources:
                text = (await session.read_resource(resource.uri)).contents[0].text
                assert json.loads(text) == await call(resource.name)

    asyncio.run(manage())
