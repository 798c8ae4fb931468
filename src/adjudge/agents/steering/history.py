"""What code can tell about each tool call in a history, for the model that ranks them."""

import math
import re
from collections.abc import Sequence
from typing import Any

from adjudge.agents.advice import masked_ends
from adjudge.agents.steering.messages import Exchange, Message, prose
from adjudge.agents.terms import Rarity, terms
from adjudge.content import digest
from adjudge.ledger.masking import mask

EXCERPT_CHARACTERS = 600
ALL_EXCERPTS = 150_000  # shared out, so that the model's time is bounded
COMPARED_WITH = 30  # later calls
MOST_VARIETY = 200  # distinct words
_CHANGES = re.compile(r"write|edit|create|update|patch|replace|delete|insert|send|save|set_", re.I)
_READS = re.compile(r"read|view|open|fetch|get|\bcat\b|\bsed\b|show|describe", re.I)
_SEARCHES = re.compile(r"search|list|find|grep|glob|\bls\b|\brg\b|tree", re.I)
_TARGETS = re.compile(r"(file_?)?(path|name)|file|url|command|cmd|query|sql|id", re.I)


def describe(
    messages: Sequence[Message], every: Sequence[Exchange], wanted: Sequence[int]
) -> list[dict[str, Any]]:
    said = list(prose(messages)) or [(-1, "user", "")]
    asked = [text for _, role, text in said if role == "user"] or [""]
    texts = {"goal": asked[0], "request": asked[-1], "latest": said[-1][2]}
    own = [terms(each.input.text) | terms(each.output.text) for each in every]
    rarity = Rarity(own)
    in_hand = terms(texts["request"]) | terms(texts["latest"])
    shares = {"latest": _shares(own, terms(texts["latest"]), rarity)}
    shares["recent"] = _shares(own[:-2], set().union(*own[-2:]), rarity) + [0.0] * 2
    first_said = {term: at for at, _, text in reversed(said) for term in terms(text) - in_hand}
    targets = [_target(each) for each in every]
    latest = {target: index for index, target in enumerate(targets)}
    size = max(120, min(EXCERPT_CHARACTERS, ALL_EXCERPTS // max(1, len(wanted))))
    shown = {name: masked_ends(value, 800) for name, value in texts.items()}
    states = []
    for index in wanted:
        each, words = every[index], own[index]
        text, last = each.output.text, latest[targets[index]]
        command = str(each.arguments.get("command") or each.arguments.get("cmd") or "")
        act = f"{each.tool} {command[:40]}"
        retold = [term for term in words if first_said.get(term, -1) > each.output.position]
        after = own[index + 1 : index + COMPARED_WITH]
        states.append(
            {
                **shown,
                "call": f"{each.tool or 'tool'} {masked_ends(each.input.text, size // 3)}",
                "output": _excerpt(mask(text), in_hand, rarity, size),
                **{f"shares_{name}": values[index] for name, values in shares.items()},
                "age": round(math.log(len(every) - index), 2),
                "superseded": last > index,
                "repeated": round(max((_likeness(words, later) for later in after), default=0), 2),
                "retold": round(math.log1p(rarity.of(retold)), 2),
                "reads": bool(_READS.search(act)),
                "searches": bool(_SEARCHES.search(act)),
                "variety": round(math.log1p(min(len(words), MOST_VARIETY)), 2),
            }
        )
    return states


def _shares(own: Sequence[set[str]], theirs: set[str], rarity: Rarity) -> list[float]:
    """Against the call that shares most, but low for all where none shares a rare word."""
    weights = [rarity.of(each & theirs) for each in own]
    most = max([1.0, *weights])
    return [round(each / most, 2) for each in weights]


def _likeness(one: set[str], other: set[str]) -> float:
    both = len(one & other)
    return both / (len(one) + len(other) - both or 1)


def _target(exchange: Exchange) -> str:
    """Two calls on one thing: the later result makes the earlier one stale."""
    arguments = exchange.arguments
    named = [value for key, value in arguments.items() if _TARGETS.fullmatch(key)]
    # Another page of a file, or another search in it, replaces nothing.
    is_whole = named and (len(arguments) == len(named) or _CHANGES.search(exchange.tool))
    return digest(named if is_whole else [exchange.tool, arguments], ordered=False)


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
