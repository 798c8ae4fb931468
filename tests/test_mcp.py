"""`adjudge mcp`, through the real client over stdio."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager

import pytest
from anyio.from_thread import start_blocking_portal
from conftest import ROOT, copy_example
from mcp import Client, StdioServerParameters

from adjudge import Adjudge
from adjudge.decisions import bundled

SETUP = {"routes": [{"name": "small", "tier": "fast"}, {"name": "large", "tier": "smart"}]}


class Refused(Exception):
    pass


@contextmanager
def connected(folder, *options):
    arguments = ["-m", "adjudge", "mcp", "--dir", str(folder), *options]
    env = dict(os.environ)  # the client passes on next to nothing by default
    client = Client(StdioServerParameters(command=sys.executable, args=arguments, env=env))
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client):

        def call(tool, /, **arguments):
            result = portal.call(client.call_tool, tool, arguments)
            if result.is_error:
                raise Refused(result.content[0].text)
            return result.structured_content

        call.folder, call.tools = folder, portal.call(client.list_tools).tools
        yield call


@pytest.fixture(scope="module")
def call(tmp_path_factory):
    folder = copy_example(tmp_path_factory.mktemp("mcp"))
    shutil.copytree(ROOT / "examples/agent/roles", folder / "roles")
    with connected(folder) as call:
        yield call


def test_the_tools_are_those_in_the_docs_and_none_labels(call):
    page = (ROOT / "docs/mcp.md").read_text()
    names = [tool.name for tool in call.tools]
    assert names == re.findall(r"^\| `(\w+)`", page, re.MULTILINE)
    assert not {"used", "label", "readback", "promote"} & {*names}
    assert all(tool.description and tool.output_schema for tool in call.tools)


def test_ask(call):
    question = {"type": "choice", "criteria": {"billing": "Payments", "weather": "Rain and sun"}}
    found = call("ask", state="I was charged twice.", questions={"topic": question})
    assert found["answers"]["topic"]["choice"] == "billing"


def test_decide_is_recorded_without_facts(call):
    verdict = call("decide", decision="route", input="I was charged twice.", facts={"vip": True})
    with Adjudge(call.folder) as judge:
        receipt = judge.receipt(verdict["id"]).model_dump_json()
    assert "charged twice" in receipt and "vip" not in receipt


@pytest.mark.parametrize("name", [*sorted(bundled.FILES), " Tool-Gate"])
def test_decide_cannot_pose_as_a_control(call, name):
    with pytest.raises(Refused, match="controls"):
        call("decide", decision=name, input={"task": "x"})


@pytest.mark.parametrize(
    ("tool", "arguments", "message"),
    [
        ("decide", {"decision": "tickets", "input": "x"}, "no decision 'tickets'"),
        ("packet", {"role": "../roles", "task": "x"}, "no role"),
        ("restore", {}, "either"),
        ("restore", {"id": "0"}, "nothing compacted"),
        ("compact", {"messages": [{"role": "user", "content": "a b"}], "budget": 1}, "unreachable"),
        ("judge", {"answer": "x"}, "requirements"),
    ],
)
def test_errors_reach_the_model(call, tool, arguments, message):
    with pytest.raises(Refused, match=message):
        call(tool, **arguments)


def test_preflight_and_next_step(call):
    tools = [{"kind": "tool", "name": name} for name in ("send_email", "resize_image")]
    picks = call("preflight", task="Use send_email.", candidates=tools, caps={"tools": 1})
    assert picks["tools"] == ["send_email"]
    step = call("next_step", goal="Go.", actions={"ls": "List"}, steps=[{"action": "ls"}] * 3)
    assert (step["move"], step["by_code"]) == ("ask_user", True)


def test_judge_and_claims(call):
    draft = {"answer": '{"a": "one two three"}', "requirements": ["Under 2 words"]}
    assert [call("judge", **draft, revision=n)["status"] for n in (0, 3)] == ["revise", "warn"]
    assert not call("check_claims", claims=["All 93 tests pass."], source=["Rain."])["supported"]


def test_a_ticket_is_checked_at_dispatch(call):
    ticket = call("route", task="Say hello.", setup=SETUP)
    assert call("dispatch", ticket=ticket, setup=SETUP)["route"] == ticket["route"]
    with pytest.raises(Refused, match="permissions"):
        call("dispatch", ticket=ticket, setup=SETUP | {"permissions": "write"})


def test_a_packet_survives_the_trip_unless_changed(call):
    packet = call("packet", role="refunds", task="Refund a broken lamp", facts={"chargeback": True})
    assert call("verify", packet=packet)["applied"][0]["id"] == "disputed"
    with pytest.raises(Refused, match="signature"):
        call("verify", packet=packet | {"action": "refund"})


def test_compact_and_restore(call):
    messages = [
        {"role": "user", "content": "Read the log."},
        {"type": "function_call", "call_id": "1", "name": "read", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "1", "output": "a line\n" * 500},
        {"role": "assistant", "content": "Done."},
    ]
    small = call("compact", messages=messages, budget=200)
    assert call("restore", id=small["stubs"][0]["id"])["original"] == messages[2]["output"]
    assert call("restore", messages=small["messages"])["original"] == messages


def test_with_a_url_the_server_decides(server, tmp_path):
    with connected(tmp_path, "--url", server.url) as call:
        verdict = call("decide", decision="route", input="I was charged twice.")
    with Adjudge(server.folder) as judge:
        assert verdict["id"] in [each.id for each in judge.verdicts("route")]


def test_without_the_extra_it_gives_the_install_command(tmp_path):
    code = "import sys; sys.modules['mcp'] = None; from adjudge.cli import run; run()"
    done = subprocess.run([sys.executable, "-c", code, "mcp"], cwd=tmp_path, capture_output=True)
    assert done.returncode == 2 and b"adjudge[mcp]" in done.stderr
    assert b"Traceback" not in done.stderr
