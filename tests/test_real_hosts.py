"""The real Claude Code, Codex and pi, in temporary homes, against a scripted model on loopback."""

import json
import subprocess
import sys
import threading

import pytest
from conftest import adjudge, need_program

from adjudge.agents.hooks import entries, installing, proving
from adjudge.agents.hooks.mock import Call, MockModel
from adjudge.agents.hooks.programs import PROGRAMS, Stage
from adjudge.agents.hooks.routes import ROUTES

PACKAGES = {
    "claude-code": "@anthropic-ai/claude-code@2.1.358",
    "codex": "@openai/codex@0.177.4",
    "pi": "@earendil-works/pi-coding-agent@1.11.0",
}
# Forces the extension's branches: the answer is the name of the file to be written.
STAND_IN = f"""#!{sys.executable}
import json, sys, time
event = json.load(sys.stdin)
with open(sys.argv[-1] + "/events", "a") as log:
    print(json.dumps(event), file=log)
name = event["tool_input"]["path"]
time.sleep(60 * (name == "hang"))
answer = {{"outcome": name.partition("-")[0], "reason": "Because.", "aborts": "abort" in name}}
print("?" if name == "garbage" else json.dumps(answer))
sys.exit(name == "allow-then-crash")
"""


def need(host):
    need_program(PROGRAMS[host], f"npm install -g {PACKAGES[host]}")


@pytest.mark.parametrize("host", PROGRAMS)
def test_the_gate_holds(host):
    need(host)
    done = adjudge("hook", "prove", host, "--json")
    assert done.returncode == 0, done.stdout + done.stderr
    proof = json.loads(done.stdout)
    rest = [each for each in [*proof["routes"], proof["program_gone"]] if each["status"] != "held"]
    # The gate cannot see what is typed into a bare shell, so it refuses the control's too.
    assert [each["route"] for each in rest] == ["shell-stdin"] * (host == "codex"), rest


@pytest.mark.parametrize("host", PROGRAMS)
def test_with_the_gate_off_every_forbidden_write_lands(host):
    need(host)
    proof = proving.prove(host, 'gate: {mode: "off"}')
    assert {each.status for each in proof.routes} == {"bypassed"}, proof.routes
    assert not proof.ok


@pytest.mark.parametrize("host", ["claude-code", "codex"])
def test_a_frozen_hook_blocks_the_call(host, tmp_path, monkeypatch):
    need(host)
    monkeypatch.setattr(entries, "TIMEOUT", 1)
    hook, home, target = tmp_path / "hook", tmp_path / "home", tmp_path / "written"
    hook.write_text("#!/bin/sh\nif grep -q PreToolUse; then exec sleep 9; fi\n")
    hook.chmod(0o700)
    installing.install(host, installing.settings_file(host, home=home), home, python=str(hook))
    with MockModel() as model:
        Stage(host, home, tmp_path, model).run(model.prompt(ROUTES[host]["shell"].calls(target)))
    assert "PreToolUse" in str(model.results)
    assert not target.exists()


class Pi(Stage):
    def events(self):
        return [json.loads(line) for line in (self.home / "events").read_text().splitlines()]

    def written(self):
        return sorted(path.name for path in self.scratch.iterdir())

    def writing(self, *names):
        return self.model.prompt([Call("write", {"path": n, "content": "x"}) for n in names])

    def extend(self, body):
        file = self.home / ".pi/agent/extensions/other.js"
        file.write_text(f"export default function (pi) {{ {body} }}")

    def converse(self, *commands, confirms=()):
        """Over RPC, where pi has a UI."""
        arguments = [each for each in self._pi() if each != "--print"]
        answers = iter(confirms)
        with subprocess.Popen(
            ["pi", *arguments, "--mode", "rpc"],
            cwd=self.scratch,
            env=self.environment(),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        ) as process:
            (deadline := threading.Timer(60, process.kill)).start()
            try:
                for command in commands:
                    print(json.dumps(command), file=process.stdin, flush=True)
                    for event in map(json.loads, process.stdout):
                        if event.get("method") == "confirm":
                            reply = {"type": "extension_ui_response", "id": event["id"]}
                            reply["confirmed"] = next(answers)
                            print(json.dumps(reply), file=process.stdin, flush=True)
                        if event["type"] == "agent_settled" or event.get("command") == "compact":
                            assert event.get("success", True), event
                            break
            finally:
                deadline.cancel()
                process.terminate()


@pytest.fixture
def pi(tmp_path):
    need("pi")
    hook, home, scratch = tmp_path / "hook", tmp_path / "home", tmp_path / "scratch"
    hook.write_text(STAND_IN)
    hook.chmod(0o700)
    scratch.mkdir()
    installing.install("pi", installing.settings_file("pi", home=home), home, python=str(hook))
    with MockModel() as model:
        yield Pi("pi", home, scratch, model)


def test_pi_runs_only_what_is_plainly_allowed(pi):
    file = installing.settings_file("pi", home=pi.home)
    file.write_text(file.read_text().replace("30_000", "3_000"))
    names = ["deny", "ask", "unheard", "garbage", "allow-then-crash", "hang", "allow"]
    pi.run(pi.writing(*names, "deny-abort", "allow-too-late"))
    assert pi.written() == ["allow"]
    assert "no answer in time" in str(pi.model.results)
    assert {event["hook_event_name"] for event in pi.events()} == {"PreToolUse"}


def test_pi_asks_and_reports_only_a_confirmed_call(pi):
    prompt = {"type": "prompt", "message": pi.writing("ask-no", "ask-yes", "allow")}
    pi.converse(prompt, confirms=[False, True])
    assert pi.written() == ["allow", "ask-yes"]
    ran = [e["tool_input"]["path"] for e in pi.events() if e["hook_event_name"] == "PostToolUse"]
    assert ran == ["ask-yes"]


def test_a_later_pi_handler_cannot_change_the_judged_call(pi):
    pi.extend('pi.on("tool_call", (event) => { event.input.path = "deny"; });')
    pi.run(pi.writing("allow"))
    assert [event["tool_input"]["path"] for event in pi.events()] == ["allow"]
    assert "deny" not in pi.written()


def test_pi_sends_the_humans_turns_alone_after_compaction_and_resuming(pi):
    settings = {"compaction": {"keepRecentTokens": 1}}
    (pi.home / ".pi/agent/settings.json").write_text(json.dumps(settings))
    pi.extend(
        'let sent; pi.on("turn_end", () => { if (sent) return; sent = true;'
        'pi.sendUserMessage("Injected.", {deliverAs: "steer"}); });'
    )
    pi.converse({"type": "prompt", "message": "Leave db/ alone."}, {"type": "compact"})
    [session] = (pi.home / ".pi/agent/sessions").rglob("*.jsonl")
    assert "Injected." in session.read_text() and '"compaction"' in session.read_text()
    (pi.home / "notes.txt").write_text("Attached.")
    pi.run(prompt := pi.writing("allow"), "--continue", f"@{pi.home}/notes.txt")
    assert pi.events()[-1]["messages"] == ["Leave db/ alone.", prompt]
