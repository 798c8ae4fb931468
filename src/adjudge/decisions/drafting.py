"""Drafts a decision file from a labelled export."""

import re
from collections import Counter
from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any, NamedTuple

from adjudge import yamlfile
from adjudge.errors import InvalidInput
from adjudge.learning.fields import ALWAYS_PRESENT, category, columns, flatten, kind_of
from adjudge.learning.giveaways import giveaways
from adjudge.models.text import spaced
from adjudge.questions import MAX_OPTIONS


class Drafted(NamedTuple):
    text: str
    left_out: dict[str, str]  # field -> why
    misspelt: dict[str, int]  # label -> rows


def question_name(column: str) -> str:
    return re.sub(r"\W+", "_", column.casefold()).strip("_") or "label"


def draft(name: str, states: Sequence[Any], labels: Sequence[Any]) -> Drafted:
    folded = [None if label is None else category(label) for label in labels]
    question, misspelt = _question(name, [str(label) for label in labels if label is not None])
    left_out = giveaways(states, folded)
    found = columns([flatten(state) for state in states])
    kinds = {path: kind_of(values) for path, values in found.items() if path}
    if len(kinds) > 1:
        named = (path for path, kind in kinds.items() if kind == "identifier")
        left_out = dict.fromkeys(named, "it looks like an id, an address or a date") | left_out
    kept = [path for path in kinds if path not in left_out]
    if kinds and not kept:
        raise InvalidInput(
            f"No column is left to decide from: {', '.join(left_out)} cannot be used."
        )
    usual = [
        p for p in kept if kinds[p] == "text" and len(found[p]) >= ALWAYS_PRESENT * len(states)
    ]

    document: dict[str, Any] = {"owner": "your-team"}
    if usual:
        document["requires"] = [max(usual, key=lambda path: sum(len(str(v)) for v in found[path]))]
    if kept:
        document["state"] = kept
    document |= {"questions": {name: question}, "accept": {"max_error": 0.05}}
    notes = ["A draft: name its owner, and reword the question and options if they need it."]
    notes += [f"Left out of `state`: {path!r}, as {why}." for path, why in left_out.items()]
    return Drafted("".join(f"# {n}\n" for n in notes) + yamlfile.dump(document), left_out, misspelt)


def _question(name: str, labels: Sequence[str]) -> tuple[dict[str, Any], dict[str, int]]:
    spellings: dict[str, str] = {}
    for label, _ in Counter(labels).most_common():
        spellings.setdefault(category(label), label)
    counts = Counter(map(category, labels))
    if len(counts) < 2:
        raise InvalidInput(f"The label column has {len(counts)} distinct values; it needs two.")
    if counts.keys() <= {"yes", "no", "true", "false", "y", "n", "0", "1"}:
        subject = spaced(name).removeprefix("is ")
        return {"type": "noul", "instructions": f"Is this {subject}?"}, {}
    if len(counts) > 4 * MAX_OPTIONS:
        raise InvalidInput(
            f"The label column has {len(counts):,} distinct values: is it free text?"
        )
    misspelt = {
        spellings[label]: count
        for label, count in counts.items()
        if count <= 3
        and get_close_matches(label, [n for n in counts if counts[n] >= 20 * count], 1, 0.85)
    }
    options = sorted(label for label in spellings.values() if label not in misspelt)
    if len(options) > MAX_OPTIONS:
        raise InvalidInput(
            f"The label column has {len(options)} values; the most is {MAX_OPTIONS}."
        )
    instructions = f"Which {spaced(name)} fits best?"
    return {"type": "choice", "instructions": instructions, "criteria": options}, misspelt
