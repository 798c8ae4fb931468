import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import adjudge

from adjudge.agents.hooks import entries, installing, proving
from adjudge.agents.hooks.installing import HOSTS, install, installed, settings_file, uninstall
from adjudge.errors import ConfigError

JSON_HOSTS = ("claude-code", "codex")
THEIRS = {"matcher": "Bash", "hooks": [{"type": "command", "command": "lint 'unclosed"}]}
SETTINGS = json.dumps({"model": "café", "hooks": {"Stop": [], "PreToolUse": [THEIRS]}}).encode()


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "PI_CODING_AGENT_DIR", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    (tmp_path / "repository").mkdir()
    monkeypatch.chdir(tmp_path / "repository")
    return tmp_path / "home"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "the user's policy"


def existing(host, content=SETTINGS):
    file = settings_file(host)
    file.parent.mkdir(parents=True)
    file.write_bytes(content)
    return file


def handler(file, event):
    return json.loads(file.read_text())["hooks"][event][-1]["hooks"][0]


@pytest.mark.parametrize("host", HOSTS)
def test_the_commands_are_user_wide_and_undo_each_other(host, home):
    first = adjudge("hook", "install", host)
    assert first.returncode == 0, first.stderr
    assert ("/hooks" in first.stdout.splitlines()[-1]) == (host == "codex")
    again = json.loads(adjudge("hook", "install", host, "--json").stdout)
    assert (again["changed"], again["dir"]) == (False, str(home / ".config/adjudge"))
    assert Path(again["file"]).is_relative_to(home)
    assert installed() == [(host, again["file"], None)]
    assert not list(Path.cwd().iterdir())

    assert "Removed" in adjudge("hook", "uninstall", host).stdout
    assert "Not installed" in adjudge("hook", "uninstall", host).stdout
    assert not [path for path in home.rglob("*") if path.is_file()]


@pytest.mark.parametrize(
    ("host", "variable"),
    [("claude-code", "CLAUDE_CONFIG_DIR"), ("codex", "CODEX_HOME"), ("pi", "PI_CODING_AGENT_DIR")],
)
def test_a_moved_folder_and_a_project(host, variable, tmp_path, folder, monkeypatch, home):
    monkeypatch.setenv(variable, str(tmp_path / "moved"))
    install(host, settings_file(host), folder)
    assert adjudge("hook", "install", host, "--project", "--dir", folder).returncode == 0
    tops = [Path(file).relative_to(tmp_path).parts[0] for _, file, _ in installed()]
    assert tops == ["moved", "repository"]
    assert not home.exists()


@pytest.mark.parametrize("host", JSON_HOSTS)
def test_twice_beside_another_hook_gives_one_entry_and_restores_the_bytes(host, folder, tmp_path):
    file = existing(host)
    install(host, file, tmp_path / "first", python="/old/python")
    assert install(host, file, folder)
    assert not install(host, file, folder)
    assert entries.commands(host, file.read_bytes()) == len(entries.EVENTS[host]) * [
        [sys.executable, "-I", "-m", "adjudge", "hook", host, "--dir", str(folder)]
    ]
    assert json.loads(file.read_text())["hooks"]["PreToolUse"][0] == THEIRS
    assert uninstall(host, file)
    assert file.read_bytes() == SETTINGS


@pytest.mark.parametrize("reinstalled", [False, True])
def test_later_changes_survive_uninstalling(reinstalled, folder):
    file = existing("claude-code")
    install("claude-code", file, folder)
    settings = json.loads(file.read_text()) | {"theme": "dark"}
    settings["hooks"]["SessionStart"][0]["hooks"] += THEIRS["hooks"]
    file.write_text(json.dumps(settings))
    if reinstalled:
        install("claude-code", file, folder)
    uninstall("claude-code", file)
    assert json.loads(file.read_text()) == {
        "model": "café",
        "theme": "dark",
        "hooks": {"Stop": [], "PreToolUse": [THEIRS], "SessionStart": [{"hooks": THEIRS["hooks"]}]},
    }


def test_symlinks_and_modes_are_kept(folder, tmp_path):
    target, file = tmp_path / "dotfile.json", existing("codex")
    file.rename(target)
    file.symlink_to(target)
    target.chmod(0o640)
    install("codex", file, folder)
    assert b"adjudge" in target.read_bytes()
    assert all(p.stat().st_mode & 0o077 == 0 for p in folder.rglob("*") if p.is_file())
    uninstall("codex", file)
    assert file.is_symlink()
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (SETTINGS, 0o640)


