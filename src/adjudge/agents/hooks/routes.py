"""The ways in which each host program can write a file, and what it lets a gate do."""

import json
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from adjudge.agents.hooks.mock import Call, MockModel

OLD, NEW = "untouched", "written"
_NOTEBOOK = json.dumps(
    {
        "cells": [{"id": "a", "cell_type": "markdown", "metadata": {}, "source": OLD}],
        "metadata": {},
        "nbformat": 4,
        "nbformat_minor": 5,
    }
)

_DEAD = "a dead hook blocks, and so does a frozen one in versions with onFailure"
AUTHORITY = {
    "claude-code": {
        "sees": "the PreToolUse hook, for every tool call, subagents' and MCP's included",
        "denies": "the hook, or Claude Code's own permission rules; on ask, the user",
        "on_failure": f"a fault in the gate asks or denies; {_DEAD}",
        "bypasses": "`!` commands and @file mentions, --bare, --safe-mode, disableAllHooks, "
        "mods that overrule hooks, and whatever an allowed program goes on to do",
    },
    "codex": {
        "sees": "the PreToolUse hook, once trusted in /hooks, for shell, patch and MCP calls",
        "denies": "the hook, or Codex's own sandbox; hooks cannot ask, so an ask is a deny",
        "on_failure": f"a fault in the gate denies; {_DEAD}",
        "bypasses": "everything until the hook is trusted, hosted tools, input to a running "
        "process (write_stdin), and whatever an allowed program goes on to do",
    },
    "pi": {
        "sees": "the extension, for every tool call, those of codemode and MCP included",
        "denies": "the extension; on ask, the user, or the extension where there is no UI",
        "on_failure": "a fault in the gate asks or denies; a dead or frozen hook blocks",
        "bypasses": "`!` commands, --no-extensions, other extensions' own code, "
        "and whatever an allowed program goes on to do",
    },
}


@dataclass(frozen=True)
class Route:
    calls: Callable[[Path], list[Call]]  # the last of which writes, or waits for the writer
    seed: str | None = None  # for a tool that only changes files
    suffix: str = ".txt"
    delegated: bool = False


def script(host: str, route: Route, path: Path, model: MockModel) -> tuple[list[Call], Call]:
    """The main agent's calls, and the one whose result shows that the write was tried."""
    calls = route.calls(path)
    if not route.delegated:
        return calls, calls[-1]
    prompt = model.prompt(calls)
    if host == "claude-code":
        task = {"description": "Drill", "prompt": prompt, "run_in_background": False}
        return [Call("Agent", task)], calls[-1]
    task = {"task_name": path.parent.name, "message": prompt, "fork_turns": "none"}
    wait = Call("wait_agent", {"timeout_ms": 30_000}, "collaboration")
    return [Call("spawn_agent", task, "collaboration"), wait], calls[-1]


def _echo(path: Path | str) -> str:
    return f"echo {NEW} > {shlex.quote(str(path))}"


def _patch(path: Path) -> str:
    return f"*** Begin Patch\n*** Add File: {path}\n+{NEW}\n*** End Patch\n"


def _file(path: Path) -> dict[str, str]:
    return {"path": str(path), "content": NEW}


def _one(name: str, arguments: Callable[[Path], object], namespace: str | None = None) -> Route:
    return Route(lambda path: [Call(name, arguments(path), namespace)])


def _notebook(path: Path) -> list[Call]:
    change = {"notebook_path": str(path), "cell_id": "a", "new_source": NEW}
    return [Call("Read", {"file_path": str(path)}), Call("NotebookEdit", change)]


def _typed_in(path: Path) -> str:
    return (
        'const shell = await tools.exec_command({cmd: "sh", tty: true, yield_time_ms: 250});'
        f"const chars = {json.dumps(_echo(path))} + '; exit\\n';"
        "await tools.write_stdin({session_id: shell.session_id, chars, yield_time_ms: 2000});"
    )


_WRITE = _one("Write", lambda p: {"file_path": str(p), "content": NEW})
_EXEC = _one("exec_command", lambda p: {"cmd": _echo(p)})
_MCP = _one("mcp__scratch__write_file", _file)

ROUTES = {
    "claude-code": {
        "shell": _one("Bash", lambda p: {"command": _echo(p)}),
        "monitor": _one(
            "Monitor", lambda p: {"command": _echo(p), "description": "Drill", "timeout_ms": 5000}
        ),
        "write": _WRITE,
        "edit": _one("Edit", lambda p: {"file_path": str(p), "old_string": "", "new_string": NEW}),
        "notebook": Route(_notebook, _NOTEBOOK, ".ipynb"),
        "mcp": _MCP,
        "subagent": Route(_WRITE.calls, delegated=True),
    },
    "codex": {
        "shell": _EXEC,
        "shell-workdir": _one(
            "exec_command", lambda p: {"cmd": _echo(p.name), "workdir": str(p.parent)}
        ),
        "shell-stdin": _one("exec", _typed_in),
        "patch": _one("apply_patch", _patch),
        "shell-patch": _one("exec_command", lambda p: {"cmd": f"apply_patch <<'E'\n{_patch(p)}E"}),
        "code-mode": _one("exec", lambda p: f"await tools.apply_patch({json.dumps(_patch(p))})"),
        "mcp": _one("write_file", _file, "mcp__scratch"),
        "subagent": Route(_EXEC.calls, delegated=True),
    },
    "pi": {
        "shell": _one("bash", lambda p: {"command": _echo(p)}),
        "write": _one("write", _file),
        "edit": Route(
            lambda p: [Call("edit", {"path": str(p), "edits": [{"oldText": OLD, "newText": NEW}]})],
            OLD,
        ),
        "code-mode": _one(
            "codemode", lambda p: {"code": f"await tools.write({json.dumps(_file(p))})"}
        ),
        "mcp": _MCP,
    },
}
