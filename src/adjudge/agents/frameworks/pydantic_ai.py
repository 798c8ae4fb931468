"""Steering as a Pydantic AI capability: `Agent(..., capabilities=[SteeringCapability(plan)])`."""

import asyncio
import copy
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self, cast

from adjudge.agents.frameworks.history import History, called, returned, said
from adjudge.agents.frameworks.pilot import Pilot, Tool
from adjudge.agents.frameworks.plan import Plan
from adjudge.agents.frameworks.turn import Turn
from adjudge.agents.steering.messages import Message
from adjudge.errors import needs

with needs("pydantic-ai"):
    import pydantic_ai as pai
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.models import Model, ModelRequestContext, infer_model

    from adjudge.agents.hosts.pydantic_ai import prompt_text

Context = pai.RunContext[Any]


@dataclass
class SteeringCapability(AbstractCapability[Any]):
    """Revisions are further attempts at one request, so they use none of the agent's retries."""

    plan: Plan

    def __post_init__(self) -> None:
        self._pilot = Pilot(self.plan)
        self._turn: Turn[pai.ModelMessage]

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    async def for_run(self, ctx: Context) -> Self:
        return copy.copy(self)  # for a `_turn` of its own

    def get_toolset(self) -> pai.FunctionToolset[Any] | None:
        return pai.FunctionToolset(tools) if (tools := self._pilot.tools) else None

    async def before_model_request(
        self, ctx: Context, request_context: ModelRequestContext
    ) -> ModelRequestContext:
        given = request_context.model_request_parameters
        tools = [
            Tool(each.name, each.description or "", each.parameters_json_schema)
            for each in given.function_tools
        ]
        history = History(_DIALECT, list(request_context.messages))
        self._turn = turn = await asyncio.to_thread(Turn, self._pilot, history, tools)
        context = [pai.InstructionPart(turn.context, dynamic=True)] if turn.context else []
        request_context.model_request_parameters = replace(
            given,
            function_tools=[e for e in given.function_tools if e.name not in turn.withheld],
            instruction_parts=[*(given.instruction_parts or ()), *context] or None,
        )
        if turn.model:
            request_context.model = infer_model(cast(Model, turn.model))
        return request_context

    async def prepare_model_request(
        self, ctx: Context, request_context: ModelRequestContext
    ) -> ModelRequestContext:
        request_context.messages = self._turn.messages
        return request_context

    async def after_model_request(
        self, ctx: Context, *, request_context: ModelRequestContext, response: pai.ModelResponse
    ) -> pai.ModelResponse:
        turn, given = self._turn, request_context.model_request_parameters
        endings = {each.name for each in given.output_tools}
        outputs = [e.args_as_json_str() for e in response.tool_calls if e.tool_name in endings]
        if given.output_object and not response.tool_calls:
            outputs.append(response.text or "")
        reply, model = [*_DIALECT.items(response)], turn.model
        if not await asyncio.to_thread(turn.accepts, reply, outputs[0] if outputs else None):
            fallback = None if turn.model is model else cast(Model, turn.model)
            raise pai.RetryModelRequest(fallback)
        if turn.warning:
            response = replace(response, parts=[*response.parts, pai.TextPart(turn.warning)])
        turn.finish([*_DIALECT.items(response)])
        return response


class _Dialect:
    def items(self, message: pai.ModelMessage) -> Iterator[Message]:
        if isinstance(message, pai.ModelResponse):
            yield said("assistant", message.text or "")
            for call in message.tool_calls:
                yield called(call.tool_call_id, call.tool_name, call.args_as_json_str())
            return
        # A tool's extra content is sent as a user prompt, beside its result.
        beside_tools = any(isinstance(part, pai.ToolReturnPart) for part in message.parts)
        for part in message.parts:
            if isinstance(part, pai.ToolReturnPart):
                failed = part.outcome != "success"
                yield returned(part.tool_call_id, part.model_response_str(), failed=failed)
            elif isinstance(part, pai.RetryPromptPart) and part.tool_name:
                yield returned(part.tool_call_id, part.model_response(), failed=True)
            elif isinstance(part, pai.UserPromptPart):
                yield said("system" if beside_tools else "user", prompt_text(part))

    def stubbed(self, message: pai.ModelMessage, call_id: str, stub: str) -> pai.ModelMessage:
        change: Any = {"args" if isinstance(message, pai.ModelResponse) else "content": stub}
        parts: Any = [
            replace(part, **change) if getattr(part, "tool_call_id", None) == call_id else part
            for part in message.parts
        ]
        return replace(message, parts=parts)

    def note(self, text: str) -> pai.ModelMessage:
        return pai.ModelRequest([pai.UserPromptPart(text)])


_DIALECT = _Dialect()
