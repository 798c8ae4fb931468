"""Puts a question about two fields to the model, with one as premise and one as hypothesis.

The weights were fitted on training splits and tuning cases; docs/local-model.md has the method.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple

import numpy as np

from adjudge.models import statements
from adjudge.models.engine.encoders import Floats
from adjudge.models.hypotheses import Pair, around, softmax
from adjudge.models.statements import sentence
from adjudge.models.text import render

MAX_FIELDS = 40
MAX_PIECES = 8  # a claim's sentences are judged apart, as one unsupported sentence is enough
MUCH_SHORTER = 1.5
_SENTENCE_END = re.compile(r"(?<=[a-z0-9)%]{2}[a-z0-9)%][.?!])\s+(?=[A-Z])|\n+")


class Kind(Enum):
    SUPPORT = auto()  # one field bears the other out
    ANSWER = auto()  # one holds a yes/no question about the other
    SAME = auto()
    RELEVANT = auto()


# What an outcome stands for: its shares of (it holds, it is left open, the opposite holds).
Sense = tuple[float, float, float]
HOLDS: Sense = (1, 0, 0)
OPEN: Sense = (0, 1, 0)
OPPOSED: Sense = (0, 0, 1)
FAILS: Sense = (0, 1, 1)
PARTLY: Sense = (0.3, 0.5, 0)


class Relation(NamedTuple):
    kind: Kind
    fields: dict[str, bool]  # for each, whether it could be the claim and not the source
    senses: tuple[Sense, ...]  # for each outcome; of a score, for its two ends
    trust: float  # the chance that the wording was read rightly


def opposite(sense: Sense) -> Sense:
    return 1 - sense[0], 1 - sense[1], 1 - sense[2]


def text_fields(state: Any) -> dict[str, str]:
    """The fields that could be compared."""
    if not isinstance(state, dict) or len(state) > MAX_FIELDS:
        return {}
    texts = {k: render(v) for k, v in state.items() if isinstance(v, str | list | dict)}
    return {path: text for path, text in texts.items() if text.strip()}


def with_deeper(own: Mapping[str, str], named: Mapping[str, Any]) -> dict[str, str]:
    """A field such as `policy.text` takes the place of the one that holds it."""
    deeper = text_fields({path: value for path, value in named.items() if path not in own})
    parents = {re.split(r"[.\[]", path.removeprefix("state."))[0] for path in deeper}
    return {path: text for path, text in own.items() if path not in parents} | deeper


def is_prose(text: str) -> bool:
    return len(text.split(maxsplit=2)) > 2


@dataclass(frozen=True)
class Comparison:
    relation: Relation
    source: str
    claim: str
    levels: int  # of a score; otherwise 0
    claim_field: str

    @classmethod
    def of(cls, relation: Relation, texts: Mapping[str, str], levels: int) -> "Comparison":
        tied = [path for path, could_be in relation.fields.items() if could_be]
        if relation.kind == Kind.ANSWER:
            asking = [path for path in relation.fields if statements.is_question(texts[path])]
            tied = asking if len(asking) == 1 else tied
        shortest = min(len(texts[path]) for path in tied)
        claim = [path for path in tied if len(texts[path]) < MUCH_SHORTER * shortest][-1]
        source = "\n".join(texts[path] for path in relation.fields if path != claim)
        return cls(relation, source, texts[claim], levels, claim)

    def __str__(self) -> str:
        others = ", ".join(path for path in self.relation.fields if path != self.claim_field)
        return f"{self.relation.kind.name.lower()}: {self.claim_field} against {others}"

    @property
    def topics(self) -> tuple[str, ...]:
        return (self.claim,) if self.relation.kind == Kind.RELEVANT else ()

    @property
    def _tells_apart(self) -> bool:
        """Whether some outcome depends on the claim's being false, and not merely unproven."""
        return any(sense[1] != sense[2] for sense in self.relation.senses)

    def pairs(self, text: str, nearness: Floats) -> Sequence[Pair]:
        match self.relation.kind:
            case Kind.SAME:
                return [(text, self.claim), (self.claim, text)]
            case Kind.RELEVANT:
                return [(text, f"This text is about: {self.claim}")]
            case Kind.ANSWER:
                asked = self.claim.strip()
                asked += "?" * (statements.is_question(asked) and "?" not in asked)
                claims = [statements.affirm(asked) or sentence(asked)]
            case Kind.SUPPORT:
                claims = _pieces(self.claim)
        if self._tells_apart or self.relation.kind == Kind.ANSWER:
            claims += [f"It is not true that {statements.inline(each)}." for each in claims]
        return [(text, each) for each in claims]

    def probabilities(self, odds: Floats, nearness: Floats) -> list[float]:
        findings = softmax(self._logits(odds, nearness))
        senses = np.array(self.relation.senses)
        shares = senses / senses.sum(axis=0).clip(1e-9) @ findings + 1e-9
        trust = self.relation.trust
        shares = trust * shares / shares.sum() + (1 - trust) / len(shares)
        if self.levels:
            return around(1.2 * shares[1] - 0.1, np.linspace(0, 1, self.levels).tolist())
        return softmax(np.log(shares))

    def _logits(self, odds: Floats, nearness: Floats) -> list[float]:
        """That it holds, that it is left open, and that the opposite holds."""
        match self.relation.kind:
            case Kind.SAME:
                holds = 0.35 * (odds.sum() + 5)
            case Kind.RELEVANT:
                holds = 5.6 * nearness[0] + 0.3 * odds[0] - 0.15
            case _ if self._tells_apart:
                affirmed, denied = np.split(odds, 2)
                return [0.4 * (affirmed.min() + 2.5), 0, 0.5 * (denied.max() + 1.5)]
            case Kind.ANSWER:
                holds = 0.25 * odds[0] - 0.17 * odds[1] + 0.2
            case Kind.SUPPORT:
                holds = 0.4 * (odds.min() + 2.5)
        # "Cannot tell" gets the close calls, where it is an option.
        return [holds, *np.log([0.4, 0.6])]


def _pieces(claim: str) -> list[str]:
    found = [each for each in _SENTENCE_END.split(claim.strip()) if each.strip()]
    # "Yes." and "Hope that helps!" claim nothing that a source could support. "Costs $40." does.
    found = [e for e in found if len(e.split()) > (1 if re.search(r"\d", e) else 3)] or [claim]
    size = -(-len(found) // MAX_PIECES)
    return [" ".join(found[start : start + size]) for start in range(0, len(found), size)]
