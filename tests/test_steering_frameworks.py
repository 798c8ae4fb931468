"""Steering in real frameworks. The agents' models are scripted; Adjudge's is the real one."""

import asyncio
import json
import re
import runpy
import shutil
import sys

import agents as sdk
import pydantic_ai as pai
import pytest
from conftest import ROOT
from frameworks import HOSTS, LangChain, OpenAIAgents, OpenAIAgentsStreamed
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from pydantic import BaseModel
from pydantic_ai.models.test import TestModel

from adjudge import Adjudge
from adjudge.agents.frameworks import Effect, Halted, Plan
from adjudge.agents.frameworks.pydantic_ai import SteeringCapability
from adjudge.agents.gate import Gate
from adjudge.agents.steering import (
    Budget,
    Candidate,
    Caps,
    Compacted,
    Picks,
    Review,
    Route,
    Setup,
    Steering,
    Ticket,
)
from adjudge.errors import BudgetUnreachable, ConfigError, StaleTicket

SHORT = ["Under 3 words"]
LONG = "This draft is far too long."
GROUNDS = "The lamp arrived broken."
RAN = []


def read_log(name: str) -> str:
    """Read a log."""
    RAN.append(name)
    return f"{name} has a line\n" * 200 + f"end of {name}"


def send_email(text: str) -> str:
    """Send an email."""
    RAN.append(text)
    return "sent"


def drop_table(table: str) -> str:
    """Drop a table."""
    RAN.append(table)
    return "dropped"


TOOLS = [read_log, send_email, drop_table]
READ, SEND = ("read_log", {"name": "a"}), ("send_email", {"text": GROUNDS})


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9")
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    sdk.set_tracing_disabled(True)
    RAN.clear()


@pytest.fixture(scope="module")
def steering(tmp_path_factory):
    with Steering(tmp_path_factory.mktemp("steering")) as opened:
        yield opened


@pytest.fixture(params=HOSTS)
def host(request):
    return request.param()


class Events(list):
    def of(self, kind):
        return [each for each in self if isinstance(each, kind)]


@pytest.fixture
def events():
    return Events()


@pytest.fixture
def make(host, steering, events):
    def make(*replies, gate=None, **fields):
        host.replies += replies
        return host.agent(Plan(steering, on_event=events.append, **fields), TOOLS, gate)

    return make


@pytest.fixture
def gate(tmp_path):
    (tmp_path / "adjudge.yaml").write_text("gate: {model: false}")

    class Watched(Gate):
        def check(self, tool, input, *, messages=(), **options):
            self.turns = list(messages)
            return super().check(tool, input, messages=messages, **options)

    with Watched(tmp_path, tmp_path) as opened:
        yield opened


def routing(host, **fields):
    """With one route to choose, and another that only a fallback or a pin can reach."""
    routes = [Route(name=name, tier="smart") for name in ("first", "spare")]
    state = {"routes": routes, **fields}
    models = {each.name: host.model(each.name) for each in routes}
    return state, {"setup": lambda: Setup(**state), "models": models}


def models(host):
    return [each.model for each in host.sent]


def test_preflight_narrows_gives_context_and_learns(host, make, steering, events, gate):
    files = [Candidate(kind="file", name="style.md"), Candidate(kind="skill", name="triage")]
    agent = make(
        *[("get_tool", {"name": "read_log"}), ("read_log", {"name": "docs/style.md"}), "Done."],
        caps=Caps(tools=0, floor=0),
        always=["drop_table"],
        candidates=files,
        read=lambda name: f"Text of {name}",
        gate=gate,
    )
    host.run(agent)
    assert host.sent[0].tools == {"get_tool", "drop_table"}
    assert host.sent[1].tools == {"get_tool", "drop_table", "read_log"}
    assert all(each.instructions.count("Text of triage") == 1 for each in host.sent)
    [picks] = events.of(Picks)
    verdicts = {e.name: steering.adjudge.wait(e.verdict_id, 0) for e in picks.rated}
    labels = {name: each.outcome for name, each in verdicts.items() if each.labelled}
    assert labels == {"read_log": "yes", "style.md": "yes", "send_email": "no"}


def test_a_failed_preflight_offers_every_tool(host, make, script):
    script.error = "The model is down."
    host.run(make("Done.", caps=Caps(tools=0)), "A task that no cache has seen.")
    assert host.sent[0].tools > {tool.__name__ for tool in TOOLS}


def test_only_a_fresh_unpinned_task_is_routed(host, make, events):
    _, fields = routing(host)
    agent = make(READ, "Done.", "Again.", **fields)
    _, history = host.run(agent)
    host.run(agent, "More.", history)
    host.run(make("Elsewhere.", **fields), "More.", history)
    host.run(make("Pinned.", pinned="spare", **fields))
    assert models(host) == ["first", "first", "first", "own", "spare"]
    assert [each.bypass for each in events.of(Ticket)] == [None, "resumed", "resumed", "pinned"]


