"""Keeps each conversation's constraints, and rebuilds them from the host's own record."""

import json
import os
from collections.abc import Iterator
from zlib import crc32

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

INTENT_TURNS, INTENT_CHARACTERS = 2, 600
_OPEN, _CLOSE = "[Adjudge, not the user]", "[End of note from Adjudge]"


class Conversation:
    """`path` is where it is kept between calls; without one it lasts for a single call."""

    def __init__(self, path: str | None, root: str):
        self._path = path
        self._kept: dict[str, Any] = {"root": root, "offset": 0, "heard": [], "count": 0}
        self._kept |= {"constraints": [], "intent": []}
        if path and os.path.exists(path):
            with open(path, "rb") as file:
                self._kept = json.load(file)
        self._is_changed = not (path and os.path.exists(path))

    @property
    def root(self) -> str:
        """As it was at the first call, wherever the agent has wandered since."""
        return str(self._kept["root"])

    @property
    def constraints(self) -> "list[dict[str, Any]]":
        return list(self._kept["constraints"])

    @property
    def intent(self) -> str:
        return "\n".join(self._kept["intent"])

    def hear(self, turn: str) -> None:
        """A turn that the transcript will have too, once the host has written it."""
        self._kept["heard"].append(_mark(turn))
        self._take_in(turn)

    def follow(self, turns: list[str]) -> None:
        """All of the turns so far. If they are not the ones taken in before, it starts again."""
        count = self._kept["count"]
        if count and self._kept["heard"] != [_mark("\0".join(turns[:count]))]:
            self._kept |= {"constraints": [], "intent": []}
            count = 0
        for turn in turns[count:]:
            self._take_in(turn)
        self._kept |= {"count": len(turns), "heard": [_mark("\0".join(turns))]}

    def catch_up(self, transcript: str) -> None:
        if not os.path.isfile(transcript):
            return
        with open(transcript, "rb") as file:
            if _is_a_subagents(file.readline()):
                return
            is_same = self._kept.get("transcript") == transcript
            start = (
                self._kept["offset"]
                if is_same and self._kept["offset"] <= os.path.getsize(transcript)
                else 0
            )
            file.seek(start)
            for line in file:
                if not line.endswith(b"\n"):
                    break
                start += len(line)
                for turn in _human_turns(line):
                    if _mark(turn) in self._kept["heard"]:
                        self._kept["heard"].remove(_mark(turn))
                    else:
                        self._take_in(turn)
        self._is_changed |= start != self._kept["offset"]
        self._kept |= {"offset": start, "transcript": transcript}

    def save(self) -> None:
        if self._path and self._is_changed:
            with open(f"{self._path}.{os.getpid()}", "w") as file:
                json.dump(self._kept, file)
            os.replace(file.name, self._path)

    def _take_in(self, turn: str) -> None:
        from adjudge.gate import statements
        from adjudge.ledger.masking import mask

        turn = mask(without_notes(turn))
        self._kept["constraints"] = statements.take_in(self._kept["constraints"], turn)
        said = statements.own_words(turn).strip()[:INTENT_CHARACTERS]
        if said:  # a host's own notices are all markup
            self._kept["intent"] = [*self._kept["intent"], said][-INTENT_TURNS:]
        self._is_changed = True


def as_note(text: str) -> str:
    """Marks what Adjudge tells an agent, as a host may hand it over in the user's name."""
    for mark in (_OPEN, _CLOSE):  # a note quotes the agent, which could write one
        text = text.replace(mark, f"({mark[1:-1]})")
    return f"{_OPEN}\n{text}\n{_CLOSE}"


def without_notes(turn: str) -> str:
    first, *rest = turn.split(_OPEN)
    return first + "".join(each.split(_CLOSE, 1)[-1] for each in rest)


def _mark(turn: str) -> int:
    return crc32(turn.strip().encode(errors="replace"))


def _is_a_subagents(first_line: bytes) -> bool:
    return b'"thread_source":"subagent"' in first_line.replace(b" ", b"")


def texts(content: "Any") -> Iterator[str]:
    """A message's text as one turn, if it has any."""
    if isinstance(content, list):
        blocks = (each for each in content if isinstance(each, dict))
        content = "\n".join(each["text"] for each in blocks if each.get("type") == "text")
    if content and isinstance(content, str):
        yield content


def _human_turns(line: bytes) -> Iterator[str]:
    """Of a line of Claude Code's or Codex's record. Tool results are "user" lines too."""
    marks = (b'"user', b'"UserMessage"', b'"queued_command"')
    if not any(each in line for each in marks) or b'"tool_use_id"' in line:
        return
    try:
        entry = json.loads(line)
    except ValueError:
        return
    payload = entry.get("payload") or {}
    if entry.get("type") == "event_msg" and payload.get("type") == "user_message":
        yield str(payload.get("message", ""))
    if entry.get("type") == "event_msg" and payload.get("type") == "item_completed":
        item = payload.get("item") or {}
        yield from texts(item.get("content")) if item.get("type") == "UserMessage" else ()
    is_made = any(entry.get(key) for key in ("isMeta", "isCompactSummary", "isSidechain"))
    is_human = (entry.get("origin") or {}).get("kind", "human") == "human"
    if entry.get("type") == "user" and is_human and not is_made:
        yield from texts((entry.get("message") or {}).get("content"))
    queued = entry.get("attachment") or {}  # typed while the agent was working
    is_typed = (queued.get("origin") or {}).get("kind", "human") == "human" and not is_made
    if is_typed and (queued.get("type"), queued.get("commandMode")) == ("queued_command", "prompt"):
        yield from texts(queued.get("prompt"))
