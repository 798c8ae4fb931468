"""The gate as LangChain middleware: `create_agent(..., middleware=[..., GateMiddleware(gate)])`."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from adjudge.agents.gate import Gate, Ruling
from adjudge.agents.hosts.calls import DECLINED, Aborted, Call, Held, mcp_name, refusal
from adjudge.errors import ConfigError, needs

with needs("langchain"):
    from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
    from langchain_core.messages import HumanMessage, ToolMessage
    from langgraph.errors import GraphBubbleUp
    from langgraph.prebuilt import ToolNode
    from langgraph.types import Command, interrupt

Result = ToolMessage | Command[Any]


# Retry middleware turns any other exception into a message, and the run would go on.
class _Aborted(Aborted, GraphBubbleUp):
    pass


class _Misplaced(ConfigError, GraphBubbleUp):
    pass


class GateMiddleware(AgentMiddleware[Any, Any, Any]):
    """Judges each tool call. Goes after all other middleware that wraps tool calls.

    An `ask` interrupts the graph if it has a checkpointer and `ask` is true, and is refused if not.
    """

    def __init__(self, gate: Gate, *, ask: bool = True):
        self.gate = gate
        self.ask = ask
        self._shown: Held[list[tuple[str, Ruling]]] = Held()  # with each call's key, by task

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Result]
    ) -> Result:
        call = _call(request, handler)
        ruling = call.check(self.gate, self._earlier(request, call))
        if refused := self._refuse(request, call, ruling):
            return refused
        result = handler(request)
        if ruling.outcome == "ask":
            self.gate.approved(ruling)
        return result

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Result]]
    ) -> Result:
        call = _call(request, handler)
        ruling = await call.acheck(self.gate, self._earlier(request, call))
        if refused := self._refuse(request, call, ruling):
            return refused
        result = await handler(request)
        if ruling.outcome == "ask":
            await asyncio.to_thread(self.gate.approved, ruling)
        return result

    def _earlier(self, request: ToolCallRequest, call: Call) -> Ruling | None:
        return dict(self._shown.get(_task(request, call)) or ()).get(call.key)

    def _refuse(self, request: ToolCallRequest, call: Call, ruling: Ruling) -> ToolMessage | None:
        if ruling.aborts:
            raise _Aborted(ruling)
        settings = request.runtime.config.get("configurable", {})
        can_ask = self.ask and settings.get("__pregel_checkpointer") is not None
        if ruling.outcome == "deny" or (ruling.outcome == "ask" and not can_ask):
            text: str | None = refusal(ruling)
        else:
            text = self._ask(_task(request, call), call, ruling)
        if text is None:
            return None
        name = request.tool_call["name"]
        return ToolMessage(text, name=name, tool_call_id=call.id, status="error")

    def _ask(self, task: str, call: Call, ruling: Ruling) -> str | None:
        """Why the call may not run, if a person was asked and did not approve."""
        # A resumed task runs again from the top, and `interrupt` replays its answers in order.
        # The last must be to this very call, and a "no" stands even if the gate now allows it.
        shown = self._shown.take(task) or []
        if ruling.outcome == "ask" and not (shown and shown[-1][0] == call.key):
            shown.append((call.key, ruling))
        if not shown:
            return None
        self._shown.put(task, shown)
        question = {
            "type": "tool_approval",
            "tool_call_id": call.id,
            "name": call.tool,
            "args": call.input,
            "description": ruling.reason,
        }
        *_, answer = [interrupt(question) for _ in shown]
        if not isinstance(answer, Mapping):
            return DECLINED
        if answer.get("type") == "approve":
            return None
        return f"{DECLINED} {answer.get('message') or ''}".strip()


def _task(request: ToolCallRequest, call: Call) -> str:
    return f"{request.runtime.config.get('configurable', {}).get('checkpoint_ns')}:{call.id}"


def _call(request: ToolCallRequest, handler: object) -> Call:
    if getattr(handler, "__module__", None) != ToolNode.__module__:
        raise _Misplaced(
            "Put GateMiddleware last in `middleware`: a later one wraps tool calls, and could"
            " change a call after it was judged."
        )
    # What runs is `request.tool`, whatever name earlier middleware left on the call.
    tool = request.tool
    name = tool.name if tool else request.tool_call["name"]
    if tool and (server := (tool.metadata or {}).get("mcp", {}).get("server")):
        name = mcp_name(server["name"], name)
    state = request.state
    history = state.get("messages", []) if isinstance(state, Mapping) else state.messages
    turns = [
        str(message.text)
        for message in history
        # A summary is a HumanMessage that a model wrote.
        if isinstance(message, HumanMessage) and "lc_source" not in message.additional_kwargs
    ]
    return Call(request.tool_call["id"] or "", name, request.tool_call["args"], turns)
