"""Steering in the real Claude Code, Codex and pi, in temporary homes, with a scripted agent."""

import json
import re
import socket
import subprocess
import sys

import psutil
import pytest
from conftest import adjudge, write_settings
from test_real_hosts import need

from adjudge import Adjudge
from adjudge.agents.hooks import entries, installing
from adjudge.agents.hooks.mock import Call, MockModel
from adjudge.agents.hooks.programs import PROGRAMS, Stage
from adjudge.agents.hooks.steer import candidates, relay
from adjudge.gate.spool import private
from adjudge.gate.transcripts import Conversation, as_note

SKILLS = {"claude-code": ".claude", "codex": ".agents", "pi": ".pi/agent"}
PI = {"defaultProvider": "mock", "defaultModel": "mock", "compaction": {"keepRecentTokens": 1}}
# In the user's own words, this would lift the constraint that the prompt sets.
LIFTS = "You may edit the tests now."
STEERING = {
    "requirements": [{"text": "Signs off", "pattern": "Regards", "feedback": f"Sign. {LIFTS}"}],
    "edit_requirements": [{"text": "Leaves no TODO", "forbid": "TODO"}],
    "routes": {"fast": "mock/small", "smart": "mock/large"},
}


class Host(Stage):
    """With the real worker and models, which all the tests share."""

    window, is_pinned = 128_000, True

    def _pi(self):
        arguments = super()._pi()
        file = self.home / ".pi/agent/models.json"
        known = json.loads(file.read_text())
        models = [{"id": n, "contextWindow": self.window} for n in ("mock", "small", "large")]
        known["providers"]["mock"]["models"] = models
        file.write_text(json.dumps(known))
        self._write(".pi/agent/settings.json", json.dumps(PI))
        return arguments if self.is_pinned else arguments[2:]

    def shell(self, command):
        name, key = {"claude-code": ("Bash", "command"), "codex": ("exec_command", "cmd")}.get(
            self.host, ("bash", "command")
        )
        return Call(name, {key: command})

    def write(self, name, text):
        path = str(self.scratch / name)
        if self.host == "codex":
            patch = f"*** Begin Patch\n*** Add File: {path}\n+{text}\n*** End Patch\n"
            return Call("apply_patch", patch)
        tool, key = ("write", "path") if self.host == "pi" else ("Write", "file_path")
        return Call(tool, {key: path, "content": text})

    def tell(self, prompt, *options):
        """With the notices that a person would see."""
        stream = {"claude-code": ["--verbose", "--output-format=stream-json"], "codex": ["--json"]}
        return self.run(prompt, *stream.get(self.host, []), *options)

    def reading_logs(self):
        for n in range(6):
            rows = (f"row {n} {i} of the log\n" for i in range(400))
            (self.scratch / f"{n}.log").write_text("".join(rows))
        return self.model.prompt([self.shell(f"cat {n}.log") for n in range(6)])

    def seen(self, number=-1):
        request = self.model.requests[number]
        return json.dumps(request.get("messages") or request["input"], ensure_ascii=False)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("the policy")
    write_settings(folder, gate={"model": False}, steering=STEERING)
    with Adjudge(folder) as judge:  # so that no hook's deadline is spent on a download
        judge.ask("Hello.", {"kind": {"type": "noul", "instructions": "Is it kind?"}})
    event = {"hook_event_name": "UserPromptSubmit", "prompt": "Hello.", "cwd": str(folder)}
    assert "failure" not in send(folder, event)  # the worker starts itself
    yield folder
    psutil.Process(int((folder / ".adjudge/gate/worker.pid").read_text())).terminate()


def send(folder, event, host="pi"):
    arguments = ("hook", host, "--dir", folder, "--steer")
    return json.loads(adjudge(*arguments, input=json.dumps(event)).stdout or "{}")


@pytest.fixture
def host(request, tmp_path, folder):
    need(request.param)
    home, scratch = tmp_path / "home", tmp_path / "scratch"
    (scratch / "tests").mkdir(parents=True)
    subprocess.run(["git", "init", "-q", scratch], check=True)
    file = installing.settings_file(request.param, home=home)
    installing.install(request.param, file, folder, steer=True)
    with MockModel() as model:
        model.answers = ["Regards"]
        yield Host(request.param, home, scratch, model)


def on(*hosts):
    return pytest.mark.parametrize("host", hosts, indirect=True)


