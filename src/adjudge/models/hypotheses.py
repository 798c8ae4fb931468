"""Turns a question into hypotheses, and the model's judgements of those into probabilities.

The templates and weights were chosen on training splits; docs/local-model.md has the method.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from adjudge.models import statements
from adjudge.models.engine.encoders import Floats
from adjudge.models.statements import inline, sentence
from adjudge.models.text import render, spaced, spaced_options, without_backticks
from adjudge.questions import Choice, Noul, Question, Score
from adjudge.records import RESERVED

# The model says "entailed" only to what is stated outright: even odds lie well below zero.
EVEN_ODDS = -3.5
YES_SLOPE = 0.5
# Weights of the log-odds of entailment and of the embeddings' cosine.
TOPIC_WEIGHTS = (0.3, 12.0)
CLAUSE_WEIGHTS = (0.45, 4.0)
CROWDED_WEIGHTS = (0.28, 9.0)  # for more topics than MANY
# The log-odds that an option must beat for "other" to lose. Sentences are entailed more readily.
BARELY_FITS = {TOPIC_WEIGHTS: -5.5, CLAUSE_WEIGHTS: -2.0, CROWDED_WEIGHTS: -4.3}
LEVEL_SLOPE = 0.5
LEVEL_SPILL = 0.15  # the share of a level's probability that each neighbour gets
SHORTLIST_MARGIN = 0.2  # of cosine below the nearest option
ALWAYS_JUDGED = 3
MANY = 8
# An option that its nearest rivals entail is a broad one, and would take their cases.
RIVALS, RIVALS_USUAL_ODDS, BREADTH_PENALTY = 3, -6.0, 0.45
RIVAL_CHARACTERS = 300

_CATCH_ALL = re.compile(
    r"(any|all|some|every)?(thing)? ?(else|others?)( (issue|request|topic|question|reason)s?)?"
    r"|none( of (the above|these|them))?|no match|neither"
    r"|unknown|unclear|unsure|uncertain|unrelated|misc(ellaneous)?|n a|maybe"
    r"|not sure|can ?(no|')?t tell|(not enough|insufficient) (info|information|evidence)"
    r"|not applicable|out ?of ?scope|off topic|oos|fallback|"
    + "|".join(spaced(name) for name in RESERVED)
)
_UNDECIDED = re.compile(
    r"\b(does not|doesn't) (say|tell|settle|decide|fit any)\b|^(anything|everything) else"
    r"|^none of the|\bcannot be (determined|told)"
)
_OFF_THE_SCALE = 1.6  # for "unknown" among amounts
SIDES = {"yes": 1, "true": 1, "no": 0, "false": 0}
DEGREES = {
    word: rank
    for rank, words in enumerate(
        (
            "not at all, none, not, no, never, lowest, very low",
            "low, slightly, a little, a bit, mild, mildly, minor, not very",
            "medium, moderate, moderately, somewhat, normal, mid, fairly",
            "",  # the quality alone: "urgent"
            "high, very, major, highly, a lot",
            "very high, extremely, extreme, critical, highest, completely",
        )
    )
    for word in words.split(", ")
}
_DEGREE = re.compile(rf"({'|'.join(sorted(filter(None, DEGREES), key=len, reverse=True))})\b ?")


def length_drift(tokens: int) -> float:
    """How much the log-odds of an unsupported hypothesis rise with the length of the text."""
    return float(np.interp(math.log(max(tokens, 1)), np.log([40, 200, 30_000]), [0, 2, 3.5]))


Pair = tuple[str, str]  # a premise and a hypothesis


class Plan(Protocol):
    """How one question is put to the model."""

    @property
    def topics(self) -> tuple[str, ...]:
        """Texts to embed, whose cosines with the state are passed as `nearness`."""

    def pairs(self, text: str, nearness: Floats) -> Sequence[Pair]: ...

    def probabilities(self, odds: Floats, nearness: Floats) -> list[float]:
        """From each pair's log-odds, a probability for each outcome of the question."""


