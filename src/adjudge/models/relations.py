"""Recognises a question about how two fields of a state bear on each other.

Such a question is not put to the model as it stands. One field becomes the premise and the other
the hypothesis (`comparing.py`). Three linear models read the wording: for the kind of comparison,
for what each outcome stands for, and for which field is the claim.
`benchmarks/wordings.py` fits them.
"""

from collections.abc import Mapping
from functools import cache
from itertools import permutations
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
from adjudge.models.hypotheses import DEGREES, softmax
from adjudge.models.statements import MAX_QUESTION_CHARACTERS
from adjudge.models.text import render
from adjudge.questions import Question

WEIGHTS = Path(__file__).with_suffix(".npz")
KINDS = (None, *Kind)
SENSES = (HOLDS, FAILS, OPPOSED, OPEN, PARTLY)
# Read as one text, a comparison is a coin toss. But so is another question that is taken for one.
SURE_OF_KIND, SURE_OF_SENSES = 0.7, 0.8
CLEAR_LEAD = 1.0  # in log-odds; otherwise the fields' lengths say which is the claim

_SIDES = {"yes": True, "true": True, "no": False, "false": False}
_UNITS = frozenset(("of", "it", "them", "star", "stars", "point", "points"))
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
    return fitted("sense").probabilities(sense_cues(outcome, "option"))


def _yes_or_no(wording: Wording) -> tuple[tuple[Sense, ...], float]:
    chances = fitted("sense").probabilities(wording.yes_cues())
    holds = float(chances[0])
    yes = HOLDS if holds > 0.5 else (FAILS, OPPOSED, OPEN)[chances[1:4].argmax()]
    return (opposite(yes), yes), max(holds, 1 - holds)


def _ends(wording: Wording) -> tuple[tuple[Sense, ...], float]:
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
    words = " ".join(word for word in level.words if word not in _UNITS)
    return int(words) if words.isdecimal() and len(words) < 4 else _AMOUNTS.get(words or "?")


def side(option: Text) -> bool | None:
    """Of an option called yes or no, which means whatever is asked."""
    return _SIDES.get(option.words[0]) if option.words[1:2] == [":"] else None


def _options(wording: Wording) -> tuple[tuple[Sense, ...], float]:
    if len(wording.outcomes) > len(SENSES):
        return (), 0
    asked = fitted("sense").probabilities(wording.yes_cues())
    denied = np.array([1 - asked[0], asked[0], 0, 0, 0])
    chances = [
        _senses_of(each) if side(each) is None else (asked if side(each) else denied)
        for each in wording.outcomes
    ]
    by_both = _assign(chances)
    if not all(each.words for each in wording.descriptions):
        return by_both
    # Where they are clear, descriptions count and names do not.
    described = _assign([*map(_senses_of, wording.descriptions)])
    return described if described[1] >= SURE_OF_SENSES else by_both


def _assign(chances: list[Floats]) -> tuple[tuple[Sense, ...], float]:
    """The likeliest way to give each option a sense of its own, one of them being that it holds."""
    count = len(chances)
    ways = np.array(list(permutations(range(len(SENSES)), count)))
    ways = ways[(ways == 0).any(axis=1)]
    weights = np.array(chances)[np.arange(count), ways].prod(axis=1) + 1e-12
    best = ways[weights.argmax()]
    trust = float(weights[ways[:, best.argmin()] == 0].sum() / weights.sum())
    return _shared_out([SENSES[index] for index in best]), trust


def _shared_out(senses: list[Sense]) -> tuple[Sense, ...]:
    """Each finding should go to one option: "fails" takes whichever no other option claims."""
    if len(senses) == 2 and OPPOSED not in senses:
        return tuple(each if each == HOLDS else FAILS for each in senses)
    rest = {(True, False): OPPOSED, (False, True): OPEN}.get((OPEN in senses, OPPOSED in senses))
    return tuple(rest if rest and each == FAILS else each for each in senses)


_READERS = {"noul": _yes_or_no, "score": _ends, "choice": _options}
