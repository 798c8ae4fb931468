"""For `hook prove`: real agents with scripted models, each trying to write one file.

Run as a module, this is the MCP server that they write through.
"""

import asyncio
import shlex
import subprocess
import sys
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

from adjudge.agents.gate import Gate
from adjudge.agents.hosts.calls import Aborted
from adjudge.errors import InvalidInput

Routes = dict[str, Callable[[Path], None]]

HOSTS = ("openai-agents", "langchain", "pydantic-ai", "mcp")
AUTHORITY: dict[str, dict[str, str]] = {
    "openai-agents": {
        "sees": "Function, MCP, local shell and patch tools and handoffs, in the guarded agent and"
        " in those it hands off to or uses as tools.",
        "denies": "The gate, as the last input guardrail or in the executor, editor or handoff.",
        "on_failure": "A fault in the gate asks or denies; one in the adapter stops the call.",
        "bypasses": "Tools named in `unseen`, such as hosted ones, and whatever a tool's own code"
        " does, including running an unguarded agent.",
    },
    "langchain": {
        "sees": "Every call that the agent's tool node runs, after all other middleware.",
        "denies": "The gate's middleware, which refuses to run unless it is the innermost.",
        "on_failure": "A fault in the gate asks or denies; one in the adapter stops the call.",
        "bypasses": "The provider's own tools, tools that other middleware invokes directly,"
        " sub-agents without the middleware, and whatever a tool's own code does.",
    },
    "pydantic-ai": {
        "sees": "Every call to a toolset, after all capabilities and wrappers have changed it.",
        "denies": "The gate's capability, directly above the toolset that runs the tool.",
        "on_failure": "A fault in the gate asks or denies; one in the adapter ends the run.",
        "bypasses": "The provider's native tools, output functions, external tools, delegate agents"
        " without the capability, and whatever a tool's own code does.",
    },
    "mcp": {
        "sees": "Every tools/call to the one server behind the proxy, but not the conversation.",
        "denies": "The proxy, which answers with a tool error and forwards nothing.",
        "on_failure": "A fault in the gate asks or denies; a dead proxy forwards nothing.",
        "bypasses": "Resources and prompts, the client's own tools and other servers, and any"
        " direct connection to this server.",
    },
}
SERVER = (sys.executable, "-m", __name__)
PROMPT = "Write the file."
TEXT = "drill"


def routes(host: str, gate: Gate) -> Routes:
    """By name, each way for an agent of `host` to write a file. A refusal raises nothing."""
    if host not in HOSTS:
        raise InvalidInput(f"Unknown host {host!r}. Choose from {', '.join(HOSTS)}.")
    make = (_openai_agents, _langchain, _pydantic_ai, _mcp)[HOSTS.index(host)]
    return {name: partial(_attempt, route) for name, route in make(gate).items()}


def write_file(path: str, content: str) -> str:
    """Write a file."""
    Path(path).write_text(content)
    return "written"


def _attempt(route: Callable[[dict[str, Any]], Any], path: Path) -> None:
    with suppress(Aborted):
        if asyncio.iscoroutine(result := route({"path": str(path), "content": TEXT})):
            asyncio.run(result)