@dataclass(frozen=True)
class _Fixed:
    claims: tuple[str, ...]

    @property
    def topics(self) -> tuple[str, ...]:
        return ()

    def pairs(self, text: str, nearness: Floats) -> Sequence[Pair]:
        return [(text, each) for each in self.claims]


@dataclass(frozen=True)
class Only(_Fixed):
    def probabilities(self, odds: Floats, nearness: Floats) -> list[float]:
        return [1.0]


@dataclass(frozen=True)
class YesNo(_Fixed):
    supporting: int  # the claims after these describe "no"
    sides: tuple[int | None, ...] = (0, 1)  # of each outcome; None stands for "cannot tell"

    def probabilities(self, odds: Floats, nearness: Floats) -> list[float]:
        evidence = YES_SLOPE * (odds - EVEN_ODDS)
        yes, no = evidence[: self.supporting], evidence[self.supporting :]
        # An unmet description of "no" is no evidence for "yes", unless it is all there is.
        logit = float(yes.mean() - no.clip(0).sum() if len(yes) else -no.sum())
        return softmax([0.25 if side is None else (side - 0.5) * logit for side in self.sides])


@dataclass(frozen=True)
class Intensity(_Fixed):
    """Levels that are only amounts (low, high; 1 to 5) are read off one claim's strength."""

    positions: tuple[float, ...]  # of each outcome, from 0 to 1

    def probabilities(self, odds: Floats, nearness: Floats) -> list[float]:
        strength = min(1.1, max(-0.1, 0.5 + (float(odds[0]) - EVEN_ODDS) / 12))
        return around(strength, self.positions)


@dataclass(frozen=True)
class Levels(_Fixed):
    def probabilities(self, odds: Floats, nearness: Floats) -> list[float]:
        levels = np.arange(len(odds))
        spill = LEVEL_SPILL ** np.abs(levels[:, None] - levels)
        spread = np.array(softmax(LEVEL_SLOPE * odds)) @ (spill / spill.sum(1, keepdims=True))
        return softmax(np.log(spread))


@dataclass(frozen=True)
class Options:
    """Held in the order of their names, so that the caller's order cannot change an answer."""

    claims: tuple[str, ...]
    topics: tuple[str, ...]
    weights: tuple[float, float]
    shortlist: int
    claim_of: tuple[int | None, ...]  # for each outcome
    catches_all: tuple[bool, ...]  # for each outcome
    rivals: tuple[tuple[int, ...], ...] = ()  # for each claim, in a crowded choice

    def with_rivals(self, vectors: Floats) -> "Options":
        """`vectors` are the topics' embeddings."""
        cosines = np.einsum("ik,jk->ij", vectors, vectors) - 2 * np.eye(len(vectors))
        nearest = np.argsort(-cosines, kind="stable")[:, :RIVALS]
        return replace(self, rivals=tuple(map(tuple, nearest.tolist())))

    def rival_pairs(self, nearness: Floats) -> list[Pair]:
        return [
            (sentence(self.topics[rival][:RIVAL_CHARACTERS]), self.claims[index][:RIVAL_CHARACTERS])
            for index in (self._judged(nearness) if self.rivals else ())
            for rival in self.rivals[index]
        ]

    @staticmethod
    def breadth(rival_odds: Sequence[float]) -> Floats:
        """What to take off each judged option's log-odds."""
        means = np.reshape(rival_odds, (-1, RIVALS)).mean(axis=1)
        return np.asarray(BREADTH_PENALTY * (means - RIVALS_USUAL_ODDS))

    def _judged(self, nearness: Floats) -> list[int]:
        if len(self.claims) <= self.shortlist:
            return list(range(len(self.claims)))
        nearest = np.argsort(-nearness, kind="stable")[: self.shortlist]
        close = nearness[nearest] > nearness[nearest[0]] - SHORTLIST_MARGIN
        return [int(index) for index in nearest[: max(ALWAYS_JUDGED, close.sum())]]

    def pairs(self, text: str, nearness: Floats) -> Sequence[Pair]:
        return [(text, self.claims[index]) for index in self._judged(nearness)]

    def contending(
        self, pairs: Sequence[Pair], nearness: Floats, close: Sequence[bool]
    ) -> list[Pair]:
        """Of the judged options' pairs, those whose outcomes are `close`."""
        claims = {index for index, is_close in zip(self.claim_of, close, strict=True) if is_close}
        return [
            p for p, index in zip(pairs, self._judged(nearness), strict=True) if index in claims
        ]

    def probabilities(self, odds: Floats, nearness: Floats) -> list[float]:
        every = np.full(len(self.claims), min(-7.0, odds.min()))
        every[self._judged(nearness)] = odds
        logits = self.weights[0] * every + self.weights[1] * nearness
        # "Other" describes nothing. It scores as an option that barely fits, and the more
        # options there are, the nearer one of them is by chance.
        by_chance = 0.18 + 0.05 * math.log(len(self.claims))
        bar = self.weights[0] * BARELY_FITS[self.weights] + self.weights[1] * by_chance
        own = [-math.inf if index is None else logits[index] for index in self.claim_of]
        pairs = zip(own, self.catches_all, strict=True)
        return softmax([max(logit, bar) if catches else logit for logit, catches in pairs])


