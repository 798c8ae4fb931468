"""Each real framework behind one interface, with a scripted model that notes what it is sent."""

import asyncio
import json
from typing import Any, NamedTuple
from uuid import uuid4

import agents as sdk
import pydantic_ai as pai
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from pydantic_ai.models.function import FunctionModel

from adjudge.agents.frameworks.langchain import SteeringMiddleware
from adjudge.agents.frameworks.openai_agents import steer
from adjudge.agents.frameworks.pydantic_ai import SteeringCapability
from adjudge.agents.hosts.langchain import GateMiddleware
from adjudge.agents.hosts.openai_agents import guard
from adjudge.agents.hosts.pydantic_ai import GateCapability


class Sent(NamedTuple):
    model: str
    tools: set[str]
    instructions: str
    text: str


class Host:
    """A reply is a text, a tool's name and arguments, or a function from `Sent` to either."""

    def __init__(self):
        self.replies, self.sent = [], []

    def reply(self, name, tools, instructions, messages):
        sent = Sent(name, {each.name for each in tools}, instructions or "", str(messages))
        self.sent.append(sent)
        reply = self.replies.pop(0)
        return reply(sent) if callable(reply) else reply

    def run(self, agent, task="Go.", history=()):
        """The answer, and the history that the framework keeps."""
        return asyncio.run(self.arun(agent, task, history))


class Chat(BaseChatModel):
    host: Any
    tools: Any = ()
    _llm_type = "scripted"

    def bind_tools(self, tools, **_):
        return self.model_copy(update={"tools": tools})

    def _generate(self, messages, *args, **kwargs):
        system = "".join(each.text for each in messages if each.type == "system")
        match self.host.reply(self.name, self.tools, system, messages):
            case name, args:
                message = AIMessage(
                    "", tool_calls=[{"name": name, "args": args, "id": uuid4().hex}]
                )
            case text:
                message = AIMessage(text)
        return ChatResult(generations=[ChatGeneration(message=message)])


class LangChain(Host):
    def model(self, name):
        return Chat(host=self, name=name)

    def agent(self, plan, tools, gate=None, output=None, **options):
        middleware = [SteeringMiddleware(plan), *([GateMiddleware(gate)] if gate else [])]
        model = self.model("own")
        return create_agent(model, tools, middleware=middleware, response_format=output, **options)

    async def arun(self, agent, task, history=()):
        return self.ended(await agent.ainvoke({"messages": [*history, task]}))

    def ended(self, state):
        return state.get("structured_response") or state["messages"][-1].text, state["messages"]

    def structured(self, kind, value):
        return kind.__name__, value


class LangChainSync(LangChain):
    async def arun(self, agent, task, history=()):
        return self.ended(await asyncio.to_thread(agent.invoke, {"messages": [*history, task]}))


class OpenAIAgents(Host):
    def model(self, name):
        def respond(call):
            match self.reply(name, call.tools, call.system_instructions, call.input):
                case tool, args:
                    return {"output": [function_call(tool, args, call_id=uuid4().hex)]}
                case text:
                    return {"output": [assistant_message(text)]}

        return ScriptedModel([ModelStep.respond(respond)] * 30)

    def agent(self, plan, tools, gate=None, output=None):
        tools = [*map(sdk.function_tool, tools)]
        agent = sdk.Agent("Main", model=self.model("own"), tools=tools, output_type=output)
        return steer(guard(agent, gate) if gate else agent, plan)

    async def arun(self, agent, task, history=()):
        result = await self.start(agent, [*history, {"role": "user", "content": task}])
        return result.final_output, result.to_input_list()

    async def start(self, agent, items):
        return await sdk.Runner.run(agent, items)

    def structured(self, kind, value):
        return json.dumps(value)


class OpenAIAgentsStreamed(OpenAIAgents):
    async def start(self, agent, items):
        result = sdk.Runner.run_streamed(agent, items)
        self.events = [event async for event in result.stream_events()]
        return result


class PydanticAI(Host):
    def model(self, name):
        def respond(messages, info):
            match self.reply(name, info.function_tools, info.instructions, messages):
                case tool, args:
                    return pai.ModelResponse([pai.ToolCallPart(tool, args)])
                case text:
                    return pai.ModelResponse([pai.TextPart(text)])

        return FunctionModel(respond, model_name=name)

    def agent(self, plan, tools, gate=None, output=str):
        both = [SteeringCapability(plan), *([GateCapability(gate)] if gate else [])]
        return pai.Agent(self.model("own"), tools=tools, capabilities=both, output_type=output)

    async def arun(self, agent, task, history=()):
        result = await agent.run(task, message_history=history)
        return result.output, result.all_messages()

    def structured(self, kind, value):
        return "final_result", value


HOSTS = [LangChain, LangChainSync, OpenAIAgents, OpenAIAgentsStreamed, PydanticAI]
