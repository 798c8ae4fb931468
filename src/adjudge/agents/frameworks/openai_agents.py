"""Steering in the OpenAI Agents SDK: `Runner.run(steer(agent, plan), ...)`."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Sequence
from typing import Any, TypeVar

from adjudge.agents.frameworks.history import CONTENT, History, is_call, said
from adjudge.agents.frameworks.pilot import Pilot, Tool
from adjudge.agents.frameworks.plan import Plan
from adjudge.agents.frameworks.turn import Turn
from adjudge.agents.steering.messages import Message, prose
from adjudge.errors import ConfigError, needs

with needs("openai-agents"):
    import agents as sdk
    from agents.models.default_models import get_default_model_settings
    from openai.types.responses import ResponseOutputMessage, ResponseOutputText

AnyAgent = TypeVar("AnyAgent", bound=sdk.Agent[Any])
Arguments = dict[str, Any]
_SIGNATURE = inspect.signature(sdk.Model.get_response)


def steer(agent: AnyAgent, plan: Plan, *, provider: sdk.ModelProvider | None = None) -> AnyAgent:
    """Steers the agent in place, and returns it. `provider` looks up models given by name."""
    if isinstance(agent.model, _Steered):
        raise ConfigError(f"The agent {agent.name!r} is already steered.")
    pilot = Pilot(plan)
    agent.model = _Steered(pilot, agent.model, provider or sdk.MultiProvider())
    agent.tools = [*agent.tools, *(sdk.function_tool(each) for each in pilot.tools)]
    return agent


class _Steered(sdk.Model):
    """The SDK has no hook that can send a reply back, so this stands in for the agent's model."""

    def __init__(self, pilot: Pilot, own: sdk.Model | str | None, provider: sdk.ModelProvider):
        self._pilot, self._own, self._provider = pilot, own, provider

    def get_default_model_settings(self) -> sdk.ModelSettings | None:
        if self._pilot.plan.setup is not None:  # one model's defaults can be invalid for another
            return None
        if isinstance(self._own, sdk.Model):
            return self._own.get_default_model_settings()
        return get_default_model_settings(self._own)

    async def get_response(self, *args: Any, **kwargs: Any) -> sdk.ModelResponse:
        turn, given = await self._begin(args, kwargs)
        spent = sdk.Usage()
        while True:
            response = await self._model(turn).get_response(**_steered(turn, given))
            if await asyncio.to_thread(_accepts, turn, given, response.output):
                if spent.requests:
                    spent.add(response.usage)
                    response.usage = spent
                return response
            spent.add(response.usage)

    async def stream_response(self, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        turn, given = await self._begin(args, kwargs)
        may_revise = self._pilot.plan.judges or self._pilot.plan.effects
        while True:
            held: list[Any] = []
            accepted = True
            async for event in self._model(turn).stream_response(**_steered(turn, given)):
                if event.type == "response.completed":
                    accepted = await asyncio.to_thread(_accepts, turn, given, event.response.output)
                if may_revise:
                    held.append(event)
                else:
                    yield event
            if accepted:
                break
        for event in held:
            yield event

    async def _begin(self, args: Sequence[Any], kwargs: Arguments) -> tuple[Turn[Any], Arguments]:
        given = _SIGNATURE.bind_partial(self, *args, **kwargs).arguments
        del given["self"]
        if given.get("previous_response_id") or given.get("conversation_id"):
            raise ConfigError("Steering needs the history here: use a session, not the provider's.")
        tools = [
            Tool(each.name, each.description, each.params_json_schema)
            for each in given["tools"]
            if isinstance(each, sdk.FunctionTool)
        ]
        items = [said("user", text)] if isinstance(text := given["input"], str) else text
        return await asyncio.to_thread(Turn, self._pilot, History(_Dialect(), items), tools), given

    def _model(self, turn: Turn[Any]) -> sdk.Model:
        model: Any = turn.model or self._own
        return model if isinstance(model, sdk.Model) else self._provider.get_model(model)


def _steered(turn: Turn[Any], given: Arguments) -> Arguments:
    instructions = filter(None, [given["system_instructions"], turn.context])
    return given | {
        "system_instructions": "\n\n".join(instructions) or None,
        "input": turn.messages,
        "tools": [each for each in given["tools"] if each.name not in turn.withheld],
    }


def _accepts(turn: Turn[Any], given: Arguments, output: list[Any]) -> bool:
    def items() -> list[Message]:
        return [each.model_dump(exclude_unset=True) for each in output]

    reply, schema, value = items(), given["output_schema"], None
    if schema and not schema.is_plain_text() and not any(map(is_call, reply)):
        value = "".join(text for _, _, text in prose(reply))
    if not turn.accepts(reply, value):
        return False
    messages = [each for each in output if isinstance(each, ResponseOutputMessage)]
    if (
        turn.warning
        and messages
        and isinstance(end := messages[-1].content[-1], ResponseOutputText)
    ):
        end.text += turn.warning
    turn.finish(items())
    return True


class _Dialect:
    def items(self, message: Message) -> list[Message]:
        return [message]

    def stubbed(self, message: Message, call_id: str, stub: str) -> Message:
        return message | {CONTENT[message["type"]]: stub}

    def note(self, text: str) -> Message:
        return said("user", text)