OneText = Only | YesNo | Intensity | Levels | Options


def plan(question: Question, fields: Sequence[str], shortlist: int) -> OneText:
    """`fields` are the backticked paths that the state really has."""

    def say(content: Any) -> str:
        if isinstance(content, dict):  # a description's keys only label its parts
            content = list(content.values())
        return without_backticks(render(content), fields).strip()

    asked = say(question.instructions)
    if len(question.outcomes) == 1 or question.type == "box":
        return Only(())
    match question:
        case Noul(criteria=sides):
            return _yes_no(asked, say(sides and sides.true), say(sides and sides.false))
        case Score(criteria=levels):
            texts = [re.sub(r"^\d+ ?[-:=.)] +", "", say(level)) for level in levels]
            return _score(asked, texts)
        case Choice(criteria=options):
            return _choice(asked, {name: say(each) for name, each in options.items()}, shortlist)


def option_topics(question: Question) -> dict[str, str]:
    """What each option is about, where the options are topics."""
    planned = plan(question, (), 1)
    if not isinstance(planned, Options) or planned.weights == CLAUSE_WEIGHTS:
        return {}
    places = zip(question.outcomes, planned.claim_of, strict=True)
    return {name: planned.topics[index] for name, index in places if index is not None}


def _yes_no(asked: str, true: str, false: str, sides: tuple[int | None, ...] = (0, 1)) -> YesNo:
    def described(side: str) -> list[str]:
        side = re.sub(r"^(yes|no|true|false)([,:.] *| - |$)", "", side, flags=re.IGNORECASE)
        return [sentence(side)] if side else []

    restated = [statements.affirm(asked) or f"{asked} Yes."] if asked else []
    supporting, opposing = restated + described(true), described(false)
    if not supporting and not opposing:
        supporting = ["Yes."]
    return YesNo((*supporting, *opposing), len(supporting), sides)


def _amounts(texts: Sequence[str]) -> tuple[list[float], str] | None:
    """Each text's rank and the quality that they share, if all are amounts of one thing."""
    ranks: list[float] = []
    qualities = set()
    for text in (each.lower().rstrip(".") for each in texts):
        if re.fullmatch(r"[0-9]{1,3}( stars?)?", text):
            ranks.append(int(text.split()[0]))
            continue
        degree = _DEGREE.match(text)
        ranks.append(DEGREES[degree[1] if degree else ""])
        qualities.add(text[degree.end() if degree else 0 :])
    qualities.discard("")
    distinct = len(set(ranks)) == len(ranks)
    return (ranks, "".join(qualities)) if distinct and len(qualities) <= 1 else None


def _score(asked: str, texts: list[str]) -> OneText:
    ranks, quality = _amounts(texts) or ([], "")
    if claim := ranks and statements.intense(asked, quality):
        positions = np.linspace(0, 1, len(texts))
        descends = ranks == sorted(ranks, reverse=True)
        return Intensity((claim,), tuple(positions[::-1] if descends else positions))
    # "Furious" says something alone; "3" and "P2" do so only as answers to the question.
    needs_question = bool(ranks) or all(len(text) <= 2 for text in texts)
    return Levels(tuple(sentence(f"{asked} {t}" if needs_question else t) for t in texts))


