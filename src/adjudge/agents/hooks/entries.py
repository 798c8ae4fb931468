"""What our hook looks like in each host's settings. Nothing here touches those files."""

import json
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from importlib.resources import files
from typing import Any

TIMEOUT = 30  # the hook answers within 25 s
_COMMON = ("PreToolUse", "PostToolUse", "UserPromptSubmit", "SessionStart")
EVENTS = {"claude-code": (*_COMMON, "PostToolUseFailure"), "codex": _COMMON}
STEER = "--steer"
# Steering has handlers of its own, so that the gate neither waits for it nor fails with it.
# In Claude Code the plugin hears the prompt, as only a plugin can list the skills and tools.
_STEERED = {
    "claude-code": ("PreToolUse", "PostToolUse", "PostToolUseFailure", "Stop"),
    "codex": ("PreToolUse", "PostToolUse", "UserPromptSubmit", "Stop"),
}
_EDITS = "Edit|Write|MultiEdit|NotebookEdit|apply_patch"

_MODULE = ["-I", "-m", "adjudge", "hook"]
# For hosts older than `onFailure`, which block only on exit 2 with text. No braces, for fish.
_REFUSE = "/bin/sh -c 'echo \"The Adjudge hook failed. Run: adjudge doctor\" >&2; exit 2'"
_COMMAND = re.compile(r"^const COMMAND = (\[.*\]);\r?$", re.MULTILINE)


def command(python: str, host: str, folder: str) -> list[str]:
    return [python, *_MODULE, host, "--dir", folder]


def added(host: str, content: bytes | None, words: list[str], *, steer: bool = False) -> bytes:
    """Raises ValueError for content that cannot be merged into."""
    if host == "pi":
        if content and not script_commands(content):
            raise ValueError("it is another extension")
        return script("pi.js", words)
    settings = _parse(content)
    _place(settings, EVENTS[host], words)
    if steer:
        _place(settings, _STEERED[host], [*words, STEER])
    else:
        _drop(settings, steering=True)
    return _dump(settings, content)


def removed(host: str, content: bytes) -> bytes | None:
    if host == "pi":
        return None
    settings = _parse(content)
    for steering in (False, True):
        _drop(settings, steering=steering)
    return _dump(settings, content)


def commands(host: str, content: bytes | None, *, steering: bool = False) -> list[list[str]]:
    if host == "pi":
        return [] if steering else script_commands(content)
    return [words for _, words in _ours(_parse(content), steering=steering)]


def script(name: str, words: list[str]) -> bytes:
    source = files(__package__).joinpath(name).read_text("utf-8")
    return _COMMAND.sub(lambda _: f"const COMMAND = {json.dumps(words)};", source).encode()


def script_commands(content: bytes | None) -> list[list[str]]:
    found = _COMMAND.search((content or b"").decode())
    words = json.loads(found[1]) if found else []
    return [words] if words[1:5] == _MODULE else []


def gap(host: str, content: bytes) -> str | None:
    """Why calls would not reach a hook that is in these settings."""
    settings = {} if host == "pi" else _parse(content)
    if settings.get("disableAllHooks"):
        return "disableAllHooks switches the hook off"
    if missing := set(EVENTS.get(host, ())) - {event for event, _ in _ours(settings)}:
        return f"the hook is missing from {', '.join(sorted(missing))}"
    return None


def _place(settings: dict[str, Any], events: tuple[str, ...], words: list[str]) -> None:
    steering = words[-1] == STEER
    # In place, because Codex records its trust in a hook by position.
    placed = {event: _replace(settings, event, words, steering=steering) for event in events}
    for event in (event for event, done in placed.items() if not done):
        group = {"matcher": _matcher(event, steering)} if "Tool" in event else {}
        groups = settings.setdefault("hooks", {}).setdefault(event, [])
        groups.append({**group, "hooks": [_handler(event, words)]})


def _drop(settings: dict[str, Any], *, steering: bool) -> None:
    for event in list(settings.get("hooks", {})):
        _replace(settings, event, None, steering=steering)


def _matcher(event: str, steering: bool) -> str:
    return _EDITS if steering and event == "PreToolUse" else "*"


def _handler(event: str, words: list[str]) -> dict[str, Any]:
    gates = event == "PreToolUse" and words[-1] != STEER
    line = f"{shlex.join(words)} || {_REFUSE if gates else 'exit 1'}"
    handler = {"type": "command", "command": line, "timeout": TIMEOUT}
    return handler | ({"onFailure": "block"} if gates else {})


def _words(handler: Any, steering: bool) -> list[str] | None:
    """Ours is known by its arguments, wherever its program is or was."""
    with suppress(ValueError):
        if isinstance(handler, dict) and isinstance(line := handler.get("command"), str):
            words = shlex.split(line)
            if words[1:5] == _MODULE and words[6:7] == ["--dir"] and len(words) > 7:
                return words[:8] if (words[8:9] == [STEER]) == steering else None
    return None


def _ours(settings: dict[str, Any], *, steering: bool = False) -> Iterator[tuple[str, list[str]]]:
    for event, groups in settings.get("hooks", {}).items():
        for handler in (each for group in groups for each in group.get("hooks", [])):
            if words := _words(handler, steering):
                yield event, words


def _replace(
    settings: dict[str, Any], event: str, words: list[str] | None, *, steering: bool
) -> bool:
    """Updates our first handler that sees all it should, and drops the rest; with no words, all."""
    placed = False
    groups = settings.get("hooks", {}).get(event, [])
    for group in list(groups):
        if not any(_words(each, steering) for each in group.get("hooks", [])):
            continue
        kept = []
        sees_all = (group.get("matcher") or "*") == _matcher(event, steering)
        for handler in group["hooks"]:
            if not _words(handler, steering):
                kept.append(handler)
            elif words and not placed and sees_all:
                kept.append(_handler(event, words))
                placed = True
        group["hooks"] = kept
        if not kept:
            groups.remove(group)
        if not groups:
            del settings["hooks"][event]
        if not settings["hooks"]:
            del settings["hooks"]
    return placed


def _parse(content: bytes | None) -> dict[str, Any]:
    settings = json.loads(content) if content and content.strip() else {}
    if not isinstance(settings, dict) or not isinstance(settings.get("hooks", {}), dict):
        raise ValueError("the settings and their `hooks` must be JSON objects")
    for event, groups in settings.get("hooks", {}).items():
        if not isinstance(groups, list) or not all(
            isinstance(group, dict) and isinstance(group.get("hooks", []), list) for group in groups
        ):
            raise ValueError(f"hooks.{event} must be a list of groups of hooks")
    return settings


def _dump(settings: dict[str, Any], like: bytes | None) -> bytes:
    indent = re.search(rb"\n([ \t]+)", like or b"")
    text = json.dumps(settings, indent=indent[1].decode() if indent else 2, ensure_ascii=False)
    return f"{text}\n".encode(errors="backslashreplace")
