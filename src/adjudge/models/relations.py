"""Recognises a question about how two fields of a state bear on each other.

Such a question is not put to the model as it stands. One field becomes the premise and the other
the hypothesis (`comparing.py`). Three linear models read the wording: for the kind of comparison,
for what each outcome stands for, and for which field is the claim.
`benchmarks/wordings.py` fits them.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from functools import cache
from itertools import permutations
from math import prod
from pathlib import Path
from typing import NamedTuple

import numpy as np

from adjudge.models.comparing import (
    FAILS,
    HOLDS,
    OPEN,
    OPPOSED,
    PARTLY,
    Kind,
    Relation,
    Sense,
    opposite,
)
from adjudge.models.cues import Cues, Text, Wording, sense_cues
from adjudge.models.engine.encoders import Floats
from adjudge.models.hypotheses import DEGREES, SIDES, is_catch_all, softmax
from adjudge.models.statements import MAX_QUESTION_CHARACTERS
from adjudge.models.text import render
from adjudge.questions import Question

WEIGHTS = Path(__file__).with_suffix(".npz")
KINDS = (None, *Kind)
SENSES = (HOLDS, FAILS, OPPOSED, OPEN, PARTLY)
# Read as one text, a comparison is a coin toss. But so is another question that is taken for one.
SURE_OF_KIND, SURE_OF_SENSES = 0.7, 0.8
CLEAR_LEAD = 1.0  # in log-odds; otherwise the fields' lengths say which is the claim

Reading = tuple[tuple[Sense, ...], float]  # a sense for each outcome, and the chance that it is so

_YES_OR_NO = {name: bool(side) for name, side in SIDES.items()} | {"y": True, "n": False}
_NUMBER = re.compile(r"([-+]?\d{1,9}(?:\.\d{1,9})?) ?(?:%|stars?|points?)?")
_AMOUNTS = DEGREES | {"not at all": 0, "nothing": 0, "zero": 0, "barely": 1, "mostly": 4}
_AMOUNTS |= dict.fromkeys(("all", "everything", "fully", "completely", "entirely", "totally"), 6)


class Linear(NamedTuple):
    rows: Mapping[str, int]
    weights: Floats

    def logits(self, cues: Cues) -> Floats:
        known = [cue for cue in cues if cue in self.rows]
        values = np.array([cues[cue] for cue in known])
        return np.asarray(values @ self.weights[[self.rows[cue] for cue in known]])

    def probabilities(self, cues: Cues) -> Floats:
        return np.array(softmax(self.logits(cues)))


@cache
def fitted(name: str) -> Linear:
    with np.load(WEIGHTS) as stored:
        cues = stored[f"{name}.cues"].tobytes().decode().split("\n")
        return Linear({cue: row for row, cue in enumerate(cues)}, stored[name].astype(float))


def relation(question: Question, fields: Mapping[str, bool]) -> Relation | None:
    """`fields` are the state's texts, each with whether it is more than a name or a code."""
    size = len(render(question.model_dump(include={"instructions", "criteria"})))
    if size > MAX_QUESTION_CHARACTERS or len(question.outcomes) < 2:
        return None
    mentioned = Wording(question, [*fields]).mentioned
    if sum(fields[path] for path in mentioned) > 1:  # "this ticket" does not bring in `ticket_id`
        mentioned = [path for path in mentioned if fields[path]]
    paths = [p for p in fields if p in mentioned or (len(mentioned) < 2 and fields[p])]
    if len(paths) < 2:
        return None
    wording = Wording(question, paths)
    chances = fitted("kind").probabilities(wording.kind_cues())
    kind = KINDS[chances.argmax()]
    if not kind or chances.max() < SURE_OF_KIND or (len(paths) > 2 and kind == Kind.SAME):
        return None
    senses, trust = _READERS[question.type](wording)
    if trust < SURE_OF_SENSES:
        return None
    leanings = {p: fitted("claim").logits(wording.claim_cues(p, kind.name))[0] for p in paths}
    least = max(leanings.values()) - CLEAR_LEAD
    claims = {path: bool(leaning > least) for path, leaning in leanings.items()}
    return Relation(kind, claims, senses, trust * float(chances.max()))