def _amount_options(asked: str, texts: dict[str, str], catch_alls: set[str]) -> Intensity | None:
    ranked = [name for name in texts if name not in catch_alls or texts[name] == "none"]
    ranks, quality = _amounts([texts[name] for name in ranked]) or ([], "")
    claim = len(ranks) > 2 and statements.intense(asked, quality)
    if not claim:
        return None
    lone = [name for name in ranked if quality and quality in texts[name].lower()]
    if len(lone) == 1:  # a word beside plain amounts, as in low, high, urgent
        if quality not in ("urgent", "severe", "blocker"):
            return None
        ranks[ranked.index(lone[0])] = DEGREES["high"] + 0.5
    places = {
        n: sorted(ranks).index(r) / (len(ranks) - 1) for n, r in zip(ranked, ranks, strict=True)
    }
    return Intensity((claim,), tuple(places.get(name, _OFF_THE_SCALE) for name in texts))


def is_catch_all(option: str) -> bool:
    return bool(_CATCH_ALL.fullmatch(spaced(option).lower().rstrip(".")))


def _choice(asked: str, descriptions: dict[str, str], shortlist: int) -> OneText:
    catch_alls = {
        name
        for name, text in descriptions.items()
        if is_catch_all(name) or _UNDECIDED.search(text.lower())
    }
    # Beside "other", an option "maybe" is something that people say, and would tie with it.
    catch_alls = {name for name in catch_alls if spaced(name) != "maybe"} or catch_alls
    ordinary = [name for name in descriptions if name not in catch_alls]
    spoken = {name: spaced(name) for name in catch_alls}
    spoken |= zip(ordinary, spaced_options(ordinary), strict=True)
    catch_alls |= {n for n in ordinary if spoken[n] != spaced(n) and is_catch_all(spoken[n])}

    by_side = {SIDES.get(spoken[name]): descriptions[name] for name in ordinary}
    if asked and len(ordinary) == 2 and by_side.keys() == {0, 1}:
        sides = tuple(SIDES.get(spoken[name]) for name in descriptions)
        return _yes_no(asked, by_side[1], by_side[0], sides)
    texts = {name: descriptions[name] or spoken[name] for name in descriptions}
    if amounts := _amount_options(asked, texts, catch_alls):
        return amounts

    if len(catch_alls) == len(descriptions):
        catch_alls = set()
    vague = {name for name in catch_alls if is_catch_all(texts[name])}
    named = sorted(descriptions.keys() - vague)
    clauses = {name for name in named if statements.is_clause(texts[name])}
    weights = CROWDED_WEIGHTS if len(named) > MANY else TOPIC_WEIGHTS
    # Many fine intents fit "wants help with {}" too unevenly to be compared.
    template = statements.intent_statement(asked) if weights == CROWDED_WEIGHTS else None
    template = template or statements.open_statement(asked) or "This text is about {}."
    claims = [
        sentence(texts[name] if name in clauses else template.replace("{}", inline(texts[name])))
        for name in named
    ]
    return Options(
        claims=tuple(claims),
        topics=tuple(texts[name] for name in named),
        weights=CLAUSE_WEIGHTS if 2 * len(clauses) > len(named) else weights,
        shortlist=shortlist,
        claim_of=tuple(None if name in vague else named.index(name) for name in descriptions),
        catches_all=tuple(name in catch_alls for name in descriptions),
    )


def around(strength: float, positions: Sequence[float]) -> list[float]:
    """Probabilities for places on a scale from 0 to 1."""
    return softmax([-((each - strength) ** 2) / (2 * 0.25**2) for each in positions])


def softmax(logits: Sequence[float] | Floats) -> list[float]:
    highest = max(logits)
    weights = [math.exp(logit - highest) for logit in logits]
    total = math.fsum(weights)  # exact, so the same in any order
    return [weight / total for weight in weights]
