"""Signs that a decision asks a model for what a model does badly."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from typing import Any

from adjudge.decisions.spec import Decision
from adjudge.models.hypotheses import is_catch_all
from adjudge.models.text import render, spaced
from adjudge.questions import Choice
from adjudge.records import is_reserved

_NUMBER = r"(?:[$€£]\s?)?(?:\d|(?:two|three|four|five|six|seven|eight|nine|ten|twenty|thirty)\b)"
_COMPARED = (
    r"\b(?:(?:more|less|fewer|greater|higher|lower|larger|smaller) than|at (?:least|most)|over"
    r"|under|above|below|exceed(?:s|ing)?|between|up to)"
)
_PERIOD = r"(?:hour|day|week|month|year)s?\b"
_FOR_A_RULE = {
    "dates": (
        rf"(?:\bwithin|{_COMPARED}|\b(?:last|past)) (?:the )?(?:last |past )?{_NUMBER}[\w.]*[ -]"
        rf"(?:business |working )?{_PERIOD}|{_PERIOD} (?:ago|old)\b"
        r"|\b(?:older|newer|earlier|later) than\b"
        r"|\b(?:before|after|since) (?:\d{4}|(?:the )?`?\w*[ _]?(?:date|deadline)\b)"
        r"|\bhow (?:long ago|old)\b|\bday of the week\b"
    ),
    "counting": (
        r"\bhow many\b|\b(?:number|count) of\b"
        rf"|{_COMPARED} {_NUMBER}\w* (?:\w+ )?[a-z]+s\b(?<!dollars)(?<!euros)"
    ),
    "arithmetic": (
        rf"{_COMPARED} (?:{_NUMBER}|`)|[<>]=?\s?[$€£]?\d|\b(?:sum|average|percentage|ratio) of\b"
        r"|\badds? up\b|\b(?:multiplied|divided) by\b"
    ),
}
SAME_WORDS, SAME_MEANING = 0.75, 0.78
PAIRS_SHOWN = 3

Embed = Callable[[Sequence[str]], Any]


def lint(decision: Decision, embed: Embed | None = None) -> Iterator[str]:
    for name, question in decision.questions.items():
        wording = render(question.on_the_wire | {"type": None})
        for kind, pattern in _FOR_A_RULE.items():
            if found := re.search(pattern, wording, re.IGNORECASE):
                yield (
                    f"{name!r} needs {kind} ({found[0].strip('` ')!r}), which models get wrong. "
                    "Work it out in a rule, or send it as a fact."
                )
                break
        if question.type != "choice" or name in decision.options_from:
            continue
        for one, other in _overlapping(question, embed)[:PAIRS_SHOWN]:
            yield f"In {name!r}, {one!r} and {other!r} overlap. Tell them apart, or merge them."
        is_yes_no = {each.lower() for each in question.criteria} in (
            {"yes", "no"},
            {"true", "false"},
        )
        has_exit = any(is_reserved(each) or is_catch_all(each) for each in question.criteria)
        if not has_exit and not is_yes_no:
            yield f"{name!r} has no way out for a case that fits no option. Add `outside_scope`."


def _overlapping(question: Choice, embed: Embed | None) -> list[tuple[str, str]]:
    """The most alike first."""
    texts = {name: render(text) or spaced(name) for name, text in question.criteria.items()}
    words = {name: set(re.findall(r"\w+", text.casefold())) for name, text in texts.items()}
    vectors = dict(zip(texts, embed([*texts.values()]), strict=True)) if embed else {}
    likeness = {}
    for one, other in combinations(texts, 2):
        if (words[one] ^ words[other]) & {"no", "not", "never", "without", "non", "t"}:
            continue
        shared = len(words[one] & words[other]) / max(1, len(words[one] | words[other]))
        meaning = float(vectors[one] @ vectors[other]) if vectors else 0.0
        if shared >= SAME_WORDS or meaning >= SAME_MEANING:
            likeness[one, other] = max(shared, meaning)
    return sorted(likeness, key=lambda pair: -likeness[pair])
