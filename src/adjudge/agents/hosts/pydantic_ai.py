"""The gate as a Pydantic AI capability: `Agent(..., capabilities=[GateCapability(gate)])`."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any

from adjudge.agents.gate import Gate, Ruling
from adjudge.agents.hosts.calls import Aborted, Call, Held, mcp_name, refusal
from adjudge.errors import needs

with needs("pydantic-ai"):
    from pydantic_ai import ApprovalRequired, DeferredToolRequests, RunContext, ToolDefinition
    from pydantic_ai.capabilities import (
        AbstractCapability,
        CapabilityOrdering,
        HandleDeferredToolCalls,
    )
    from pydantic_ai.exceptions import ToolFailed
    from pydantic_ai.messages import (
        ModelRequest,
        RetryPromptPart,
        TextContent,
        ToolCallPart,
        ToolReturnPart,
        UserPromptPart,
    )
    from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset
    from pydantic_core import to_jsonable_python

MARK = "adjudge"
Context = RunContext[Any]


@dataclass
class GateCapability(AbstractCapability[Any]):
    """Judges each tool call where it runs, so its place among the capabilities does not matter.

    An `ask` raises `ApprovalRequired` if the agent's output types include `DeferredToolRequests` or
    it has `HandleDeferredToolCalls`, and is refused if not. `ask` overrides that choice.
    """

    gate: Gate
    _: KW_ONLY
    ask: bool | None = None
    _asked: Held[dict[str, Any]] = field(default_factory=Held, repr=False, compare=False)
    _paused: Held[Ruling] = field(default_factory=Held, repr=False, compare=False)

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return toolset.visit_and_replace(lambda leaf: _Gated(leaf, self))

    async def wrap_tool_execute(
        self,
        ctx: Context,
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: Callable[[dict[str, Any]], Awaitable[Any]],
    ) -> Any:
        if MARK in (tool_def.metadata or {}):
            return await handler(args)
        # Tools that a wrapper adds itself, or hides from a visit, never reach `_Gated`.
        return await self._run(ctx, tool_def.name, args, lambda _: handler(args))

    async def _run(
        self,
        ctx: Context,
        name: str,
        args: dict[str, Any],
        run: Callable[[Context], Awaitable[Any]],
    ) -> Any:
        plain = to_jsonable_python(args, fallback=repr, bytes_mode="base64")
        call = Call(ctx.tool_call_id or "", name, plain, list(_turns(ctx)))
        slot = f"{ctx.conversation_id}:{call.key}"
        earlier = self._paused.take(slot)
        ruling = await call.acheck(self.gate, earlier if ctx.tool_call_approved else None)
        if ruling.aborts:
            raise Aborted(ruling)
        if ruling.outcome == "deny":
            raise ToolFailed(refusal(ruling))
        try:
            return await self._run_if_approved(ctx, slot, call, ruling, run)
        except ApprovalRequired:
            self._paused.put(slot, ruling)
            raise

    async def _run_if_approved(
        self,
        ctx: Context,
        slot: str,
        call: Call,
        ruling: Ruling,
        run: Callable[[Context], Awaitable[Any]],
    ) -> Any:
        # The framework has one flag for all approvals. A note says whose question it answers:
        # `own` is true once the tool's own question has been put too.
        note = self._asked.take(slot) or (ctx.tool_call_metadata or {}).get(MARK) or {}
        if not (ctx.tool_call_approved and note.get("call") == call.key):
            if ruling.outcome == "allow":
                return await run(ctx)
            if not self._can_ask(ctx):
                raise ToolFailed(refusal(ruling))
            note = {"call": call.key, "own": ctx.tool_call_approved}
            self._asked.put(slot, note)
            raise ApprovalRequired(
                {"reason": ruling.reason, "tool": call.tool, "args": call.input, MARK: note}
            )
        try:
            result = await run(replace(ctx, tool_call_approved=note["own"]))
        except ApprovalRequired as question:
            note = {**note, "own": True}
            self._asked.put(slot, note)
            question.metadata = {**(question.metadata or {}), MARK: note}
            raise
        if ruling.outcome == "ask":
            await asyncio.to_thread(self.gate.approved, ruling)
        return result

    def _can_ask(self, ctx: Context) -> bool:
        if self.ask is not None:
            return self.ask
        handled = any(
            isinstance(each, HandleDeferredToolCalls) for each in ctx.capabilities.values()
        )
        return handled or (ctx.agent is not None and _defers(ctx.agent.output_type))


@dataclass
class _Gated(WrapperToolset[Any]):
    """Sits directly on a toolset that runs tools, below all that rename tools or edit arguments."""

    capability: GateCapability

    def _inner(self) -> AbstractToolset[Any]:
        # A dynamic toolset shows what it holds only once the run is under way.
        return self.wrapped.visit_and_replace(
            lambda leaf: leaf if leaf is self.wrapped else _Gated(leaf, self.capability)
        )

    async def get_tools(self, ctx: Context) -> dict[str, ToolsetTool[Any]]:
        inner = self._inner()
        tools = await inner.get_tools(ctx)
        if inner is not self.wrapped:
            return tools
        return {name: _marked(tool) for name, tool in tools.items()}

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: Context, tool: ToolsetTool[Any]
    ) -> Any:
        inner = self._inner()
        if inner is not self.wrapped:
            return await inner.call_tool(name, tool_args, ctx, tool)
        # By name, since importing the class needs an extra that most agents lack.
        is_mcp = any(kind.__name__ == "MCPToolset" for kind in type(inner).__mro__)
        return await self.capability._run(
            ctx,
            mcp_name(inner.id or "server", name) if is_mcp else name,
            tool_args,
            lambda context: inner.call_tool(name, tool_args, context, tool),
        )


def _marked(tool: ToolsetTool[Any]) -> ToolsetTool[Any]:
    metadata = {**(tool.tool_def.metadata or {}), MARK: True}
    return replace(tool, tool_def=replace(tool.tool_def, metadata=metadata))


def _defers(output: object) -> bool:
    inner = output if isinstance(output, list | tuple) else getattr(output, "__args__", ())
    return output is DeferredToolRequests or any(map(_defers, inner))


def _turns(ctx: Context) -> Iterator[str]:
    for message in ctx.messages:
        if not isinstance(message, ModelRequest):
            continue
        # A tool's extra content is sent as a user prompt, beside its result.
        beside_tools = any(isinstance(p, ToolReturnPart | RetryPromptPart) for p in message.parts)
        for part in message.parts:
            if isinstance(part, UserPromptPart) and (
                not beside_tools or part.content == ctx.prompt
            ):
                yield prompt_text(part)


def prompt_text(part: UserPromptPart) -> str:
    items = [part.content] if isinstance(part.content, str) else part.content
    texts = (each.content if isinstance(each, TextContent) else each for each in items)
    return "\n".join(text for text in texts if isinstance(text, str))
