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

_MODULE = ["-I", "-m", "adjudge", "hook"]
# For hosts older than `onFailure`, which block only on exit 2 with text. No braces, for fish.
_REFUSE = "/bin/sh -c 'echo \"The Adjudge hook failed. Run: adjudge doctor\" >&2; exit 2'"
_PI_COMMAND = re.compile(r"^const COMMAND = (\[.*\]);\r?$", re.MULTILINE)


def command(python: str, host: str, folder: str) -> list[str]:
    return [python, *_MODULE, host, "--dir", folder]


def added(host: str, content: bytes | None, words: list[str]) -> bytes:
    """Raises ValueError for content that cannot be merged into."""
    if host == "pi":
        if content and not commands(host, content):
            raise ValueError("it is another extension")
        source = files(__package__).joinpath("pi.js").read_text("utf-8")
        return _PI_COMMAND.sub(lambda _: f"const COMMAND = {json.dumps(words)};", source).encode()
    settings = _parse(content)
    # In place, because Codex records its trust in a hook by position.
    placed = {event: _replace(settings, event, words) for event in EVENTS[host]}
    for event in (event for event, done in placed.items() if not done):
        group = {"matcher": "*"} if "Tool" in event else {}
        groups = settings.setdefault("hooks", {}).setdefault(event, [])
        groups.append({**group, "hooks": [_handler(event, words)]})
    return _dump(settings, content)


def removed(host: str, content: bytes) -> bytes | None:
    if host == "pi":
        return None
    settings = _parse(content)
    for event in list(settings["hooks"]):
        _replace(settings, event, None)
    return _dump(settings, content)


def commands(host: str, content: bytes | None) -> list[list[str]]:
    if host != "pi":
        return [words for _, words in _ours(_parse(content))]
    found = _PI_COMMAND.search((content or b"").decode())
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


def _handler(event: str, words: list[str]) -> dict[str, Any]:
    gates = event == "PreToolUse"
    line = f"{shlex.join(words)} || {_REFUSE if gates else 'exit 1'}"
    handler = {"type": "command", "command": line, "timeout": TIMEOUT}
    return handler | ({"onFailure": "block"} if gates else {})


def _words(handler: Any) -> list[str] | None:
    """Ours is known by its arguments, wherever its program is or was."""
    with suppress(ValueError):
        if isinstance(handler, dict) and isinstance(line := handler.get("command"), str):
            words = shlex.split(line)
            if words[1:5] == _MODULE and words[6:7] == ["--dir"] and len(words) > 7:
                return words[:8]
    return None


def _ours(settings: dict[str, Any]) -> Iterator[tuple[str, list[str]]]:
    for event, groups in settings.get("hooks", {}).items():
        for group in groups:
            yield from ((event, w) for each in group.get("hooks", []) if (w := _words(each)))


def _replace(settings: dict[str, Any], event: str, words: list[str] | None) -> bool:
    """Updates our first handler that sees every call, and drops the rest; with no words, all."""
    placed = False
    groups = settings.get("hooks", {}).get(event, [])
    for group in list(groups):
        if not any(map(_words, group.get("hooks", []))):
            continue
        kept = []
        for handler in group["hooks"]:
            if not _words(handler):
                kept.append(handler)
            elif words and not placed and group.get("matcher") in (None, "", "*"):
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