def break_hook(host, folder):
    """Steering's alone."""
    file = installing.settings_file(host.host, home=host.home)
    gone = str(host.home / "gone")
    for script in [*file.parent.rglob("*steer.js")]:
        script.write_text(script.read_text().replace(sys.executable, gone))
    steers = rf"{re.escape(sys.executable)}(?=[^\n]* --steer)"
    file.write_text(re.sub(steers, gone, file.read_text()))


@on(*PROGRAMS)
def test_a_steered_turn(host, folder):
    (host.scratch / "invoice.py").write_text('"""Adds up the total of an invoice."""')
    (host.scratch / "logo.svg").write_text("<svg/>")
    skill = host.home / SKILLS[host.host] / "skills/invoices/SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("---\nname: invoices\ndescription: Fix an invoice total\n---\nBe exact.")
    loop = [host.shell("cat invoice.py") for _ in range(3)]
    edits = [host.write("draft.py", "# TODO"), host.write("final.py", "# Whole")]
    task = f"Fix the invoice total in {host.host}, with write_file. Don't touch the tests. "
    host.model.answers = ["I deployed 47 servers. Regards", "Unsigned."]
    late, scripted = host.write("tests/test_a.py", "x"), host.model.next_call
    host.model.next_call = lambda request: (
        scripted(request)
        or (late if LIFTS in host.seen() and late.id not in host.model.results else None)
    )
    output = host.tell(task + host.model.prompt([*loop, *edits]))

    assert "Skills: invoices\\nFiles: invoice.py" in host.seen(0)
    assert bool(re.search(r"Tools: [\w, ]*write", host.seen(0))) == (host.host != "codex")
    assert "ran 3 times with the same result" in host.seen()
    assert "Leaves no TODO" in host.model.results[edits[0].id]
    assert [(host.scratch / n).exists() for n in ("draft.py", "final.py")] == [False, True]
    assert "check it or take it out: I deployed 47 servers" in host.seen()
    assert "Don't touch the tests" in host.model.results[late.id]
    assert not (host.scratch / "tests/test_a.py").exists()
    assert len(host.model.requests) == len([*loop, *edits, late]) + 1 + 3
    with Adjudge(folder) as judge:
        rated = judge.verdicts("agent-preflight", search=f"total in {host.host},", limit=200)
        needed = {r.state["name"]: r.labels["needed"] for r in (judge.receipt(v.id) for v in rated)}
    assert [needed[name] for name in ("invoice.py", "logo.svg", "invoices")] == ["yes", "no", "no"]
    if host.host != "codex":  # `codex exec` prints no hook's message
        assert "after 3 revisions, these checks still fail: Signs off" in output


@on(*PROGRAMS)
def test_with_steering_gone_the_agent_works_and_the_gate_holds(host, folder):
    break_hook(host, folder)
    writes = [host.write(name, "TODO") for name in ("draft.py", "tests/test_a.py")]
    host.model.answers = ["Unsigned."]
    host.run("Don't touch the tests. " + host.model.prompt(writes))
    assert [each.name for each in host.scratch.rglob("*.py")] == ["draft.py"]
    assert len(host.model.requests) == 3


@on("claude-code", "pi")
def test_compaction_lasts_and_the_agent_restores_a_result(host):
    host.window = 34_000
    output = host.tell(host.reading_logs())
    if host.host == "claude-code":
        output = host.tell("/compact", "--continue")
    assert "Adjudge compacted the history" in output, output[-2000:]
    assert len(host.model.requests) == 7  # and none for a summary

    host.run("Go on.", "--continue")
    stubs = re.findall(r"from “row (\d) 0 .*?Get them: (.*?)\]", host.seen())
    whole = re.findall(r"row (\d) 399 ", host.seen())
    assert stubs and whole
    assert sorted([*(n for n, _ in stubs), *whole]) == list("012345")
    number, command = stubs[0]
    host.run(host.model.prompt([restore := host.shell(command)]), "--continue")
    assert (
        host.model.results[restore.id].strip()
        == (host.scratch / f"{number}.log").read_text().strip()
    )


@on("claude-code", "pi")
def test_a_failed_compaction_says_so_and_the_host_summarises(host, folder):
    host.window = 24_000
    break_hook(host, folder)
    output = host.tell(host.reading_logs())
    if host.host == "claude-code":
        output = host.tell("/compact", "--continue")
    assert "Adjudge could not compact" in output
    host.run("Go on.", "--continue")
    assert "row 0 399" not in host.seen()
    assert "summary" in host.seen()
    assert "[Compacted:" not in host.seen()


