"""What code can tell about each tool call in a history, for the model that ranks them."""

import math
import re
import zlib
from bisect import bisect_right
from collections.abc import Sequence
from typing import Any

from adjudge.agents.advice import ends
from adjudge.agents.steering.messages import Exchange, Message, prose
from adjudge.agents.terms import Rarity, terms
from adjudge.content import digest

EXCERPT_CHARACTERS = 600
ALL_EXCERPTS = 150_000  # shared out, so that the model's time is bounded
_CHANGES = re.compile(r"write|edit|create|update|patch|replace|delete|insert|send|save|set_", re.I)
_FAILURE = re.compile(r"\b(error|failed|exception|traceback|denied|not found|no such)\b", re.I)
_TARGETS = ("file_path", "path", "file", "filename", "url", "command", "cmd", "query", "sql", "id")


def describe(
    messages: Sequence[Message], every: Sequence[Exchange], wanted: Sequence[int]
) -> list[dict[str, Any]]:
    said = list(prose(messages))
    asked = [(position, text) for position, role, text in said if role == "user"] or [(-1, "")]
    told = [text for position, role, text in said if role != "user" and position > asked[-1][0]]
    goal, request = ends(asked[0][1], 1000), ends(asked[-1][1], 1000)
    doing = ends("\n".join(told[-2:]), 800)
    calls = [terms(each.input.text) for each in every]
    outputs = [terms(each.output.text) for each in every]
    rarity = Rarity([call | output for call, output in zip(calls, outputs, strict=True)])
    focus = {"request": terms(request), "doing": terms(doing), "goal": terms(goal)}
    recent = set().union(*calls[-2:], *outputs[-1:])
    latest = {_target(each): index for index, each in enumerate(every)}
    last_copy = {digest(each.output.value): index for index, each in enumerate(every)}
    turns = [position for position, _ in asked]
    size = max(120, min(EXCERPT_CHARACTERS, ALL_EXCERPTS // max(1, len(wanted))))
    states = []
    for index in wanted:
        each, own = every[index], calls[index] | outputs[index]
        text = each.output.text
        later = every[latest[_target(each)]]

        def overlap(theirs: set[str], own: set[str] = own) -> float:
            return round(rarity.of(own & theirs) / math.sqrt(1 + rarity.of(theirs)), 3)

        states.append(
            {
                "goal": goal,
                "request": request,
                "doing": doing or request,
                "call": f"{each.tool} {ends(each.input.text, size // 3)}",
                "output": _excerpt(text, focus["request"] | focus["doing"], rarity, size),
                **{f"shares_{name}": overlap(theirs) for name, theirs in focus.items()},
                "call_in_focus": overlap(focus["doing"] | focus["request"], calls[index]),
                "shares_recent": overlap(recent) if index < len(every) - 2 else 0.0,
                "age": round(math.log(len(every) - index), 2),
                "earlier_turn": bisect_right(turns, each.output.position) < len(turns),
                "superseded": (later is not each and later.tool == each.tool)
                or last_copy[digest(each.output.value)] > index,
                "changed_since": later is not each and bool(_CHANGES.search(later.tool)),
                "is_change": bool(_CHANGES.search(each.tool)),
                "failed": bool(each.output.holder.get("is_error") or _FAILURE.search(text[:300])),
                "variety": _variety(text),
            }
        )
    return states


def _target(exchange: Exchange) -> str:
    """Two calls on one thing: the later result makes the earlier one stale."""
    arguments = exchange.arguments
    named = [arguments[key] for key in _TARGETS if key in arguments]
    # Another page of a file, or another search in it, replaces nothing.
    is_whole = named and (len(arguments) == len(named) or _CHANGES.search(exchange.tool))
    return digest(named if is_whole else [exchange.tool, arguments], ordered=False)


def _variety(text: str) -> float:
    """Logs and listings repeat themselves, so they compress well."""
    raw = text[:20_000].encode(errors="replace")
    return round(min(1.0, len(zlib.compress(raw, 1)) / (len(raw) + 1)), 2)


def _excerpt(text: str, focus: set[str], rarity: Rarity, size: int) -> str:
    """The lines that bear most on the work in hand, from anywhere in the output."""
    if len(text) <= size:
        return text
    width = size // 3
    lines = [line[i : i + width] for line in text.splitlines() for i in range(0, len(line), width)]
    weights = [rarity.of(terms(line) & focus) for line in lines]
    chosen, room = [], size
    for index in sorted(range(len(lines)), key=lambda i: -weights[i]):
        if (room := room - len(lines[index]) - 1) < 0:
            break
        chosen.append(index)
    return "\n".join(lines[index] for index in sorted(chosen))