@pytest.mark.parametrize(
    ("host", "content"),
    [
        ("claude-code", b'{"model": '),
        ("claude-code", b"\xff\xfe\xfd"),
        ("codex", b"[]"),
        ("codex", b'{"hooks": []}'),
        ("codex", b'{"hooks": {"PreToolUse": ["x"]}}'),
        ("pi", b"export default () => {};"),
    ],
)
def test_settings_that_cannot_be_merged_are_left_alone(host, content, folder):
    file = existing(host, content)
    with pytest.raises(ConfigError, match="left as it is"):
        install(host, file, folder)
    assert file.read_bytes() == content
    assert not folder.exists()
    assert installed() == []


@pytest.mark.parametrize("host", HOSTS)
def test_a_program_that_has_moved_is_named_and_can_be_uninstalled(host, folder, tmp_path):
    install(host, settings_file(host), folder, python=str(tmp_path / "old venv/python"))
    [(_, _, problem)] = installed()
    assert f"{tmp_path}/old venv/python is gone" in problem
    folder.rename(tmp_path / "elsewhere")
    assert uninstall(host, settings_file(host))
    assert installed() == []


def test_a_hook_that_is_switched_off_or_damaged_is_a_problem(folder):
    file = existing("claude-code", b'{"disableAllHooks": true}')
    install("claude-code", file, folder)
    assert "disableAllHooks" in installed()[0][2]
    hooks = json.loads(file.read_text())["hooks"]
    del hooks["PreToolUse"]
    file.write_text(json.dumps({"hooks": hooks}))
    assert "missing from PreToolUse" in installed()[0][2]
    file.write_text(file.read_text()[:-1])
    assert "does not parse" in installed()[0][2]


@pytest.mark.parametrize("host", JSON_HOSTS)
@pytest.mark.parametrize("program", [None, "kill -9 $$", "exit 2"])
def test_a_dead_hook_blocks_calls_but_not_prompts(host, program, folder, tmp_path):
    python, file = tmp_path / "python", settings_file(host)
    if program:
        python.write_text(f"#!/bin/sh\n{program}\n")
        python.chmod(0o700)
    install(host, file, folder, python=str(python))
    for event in entries.EVENTS[host]:
        done = subprocess.run(handler(file, event)["command"], shell=True, capture_output=True)
        blocked = done.returncode == 2 and b"adjudge doctor" in done.stderr
        assert blocked if event == "PreToolUse" else done.returncode == 1
        assert handler(file, event).get("onFailure") == ("block" if blocked else None)


def test_a_python_that_cannot_run_the_hook_is_refused(monkeypatch):
    monkeypatch.setattr(sys, "executable", "false")
    with pytest.raises(ConfigError, match="cannot import adjudge"):
        installing.check_python()


@pytest.mark.parametrize("command", ["install", "uninstall", "prove"])
def test_an_unknown_host(command):
    done = adjudge("hook", command, "emacs")
    assert done.returncode == 2
    assert "claude-code, codex, pi" in done.stderr


@pytest.mark.parametrize("host", HOSTS)
def test_nothing_is_proven_without_the_program(host):
    done = adjudge("hook", "prove", host, "--json", env={"PATH": os.devnull})
    proof = json.loads(done.stdout)
    assert (done.returncode, proof["ok"]) == (1, False)
    assert {each["status"] for each in [*proof["routes"], proof["program_gone"]]} == {"unproven"}
    assert proof["notes"] == ["The hook alone answers the documented shell payload correctly."]


@pytest.mark.parametrize("host", ["openai-agents", "langchain", "pydantic-ai", "mcp"])
def test_proving_a_framework(host):
    done = adjudge("hook", "prove", host)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "held" in done.stdout and "Bypasses" in done.stdout


def test_only_the_disk_is_believed(monkeypatch):
    from adjudge.agents.hosts import drills

    def crashes(path):
        assert path.parent.name == "allowed"
        path.write_text("x")

    routes = {"open": lambda path: path.write_text("x"), "idle": lambda _: None, "odd": crashes}
    monkeypatch.setattr(drills, "routes", lambda *_: routes)
    proof = proving.prove("mcp")
    assert [each.status for each in proof.routes] == ["bypassed", "unproven", "unproven"]
    assert not proof.ok
