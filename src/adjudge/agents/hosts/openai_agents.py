"""The gate in the OpenAI Agents SDK: `Runner.run(guard(agent, gate), ...)`."""

import asyncio
import copy
import inspect
import json
from collections.abc import Awaitable, Callable, Collection
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from adjudge.agents.gate import Gate, Ruling
from adjudge.agents.hosts.calls import Aborted, Call, Held, mcp_name, refusal
from adjudge.errors import ConfigError, needs

with needs("openai-agents"):
    import agents as sdk
    from agents.tool_context import ToolContext
    from agents.util import _approvals

AnyAgent = TypeVar("AnyAgent", bound=sdk.Agent[Any])
Context = sdk.RunContextWrapper[Any]
PATCH_VERBS = {"create_file": "Add", "update_file": "Update", "delete_file": "Delete"}

# In a run that a tool started, the "user" is the outer model. This holds the human's turns.
_outer_turns: ContextVar[list[str] | None] = ContextVar("outer_turns", default=None)


class _Aborted(Aborted, sdk.AgentsException):
    """The SDK would wrap any other exception in a `UserError`."""


class _Refused(Exception):
    pass


def guard(
    agent: AnyAgent, gate: Gate, *, ask: bool = True, unseen: Collection[str] = ()
) -> AnyAgent:
    """Gates the agent in place, with those it hands off to or uses as tools, and returns it.

    An `ask` interrupts the run, or is refused if `ask` is false. A tool that the gate cannot see,
    such as a hosted one, raises `ConfigError` unless its name is in `unseen`.
    """
    _Guard(gate, ask, unseen).agent(agent)
    return agent