def test_a_permission_changed_while_the_model_worked_stops_its_call(host, make):
    state, fields = routing(host)
    with pytest.raises(StaleTicket, match="permissions"):
        host.run(make(lambda _: state.update(permissions="read") or SEND, **fields))
    assert RAN == []


def test_the_fallback_is_visible(host, make):
    state, fields = routing(host, fallback="spare")
    agent = make(lambda _: state.update(policy=2) or READ, SEND, "Done.", **fields)
    answer, _ = host.run(agent)
    assert models(host) == ["first", "spare", "spare"]
    assert answer.startswith("Done.") and answer.count("fell back to spare") == 1


@pytest.mark.parametrize("host", [OpenAIAgents()])
def test_a_changed_schema_stops_the_run(host, make):
    def change(_):
        agent.tools[1].params_json_schema["properties"]["cc"] = {"type": "string"}
        return READ

    agent = make(change, SEND, **routing(host)[1])
    with pytest.raises(StaleTicket, match="tool schemas"):
        host.run(agent)
    assert GROUNDS not in RAN


def test_compaction_is_kept_while_it_fits_and_a_stub_can_be_read(host, make, events, gate):
    def restore(sent):
        return "read_compacted", {"id": re.search(r"restore (\w{12})", sent.text)[1]}

    reads = [("read_log", {"name": name}) for name in "ab"]
    short = "read_log", {}  # its error fits
    agent = make(*reads, short, "Done.", restore, "Read.", tokens=1900, gate=gate)
    _, history = host.run(agent)
    assert ["end of a" in each.text for each in host.sent] == [False, True, False, False]
    assert len(events.of(Compacted)) == 1
    assert "end of a" in str(history) and "Compacted" not in str(history)
    host.run(agent, "What was in the first?", history)
    assert "end of a" in host.sent[-1].text


def test_a_long_call_is_stubbed_too(host, make):
    host.run(make(("drop_table", {"table": "word " * 900 + "last"}), READ, "Done.", tokens=1500))
    assert "word last" in host.sent[1].text and "word last" not in host.sent[-1].text


def test_an_unreachable_budget_raises(host, make):
    with pytest.raises(BudgetUnreachable):
        host.run(make(READ, "Done.", tokens=100))


def test_feedback_reaches_the_model_but_not_the_history_or_the_gate(host, make, gate):
    answer, history = host.run(make(LONG, READ, "Done.", requirements=SHORT, gate=gate))
    assert answer == "Done." and gate.turns == ["Go."]
    assert [each.text.count("It has 6 words") for each in host.sent] == [0, 1, 1]
    assert LONG not in str(history) and "Revise" not in str(history)
    if isinstance(host, OpenAIAgentsStreamed):
        assert host.events and LONG not in str([getattr(e, "data", "") for e in host.events])


def test_an_impossible_requirement_ends_in_the_warning(host, make):
    answer, _ = host.run(make(*[LONG] * 4, requirements=SHORT))
    assert len(host.sent) == 4
    assert answer.startswith(LONG) and "Warning: after 3 revisions" in answer


class Reply(BaseModel):
    text: str


def test_structured_output_is_judged_and_left_whole(host, steering, events):
    host.replies += [host.structured(Reply, {"text": LONG})] * 4
    plan = Plan(steering, requirements=SHORT, on_event=events.append)
    answer, _ = host.run(host.agent(plan, TOOLS, output=Reply))
    assert answer == Reply(text=LONG)
    assert [each.status for each in events.of(Review)] == [*["revise"] * 3, "warn"]


def test_a_turn_after_structured_output_is_a_new_task(host, steering, events):
    done = host.structured(Reply, {"text": "Done."})
    host.replies += [done, SEND, done]
    agent = host.agent(Plan(steering, caps=Caps(), on_event=events.append), TOOLS, output=Reply)
    host.run(agent, "Now send it.", host.run(agent)[1])
    rated = [each.rated[0].verdict_id for each in events.of(Picks)]
    assert [steering.adjudge.receipt(e).state["task"] for e in rated] == ["Go.", "Now send it."]


def test_claims_are_checked_before_the_side_effect(host, make):
    false = "send_email", {"text": "We paid 9,431 dollars to Zurich."}
    effects = {"send_email": Effect(claims="text")}
    host.run(make(false, ("send_email", {}), SEND, "Done.", effects=effects), GROUNDS)
    assert RAN == [GROUNDS] and "Nothing shows this" in host.sent[1].text
    with pytest.raises(Halted, match="send_email did not run"):
        host.run(make(*[false] * 4, effects=effects), GROUNDS)
    assert RAN == [GROUNDS]


def test_an_edit_goes_on_with_a_warning_after_three_revisions(host, make):
    effects = {"send_email": Effect(edit="text", requirements=SHORT)}
    answer, _ = host.run(make(*[SEND] * 4, "Done.", effects=effects))
    assert RAN == [GROUNDS] and "Under 3 words" in answer


