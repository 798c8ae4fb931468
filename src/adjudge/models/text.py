"""Writes states, names and descriptions as the plain text that encoders were trained on."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from adjudge.content import lookup

BACKTICKED = re.compile(r"`([^`\n]{1,200})`")
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|[_/.\[\]]+|(?<=\w)-")


def spaced(name: str) -> str:
    """`cardNotWorking` and `CARD_NOT_WORKING` both give 'card not working'."""
    if " " in name.strip():
        return name.strip()
    return " ".join(_WORD_BREAK.sub(" ", name).lower().split()) or name


def spaced_options(names: Sequence[str]) -> list[str]:
    """Also drops a first word that all names share: `ROUTE_BILLING` gives 'billing'."""
    words = [spaced(name).split() for name in names]
    shared = 0
    if len(names) > 1 and not any(" " in name for name in names):
        for column in zip(*(each[:-1] for each in words), strict=False):
            if len(set(column)) > 1 or column[0] in ("not", "no", "non"):
                break
            shared += 1
    return [" ".join(each[shared:]) for each in words]


def render(content: Any) -> str:
    """Text stays as it is. JSON becomes one 'field: value' line for each value."""
    if isinstance(content, dict) and len(content) == 1:
        (only,) = content.values()
        if isinstance(only, str) and len(only.split(maxsplit=3)) > 3:
            return only  # a sentence reads best alone; "premium" needs its "plan"
    return "\n".join(_lines(content, ""))


def _lines(value: Any, path: str) -> Iterator[str]:
    if isinstance(value, dict):
        if value.keys() == {"role", "content"} and isinstance(value["role"], str):
            value, path = {value["role"]: value["content"]}, ""
        for key, each in value.items():
            # Bounded, or a long key would be repeated for every value beneath it.
            yield from _lines(each, f"{path[-80:]} {spaced(key)}".lstrip())
    elif isinstance(value, list) and any(isinstance(each, dict | list) for each in value):
        for each in value:
            yield from _lines(each, path[-80:])
    elif value is not None:
        values = value if isinstance(value, list) else [value]
        text = "; ".join(("no", "yes")[v] if isinstance(v, bool) else str(v) for v in values)
        yield f"{path}: {text}" if path else text


def named_fields(wording: str, state: Any) -> dict[str, Any]:
    """The parts of the state that the wording points at with backticks."""
    paths = BACKTICKED.findall(wording)
    found = {path: lookup(state, path) for path in paths}
    for path in paths:
        if found[path] is None and path.startswith("state."):
            found[path] = lookup(state, path.removeprefix("state."))
    return {path: value for path, value in found.items() if value is not None}


def with_mentioned(fields: dict[str, Any], instructions: Any, state: Any) -> dict[str, Any]:
    """Add the fields named without backticks, as in 'Does `reply` answer the question?'"""
    if not fields or not isinstance(state, dict):
        return fields
    words = set(re.findall(r"\w+", BACKTICKED.sub("", render(instructions)).lower()))
    return {key: state[key] for key in state if key.lower() in words} | fields


def without_backticks(wording: str, fields: Sequence[str]) -> str:
    """'Is `order.note` rude?' gives 'Is the order note rude?'"""

    def spoken(found: re.Match[str]) -> str:
        before = wording[max(0, found.start() - 8) : found.start()].lower().split()[-1:]
        is_subject = before in (["is"], ["does"]) and found[1].isidentifier()
        if found[1] not in fields and not is_subject:
            return found[1]
        name = spaced(found[1].removeprefix("state."))
        return name if before in (["the"], ["this"], ["a"], ["an"]) else f"the {name}"

    return BACKTICKED.sub(spoken, wording)