def _senses_of(outcome: Text) -> Floats:
    """The chance of each of `SENSES`."""
    return fitted("sense").probabilities(sense_cues(outcome, "option"))


def _yes_or_no(wording: Wording) -> Reading:
    holds, *others, _ = fitted("sense").probabilities(wording.yes_cues()).tolist()
    yes = HOLDS if holds > 0.5 else SENSES[1 + int(np.argmax(others))]
    return (opposite(yes), yes), max(holds, 1 - holds)


def _ends(wording: Wording) -> Reading:
    """Of a score. Bare amounts measure whatever is asked about; other levels say it themselves."""
    if step := rise(wording):
        senses, trust = _yes_or_no(wording)
        return senses[::step], trust
    low, high = (_senses_of(each)[0] for each in wording.outcomes)
    falls, rises = softmax(np.log([low * (1 - high) + 1e-9, high * (1 - low) + 1e-9]))
    return (FAILS, HOLDS)[:: 1 if rises > falls else -1], max(falls, rises)


def rise(wording: Wording) -> int:
    """1 if a score's levels are amounts that rise, -1 if they fall, and otherwise 0."""
    first, last = (_amount(each) for each in wording.outcomes)
    if first is None or last is None:  # "None" is the bottom of any scale
        return (first == 0) - (last == 0)
    return (first < last) - (first > last)


def _amount(level: Text) -> float | None:
    if number := _NUMBER.fullmatch(level.source.strip()):
        return float(number[1])
    return _AMOUNTS.get(" ".join(level.words).partition(" of ")[0] or "?")


def side(option: Text) -> bool | None:
    """Of an option called yes or no, which means whatever is asked."""
    return _YES_OR_NO.get(option.source.partition(":")[0].lower())


def _options(wording: Wording) -> Reading:
    if len(wording.outcomes) > len(SENSES):
        return (), 0
    options = list(zip(wording.outcomes, wording.descriptions, strict=True))
    # Where they are clear, descriptions count and names do not.
    if all(text.says_something and side(option) is None for option, text in options):
        described = _assign([_senses_of(text) for _, text in options])
        if described[1] >= SURE_OF_SENSES:
            return described
    asked = fitted("sense").probabilities(wording.yes_cues())
    return _assign([_chances(option, text, asked) for option, text in options])


def _chances(option: Text, description: Text, asked: Floats) -> Floats:
    if (is_yes := side(option)) is None:
        is_way_out = is_catch_all(option.source.partition(":")[0])
        return np.eye(len(SENSES))[SENSES.index(OPEN)] if is_way_out else _senses_of(option)
    chances = asked if is_yes else np.array([1 - asked[0], asked[0], 0, 0, 0])
    # A description at odds with the question leaves the reading in doubt.
    return chances * np.sqrt(_senses_of(description)) if description.says_something else chances


def _assign(chances: list[Floats]) -> Reading:
    """The likeliest way to give each option a sense of its own, one of them being that it holds."""
    ways: defaultdict[tuple[Sense, ...], float] = defaultdict(float)
    for order in permutations(range(len(SENSES)), len(chances)):
        if HOLDS in (senses := [SENSES[index] for index in order]):
            weight = prod(each[index] for each, index in zip(chances, order, strict=True))
            ways[_shared_out(senses)] += weight + 1e-12
    best, total = max(ways, key=ways.__getitem__), sum(ways.values())
    if ways[best] <= total / 2:  # some option stands for none of these
        return (), 0
    return best, sum(w for way, w in ways.items() if way[best.index(HOLDS)] == HOLDS) / total


def _shared_out(senses: list[Sense]) -> tuple[Sense, ...]:
    """Each finding should go to one option: "fails" takes whichever no other option claims."""
    if len(senses) == 2 and OPPOSED not in senses:
        return tuple(each if each == HOLDS else FAILS for each in senses)
    if FAILS not in senses and OPPOSED not in senses:  # as in all, some and none
        return tuple(FAILS if each == OPEN else each for each in senses)
    unclaimed = [each for each in (OPEN, OPPOSED) if each not in senses]
    rest = unclaimed[0] if len(unclaimed) == 1 else FAILS
    return tuple(rest if each == FAILS else each for each in senses)


_READERS = {"noul": _yes_or_no, "score": _ends, "choice": _options}