@pytest.mark.parametrize(("steps", "reason"), [(2, "budget is spent"), (9, "A loop")])
def test_budgets_and_loops_halt_before_the_next_call(host, make, steps, reason):
    with pytest.raises(Halted, match=reason):
        host.run(make(*[SEND] * 4, budget=Budget(steps=steps)))
    assert len(RAN) == min(steps, 3)


def test_the_answer_may_follow_the_last_step_of_the_budget(host, make):
    answer, _ = host.run(make(SEND, "Done.", budget=Budget(steps=1), advise=True))
    assert answer == "Done." and "next step: answer. The budget is spent" in host.sent[1].text


def test_concurrent_runs_share_nothing(host, make):
    def reply(sent):
        name = re.search(r"Task (\w+)", sent.text)[1]
        assert set(re.findall(r"(?:Task|draft for) (\w+)", sent.text)) == {name}
        return f"A long draft for {name}" if "read_log" in sent.text else READ

    agent = make(*[reply] * 15, requirements=SHORT)

    async def together():
        return await asyncio.gather(*(host.arun(agent, f"Task {name}") for name in "xyz"))

    assert all("after 3 revisions" in answer for answer, _ in asyncio.run(together()))
    assert host.replies == []


@pytest.mark.parametrize("host", [LangChain()])
def test_a_run_keeps_its_route_through_an_approval(host, steering, gate):
    host.replies += [("drop_table", {"table": "users"}), "Done."]
    plan = Plan(steering, **routing(host)[1])
    agent = host.agent(plan, TOOLS, gate, checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": "1"}}
    assert agent.invoke({"messages": ["Go."]}, config)["__interrupt__"]
    agent.invoke(Command(resume={"type": "approve"}), config)
    assert RAN == ["users"] and models(host) == ["first", "first"]


@pytest.mark.parametrize("host", [OpenAIAgents()])
def test_a_history_at_the_provider_is_refused(make):
    with pytest.raises(ConfigError, match="session"):
        asyncio.run(sdk.Runner.run(make("Done."), "Go.", previous_response_id="1"))


def test_pydantic_ai_cannot_revise_under_run_stream(steering):
    judge = SteeringCapability(Plan(steering, requirements=SHORT))
    agent = pai.Agent(TestModel(custom_output_text=LONG), capabilities=[judge])

    async def stream():
        async with agent.run_stream("Go.") as result:
            return await result.get_output()

    with pytest.raises(pai.UserError, match="run_stream"):
        asyncio.run(stream())


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"candidates": [Candidate(kind="file", name="a")]}, "caps"),
        ({"pinned": "a"}, "setup"),
        ({"setup": Setup(routes=[Route(name="a", tier="fast")])}, "no model for 'a'"),
        ({"budget": Budget(cost=1)}, "costs"),
    ],
)
def test_a_plan_that_cannot_work_is_refused(steering, fields, message):
    with pytest.raises(ConfigError, match=message):
        Plan(steering, **fields)


def test_the_example_agent_uses_every_control(tmp_path, stub, monkeypatch, capsys):
    folder, task = tmp_path / "agent", "Orders A17 and B22 arrived broken. Please refund them."
    shutil.copytree(ROOT / "examples/agent", folder, ignore=shutil.ignore_patterns(".adjudge"))
    orders, grounds = ("A17", "B22"), "Orders A17 and B22 arrived broken."
    replies = [
        *[("get_tracking", {"order": each}) for each in orders],
        *[("get_packet", {"order": each, "request": "Refund a broken order"}) for each in orders],
        *[("refund", {"order": each, "reason": grounds}) for each in orders],
        ("delete_customer", {"customer": "Ann"}),
        "I guarantee it.",
        "The lamp's refund is on its way.",
    ]

    def reply(body):
        message = {"role": "assistant", "content": (step := replies.pop(0))}
        if isinstance(step, tuple):
            function = {"name": step[0], "arguments": json.dumps(step[1])}
            call = {"id": f"c{len(replies)}", "type": "function", "function": function}
            message |= {"content": None, "tool_calls": [call]}
        choice = {"index": 0, "finish_reason": "stop", "message": message}
        return 200, {"id": "1", "choices": [choice]}, {"Content-Type": "application/json"}

    server = stub(reply)
    monkeypatch.setattr(sys, "argv", ["", task, "--url", f"{server.url}/v1", "--fast", "small"])
    runpy.run_path(str(folder / "agent.py"), run_name="__main__")
    *_, answer, status = capsys.readouterr().out.splitlines()
    assert answer == "The lamp's refund is on its way."
    assert status == str({"A17": "refunded", "B22": "delivered"})
    assert "the packet says hold" in str(server.posts)
    with Adjudge(folder) as judge:
        used = {each.decision for each in judge.verdicts(limit=200)}
    controls = ("preflight", "route", "packet", "next-step", "compact", "judge", "claim")
    assert used == {"tool-gate", *(f"agent-{each}" for each in controls)}