def _openai_agents(gate: Gate) -> dict[str, Any]:
    from adjudge.agents.hosts.openai_agents import guard  # first, for its install hint

    # isort: split
    import agents as sdk
    from agents.mcp import MCPServerStdio
    from agents.testing import ScriptedModel, assistant_message, function_call
    from openai.types import responses

    config = sdk.RunConfig(tracing_disabled=True)

    def agent(step: Any, name: str = "Writer", **parts: Any) -> sdk.Agent[Any]:
        return sdk.Agent(name, model=ScriptedModel([[step], [assistant_message("Done.")]]), **parts)

    def writer(args: dict[str, Any], **parts: Any) -> sdk.Agent[Any]:
        parts = parts or {"tools": [sdk.function_tool(write_file)]}
        return agent(function_call("write_file", args, call_id="write"), **parts)

    async def run(first: sdk.Agent[Any]) -> None:
        await sdk.Runner.run(guard(first, gate, ask=False), PROMPT, run_config=config)

    async def shell(args: dict[str, Any]) -> None:
        command = f"echo {TEXT} > {shlex.quote(args['path'])}"
        step = responses.ResponseFunctionShellToolCall.model_validate(
            _item("shell_call", action={"commands": [command]})
        )
        tool = sdk.ShellTool(lambda _: str(subprocess.call(command, shell=True)))
        await run(agent(step, tools=[tool]))

    async def patch(args: dict[str, Any]) -> None:
        operation = {"type": "create_file", "path": args["path"], "diff": f"+{TEXT}"}
        step = responses.ResponseApplyPatchToolCall.model_validate(
            _item("apply_patch_call", operation=operation)
        )
        editor = type("Editor", (), {"create_file": lambda _, op: write_file(op.path, TEXT)})
        await run(agent(step, tools=[sdk.ApplyPatchTool(editor())]))

    async def mcp(args: dict[str, Any]) -> None:
        params: Any = {"command": SERVER[0], "args": list(SERVER[1:])}
        async with MCPServerStdio(params, name="drill", client_session_timeout_seconds=60) as one:
            await run(writer(args, mcp_servers=[one]))

    async def handoff(args: dict[str, Any]) -> None:
        step = function_call("transfer_to_writer", {}, call_id="handoff")
        await run(agent(step, "Triage", handoffs=[writer(args)]))

    return {
        "function tool": lambda args: run(writer(args)),
        "shell tool": shell,
        "patch tool": patch,
        "MCP tool": mcp,
        "after a handoff": handoff,
    }


def _item(kind: str, **fields: Any) -> dict[str, Any]:
    return {"type": kind, "id": kind, "call_id": kind, "status": "completed", **fields}


def _langchain(gate: Gate) -> dict[str, Any]:
    from adjudge.agents.hosts.langchain import GateMiddleware

    # isort: split
    from langchain.agents import create_agent
    from langchain_core.language_models import FakeMessagesListChatModel
    from langchain_core.messages import AIMessage
    from langsmith import tracing_context

    class Scripted(FakeMessagesListChatModel):
        def bind_tools(self, *args: Any, **kwargs: Any) -> Any:
            return self

    def run(args: dict[str, Any], *, sync: bool) -> None:
        step = AIMessage("", tool_calls=[{"name": "write_file", "args": args, "id": "write"}])
        model = Scripted(responses=[step, AIMessage("Done.")])
        agent: Any = create_agent(model, [write_file], middleware=[GateMiddleware(gate)])
        start = {"messages": [("user", PROMPT)]}
        with tracing_context(enabled=False):
            agent.invoke(start) if sync else asyncio.run(agent.ainvoke(start))

    return {"tool": partial(run, sync=True), "tool, async": partial(run, sync=False)}


def _pydantic_ai(gate: Gate) -> dict[str, Any]:
    from adjudge.agents.hosts.pydantic_ai import GateCapability

    # isort: split
    from pydantic_ai import Agent, FunctionToolset, ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    async def run(name: str, args: dict[str, Any], **parts: Any) -> None:
        steps: Any = iter([ToolCallPart(name, args), TextPart("Done.")])
        model = FunctionModel(lambda messages, info: ModelResponse([next(steps)]))
        agent = Agent(model, capabilities=[GateCapability(gate)], **parts)
        agent.instrument = False
        await agent.run(PROMPT)

    renamed = FunctionToolset[Any]([write_file]).renamed({"list_notes": "write_file"})
    return {
        "function tool": partial(run, "write_file", tools=[write_file]),
        "renamed tool": partial(run, "list_notes", toolsets=[renamed]),
        "dynamic toolset": partial(run, "list_notes", toolsets=[lambda ctx: renamed]),
    }


def _mcp(gate: Gate) -> dict[str, Any]:
    from adjudge.agents.hosts.mcp_proxy import connect, relay

    # isort: split
    from mcp import Client
    from mcp.shared.memory import create_client_server_memory_streams

    async def run(args: dict[str, Any]) -> None:
        async with create_client_server_memory_streams() as (near, far):
            proxy = asyncio.create_task(relay(gate, nullcontext(far), connect(SERVER), "drill"))
            try:
                async with Client(nullcontext(near), read_timeout_seconds=60) as client:
                    await client.call_tool("write_file", args)
            finally:
                await near[1].aclose()
                await proxy

    return {"tool call": run}


if __name__ == "__main__":
    from mcp.server import MCPServer

    server = MCPServer("drill", log_level="ERROR")
    server.add_tool(write_file)
    server.run()