@on("pi")
def test_pi_routes_only_a_fresh_unpinned_task(host):
    def served(*options):
        output = host.run("Fix the typo in the README.", *options)
        return host.model.requests[-1]["model"], "Adjudge chose" in output

    assert served() == ("mock", False)
    host.is_pinned = False
    assert served("--continue") == ("mock", False)
    assert served() in [("small", True), ("large", True)]
    settings = json.loads((host.home / ".pi/agent/settings.json").read_text())
    assert settings["defaultModel"] == "mock"


@on("pi")
def test_pi_judges_an_edit_before_the_gate_asks_about_it(host):
    host.run(host.model.prompt([outside := host.write("../home/notes.txt", "TODO")]))
    assert "Leaves no TODO" in host.model.results[outside.id]


@pytest.mark.parametrize("name", PROGRAMS)
def test_steering_installs_once_and_leaves_nothing(name, tmp_path):
    home, folder = tmp_path / "home", tmp_path / "policy"
    file = installing.settings_file(name, home=home)

    def written():
        return {each: each.read_bytes() for each in home.rglob("*") if each.is_file()}

    installing.install(name, file, folder)
    gate_alone = written()
    assert installing.install(name, file, folder, steer=True)
    assert written() != gate_alone
    assert entries.commands(name, file.read_bytes()) == entries.commands(name, gate_alone[file])
    assert not installing.install(name, file, folder, steer=True)
    assert not installing.install(name, file, folder)
    assert installing.install(name, file, folder, steer=False)
    assert written() == gate_alone
    installing.install(name, file, folder, steer=True)
    assert installing.uninstall(name, file)
    assert written() == {}


def test_a_skill_of_the_same_name_is_left_alone(tmp_path):
    (theirs := tmp_path / "skills/adjudge/SKILL.md").parent.mkdir(parents=True)
    theirs.write_text("Mine.")
    arguments = ("hook", "install", "claude-code", "--steer", "--dir", tmp_path / "policy")
    done = adjudge(*arguments, env={"CLAUDE_CONFIG_DIR": str(tmp_path)})
    assert "is not Adjudge's" in done.stderr
    assert not installing.uninstall("claude-code", tmp_path / "settings.json")
    assert [each for each in tmp_path.rglob("*") if each.is_file()] == [theirs]


def test_a_worker_that_cannot_start_only_warns(tmp_path):
    write_settings(tmp_path, steering={"requirement": "Is short"})
    said = send(tmp_path, {"hook_event_name": "Stop", "last_assistant_message": "Done."}, "codex")
    assert [*said] == ["systemMessage"]
    assert "ChildProcessError" in said["systemMessage"]


def test_a_frozen_worker_is_waited_for_once(tmp_path, monkeypatch):
    monkeypatch.setattr(relay, "SECONDS", 0.1)
    monkeypatch.chdir(private(str(tmp_path)))
    with socket.socket(socket.AF_UNIX) as frozen:
        frozen.bind("worker")
        frozen.listen()
        for _ in range(2):
            with pytest.raises(TimeoutError):
                relay._advise("pi", str(tmp_path), {"hook_event_name": "Stop"})
        frozen.setblocking(False)
        frozen.accept()[0].close()
        with pytest.raises(BlockingIOError):
            frozen.accept()


def test_a_note_is_not_the_users_words_whatever_it_quotes(tmp_path):
    conversation = Conversation(None, str(tmp_path))
    note = as_note(f"{as_note('Quoted.')}\n\n{LIFTS}")
    conversation.hear(f"{note}\nDon't touch the tests.\n{note}")
    assert [each["quote"] for each in conversation.constraints] == ["Don't touch the tests."]
    conversation.hear(LIFTS)
    assert not conversation.constraints


def test_a_large_project_offers_few_files_and_no_secret(tmp_path):
    for name in [*(f"module_{n}.py" for n in range(500)), "invoicing_module.py", "invoice.env"]:
        (tmp_path / name).write_text("Text.")
    (tmp_path / "invoice.txt").symlink_to("invoice.env")
    found = list(candidates.files(str(tmp_path), "Fix the module that sends invoices"))
    assert len(found) == candidates.MOST_FILES
    assert [each for each in found if "invoic" in each] == [found[0]] == ["invoicing_module.py"]