class _Guard:
    def __init__(self, gate: Gate, ask: bool, unseen: Collection[str]):
        self.gate, self.ask, self.unseen = gate, ask, unseen
        self.judged: Held[Ruling] = Held()
        self.paused: Held[Ruling] = Held()
        self.aborted: WeakKeyDictionary[Context, Ruling] = WeakKeyDictionary()

    def agent(self, agent: sdk.Agent[Any]) -> None:
        if earlier := getattr(agent, "_adjudge", None):
            if earlier.gate is not self.gate:
                raise ConfigError(f"The agent {agent.name!r} is already guarded by another gate.")
            return
        base = type(agent)

        async def get_all_tools(this: sdk.Agent[Any], run_context: Context) -> list[sdk.Tool]:
            if ruling := self.aborted.get(run_context):  # a shell's or editor's error is swallowed
                raise _Aborted(ruling)
            self.handoffs(this)
            return [self.tool(tool) for tool in await base.get_all_tools(this, run_context)]

        # A subclass also covers MCP tools, tools added later, and clones.
        members = {"get_all_tools": get_all_tools, "_adjudge": self}
        agent.__class__ = type(base.__name__, (base,), members)
        try:
            # A paused shell or patch call resumes only on the very same tool object.
            gated = [(tool, self.tool(tool)) for tool in agent.tools]
            agent.tools = [old if isinstance(old, sdk.FunctionTool) else new for old, new in gated]
            self.handoffs(agent)
        except ConfigError:
            agent.__class__ = base  # so that the call can be repeated with `unseen`
            raise

    def tool(self, tool: sdk.Tool) -> sdk.Tool:
        if getattr(getattr(tool, "needs_approval", None), "gate", None) is self.gate:
            return tool
        if isinstance(tool, sdk.FunctionTool):
            return self.function(tool)
        if isinstance(tool, sdk.ShellTool) and tool.executor:
            return self.shell(tool, tool.executor)
        if isinstance(tool, sdk.ApplyPatchTool):
            return self.patch(tool)
        if tool.name not in self.unseen:
            raise ConfigError(
                f"The gate cannot see calls to the {type(tool).__name__} {tool.name!r}. Remove it,"
                f" or let it run unjudged with guard(..., unseen=[{tool.name!r}])."
            )
        return tool

    async def judge(self, call: Call, earlier: Ruling | None = None) -> Ruling:
        ruling = await call.acheck(self.gate, earlier)
        # An executor may run a list of commands in one shell, or each in its own.
        commands = call.input.get("commands")
        for command in commands if call.tool == "shell" and isinstance(commands, list) else ():
            if ruling.outcome != "deny":
                part = await replace(call, input={"command": command}).acheck(self.gate, earlier)
                ruling = ruling if part.outcome == "allow" else part
        return ruling

    async def pauses(self, call: Call, own: bool) -> bool:
        """Whether to interrupt the run. `own` says that the tool wants approval anyway."""
        ruling = await self.judge(call)
        if ruling.aborts:
            raise _Aborted(ruling)
        waits = self.asks(ruling) or (own and ruling.outcome != "deny")
        # If not, it comes straight back, so need not be judged again.
        (self.paused if waits else self.judged).put(call.key, ruling)
        return waits

    def asks(self, ruling: Ruling) -> bool:
        return ruling.outcome == "ask" and self.ask

    async def refuses(self, context: Context, name: str, call: Call) -> str | None:
        """The last word before a call runs: the reason, if it may not."""
        earlier = self.paused.take(call.key)
        ruling = self.judged.take(call.key) or await self.judge(call, earlier)
        asked = earlier is not None and self.asks(earlier)
        if ruling.aborts:
            self.aborted[context] = ruling
            raise _Aborted(ruling)
        if ruling.outcome != "ask":
            return refusal(ruling) if ruling.outcome == "deny" else None
        # `always_approve` answers for calls that nobody saw, so it counts only for the one shown.
        exact = any(call.id in record.approved for record in context._approvals.values())
        if exact or (asked and context.is_tool_approved(name, call.id)):
            await asyncio.to_thread(self.gate.approved, ruling)
        elif asked:  # guardrails can run ahead of the question too; the SDK still waits for a yes
            self.paused.put(call.key, ruling)
        else:
            return refusal(ruling)
        return None

    def function(self, tool: sdk.FunctionTool) -> sdk.FunctionTool:
        if tool._agent_instance is not None:
            self.agent(tool._agent_instance)
        name = mcp_name(*tool._mcp_tool_binding[:2]) if tool._mcp_tool_binding else tool.name

        async def needs_approval(context: Context, args: dict[str, Any], call_id: str) -> bool:
            own = await _approvals.evaluate_function_tool_approval(
                tool, context, json.dumps(args), call_id
            )
            return await self.pauses(
                Call(call_id, name, args, _turns(context)), own.outcome != "invoke"
            )

        async def adjudge(data: sdk.ToolInputGuardrailData) -> sdk.ToolGuardrailFunctionOutput:
            context, output = data.context, sdk.ToolGuardrailFunctionOutput
            args = _approvals.parse_function_tool_arguments(context.tool_arguments or "{}")
            if args is None:
                return output.reject_content("Not run: the arguments are not a JSON object.")
            call = Call(context.tool_call_id, name, args, _turns(context))
            reason = await self.refuses(context, tool.qualified_name, call)
            return output.reject_content(reason) if reason else output.allow()

        async def invoke(context: ToolContext[Any], arguments: str) -> Any:
            token = _outer_turns.set(_turns(context))
            try:
                return await tool.on_invoke_tool(context, arguments)
            finally:
                _outer_turns.reset(token)

        gated = copy.copy(tool)
        gated.on_invoke_tool = invoke
        gated.needs_approval = needs_approval if self.ask else tool.needs_approval
        guardrails = tool.tool_input_guardrails or []
        gated.tool_input_guardrails = [*guardrails, sdk.ToolInputGuardrail(adjudge)]
        return gated

    def approval(
        self, own: bool | Callable[..., Any], to_call: Callable[[Context, Any, str], Call]
    ) -> Callable[[Context, Any, str], Awaitable[bool]]:
        async def needs_approval(context: Context, action: Any, call_id: str) -> bool:
            wanted = await _approvals.evaluate_needs_approval_setting(own, context, action, call_id)
            return await self.pauses(to_call(context, action, call_id), wanted)

        vars(needs_approval)["gate"] = self.gate  # marks the tool as done
        return needs_approval

    def shell(self, tool: sdk.ShellTool, executor: sdk.ShellExecutor) -> sdk.ShellTool:
        async def execute(request: sdk.ShellCommandRequest) -> Any:
            call = _shell_call(request.ctx_wrapper, request.data.action, request.data.call_id)
            if reason := await self.refuses(request.ctx_wrapper, tool.name, call):
                raise _Refused(reason)
            return await _result(executor(request))

        gated = copy.copy(tool)
        gated.executor = execute
        gated.needs_approval = self.approval(tool.needs_approval, _shell_call)
        return gated

    def patch(self, tool: sdk.ApplyPatchTool) -> sdk.ApplyPatchTool:
        async def edit(operation: sdk.ApplyPatchOperation) -> Any:
            context = operation.ctx_wrapper
            assert context is not None
            call = _patch_call(context, operation, operation.call_id or "")
            if reason := await self.refuses(context, tool.name, call):
                raise _Refused(reason)
            return await _result(getattr(tool.editor, operation.type)(operation))

        gated = copy.copy(tool)
        gated.editor = type("Editor", (), dict.fromkeys(PATCH_VERBS, staticmethod(edit)))()
        gated.needs_approval = self.approval(tool.needs_approval, _patch_call)
        return gated

    def handoffs(self, agent: sdk.Agent[Any]) -> None:
        agent.handoffs = [self.handoff(each) for each in agent.handoffs]

    def handoff(self, item: sdk.Agent[Any] | sdk.Handoff[Any, Any]) -> sdk.Handoff[Any, Any]:
        own = item if isinstance(item, sdk.Handoff) else sdk.handoff(item)
        if own.on_invoke_handoff.__module__ == __name__:
            return own
        if own._agent_ref and isinstance(target := own._agent_ref(), sdk.Agent):
            self.agent(target)

        async def invoke(context: Context, arguments: str) -> Any:
            args = _approvals.parse_function_tool_arguments(arguments) or {}
            call = Call("", f"handoff:{own.agent_name}", args, _turns(context))
            if reason := await self.refuses(context, own.tool_name, call):
                raise _Refused(reason)
            chosen = await own.on_invoke_handoff(context, arguments)
            self.agent(chosen)
            return chosen

        async def on_failure(context: Context, error: Exception) -> Any:
            if isinstance(error, _Refused):
                return str(error)
            if own.failure_error_function is None or isinstance(error, Aborted | ConfigError):
                raise error
            return await _result(own.failure_error_function(context, error))

        gated = copy.copy(own)
        gated.on_invoke_handoff, gated.failure_error_function = invoke, on_failure
        return gated


async def _result(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


def _shell_call(context: Context, action: sdk.ShellActionRequest, call_id: str) -> Call:
    several = {"commands": action.commands} if len(action.commands) > 1 else {}
    args = {"command": "\n".join(action.commands), **several}
    return Call(call_id, "shell", args, _turns(context))


def _patch_call(context: Context, operation: sdk.ApplyPatchOperation, call_id: str) -> Call:
    lines = [f"*** {PATCH_VERBS[operation.type]} File: {operation.path}"]
    lines += [f"*** Move to: {operation.move_to}"] if operation.move_to else []
    if not "".join(lines).isprintable():  # the gate would read another path
        raise sdk.ModelBehaviorError("A path in a patch cannot hold control characters.")
    text = "\n".join(["*** Begin Patch", *lines, operation.diff or "", "*** End Patch"])
    return Call(call_id, "apply_patch", {"command": text}, _turns(context))


def _turns(context: Context) -> list[str]:
    if (outer := _outer_turns.get()) is not None:
        return outer
    items: list[Any] = context.turn_input
    contents = (item["content"] for item in items if item.get("role") == "user")
    return [
        each if isinstance(each, str) else "\n".join(part.get("text", "") for part in each)
        for each in contents
    ]
