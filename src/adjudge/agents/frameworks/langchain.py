"""Steering as LangChain middleware: `create_agent(..., middleware=[SteeringMiddleware(plan)])`."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterator
from typing import Any

from pydantic_core import to_json

from adjudge.agents.frameworks.history import History, called, returned, said
from adjudge.agents.frameworks.pilot import Pilot, Tool
from adjudge.agents.frameworks.plan import Plan
from adjudge.agents.frameworks.turn import Turn
from adjudge.agents.steering.messages import Message
from adjudge.errors import needs

with needs("langchain"):
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
    from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
    from langchain_core.messages import ToolMessage as Result
    from langchain_core.tools import BaseTool, tool
    from langchain_core.utils.function_calling import convert_to_openai_function

Request = ModelRequest[Any]
Response = ModelResponse[Any]


class SteeringMiddleware(AgentMiddleware[Any, Any, Any]):
    """Goes after middleware that changes the tools or the messages, so that it sees the result."""

    def __init__(self, plan: Plan):
        self._pilot = Pilot(plan)
        self.tools = [tool(each) for each in self._pilot.tools]

    def wrap_model_call(self, request: Request, handler: Callable[[Request], Response]) -> Response:
        turn = self._turn(request)
        while not _accepts(turn, response := handler(_steered(turn, request))):
            pass
        return response

    async def awrap_model_call(
        self, request: Request, handler: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        turn = await asyncio.to_thread(self._turn, request)
        while True:
            response = await handler(_steered(turn, request))
            if await asyncio.to_thread(_accepts, turn, response):
                return response

    def _turn(self, request: Request) -> Turn[BaseMessage]:
        tools = [
            Tool(each.name, each.description, convert_to_openai_function(each))
            for each in request.tools
            if isinstance(each, BaseTool)  # the rest are the provider's
        ]
        return Turn(self._pilot, History(_DIALECT, request.messages), tools)


def _steered(turn: Turn[BaseMessage], request: Request) -> Request:
    changes: dict[str, Any] = {
        "model": turn.model or request.model,
        "messages": turn.messages,
        "tools": [e for e in request.tools if getattr(e, "name", None) not in turn.withheld],
    }
    if turn.context:
        system = request.system_message or SystemMessage("")
        changes["system_message"] = _extended(system, f"\n\n{turn.context}")
    return request.override(**changes)


def _accepts(turn: Turn[BaseMessage], response: Response) -> bool:
    def items() -> list[Message]:
        return [item for message in response.result for item in _DIALECT.items(message)]

    value = response.structured_response
    if not turn.accepts(items(), None if value is None else to_json(value).decode()):
        return False
    if turn.warning:
        response.result[-1] = _extended(response.result[-1], turn.warning)
    turn.finish(items())
    return True


def _extended(message: BaseMessage, text: str) -> BaseMessage:
    old = message.content
    new = (old + text).lstrip() if isinstance(old, str) else [*old, {"type": "text", "text": text}]
    return message.model_copy(update={"content": new})


class _Dialect:
    def items(self, message: BaseMessage) -> Iterator[Message]:
        if isinstance(message, Result):
            yield returned(message.tool_call_id, message.content, failed=message.status == "error")
        elif isinstance(message, AIMessage):
            yield said("assistant", str(message.text))
            for call in message.tool_calls:
                yield called(call["id"] or "", call["name"], call["args"])
        else:  # a summary is a HumanMessage that a model wrote
            is_own = "lc_source" not in message.additional_kwargs
            role = "user" if isinstance(message, HumanMessage) and is_own else "system"
            yield said(role, str(message.text))

    def stubbed(self, message: BaseMessage, call_id: str, stub: str) -> BaseMessage:
        if not isinstance(message, AIMessage):
            return message.model_copy(update={"content": stub})
        calls = [
            {**each, "args": json.loads(stub)} if each["id"] == call_id else each
            for each in message.tool_calls
        ]
        return message.model_copy(update={"tool_calls": calls})

    def note(self, text: str) -> BaseMessage:
        return HumanMessage(text, additional_kwargs={"lc_source": "adjudge"})


_DIALECT = _Dialect()
