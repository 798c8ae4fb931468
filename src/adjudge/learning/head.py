"""A head: the small model that answers one question, from what its labels taught it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from adjudge.learning.features import FIELDS, JUDGEMENT, SENTENCE, WORDS, Features
from adjudge.learning.fields import Flat, Layout
from adjudge.models.engine.encoders import Floats, unit
from adjudge.questions import Question

Ints = NDArray[np.integer[Any]]
# No case this near to a labelled one is novel, however alike the labelled ones are.
SURELY_FAMILIAR = 0.8
BLOCK_ROWS, BLOCK_PRODUCTS = 32, 400_000


def kernel(cosines: Floats) -> Floats:
    cosines -= 1
    cosines *= 2
    return np.exp(cosines, out=cosines)


def _product(rows: Floats, columns: Floats) -> Floats:
    """In blocks too small for BLAS to wake its threads, which would spin and slow the encoder."""
    columns = np.ascontiguousarray(columns, np.float32)
    found = np.empty((len(rows), columns.shape[1]), np.float32)
    step = max(1, BLOCK_PRODUCTS // columns.size)
    whole = len(rows) - len(rows) % step
    stacked = found[:whole].reshape(-1, step, columns.shape[1])
    np.matmul(rows[:whole].reshape(-1, step, len(columns)), columns, out=stacked)
    found[whole:] = rows[whole:] @ columns
    return found


class Spec(BaseModel):
    """Everything about a head but its arrays."""

    built_on: str  # the weights that its features come from
    type: str
    outcomes: list[str]
    layout: Layout
    recipe: dict[str, float]  # the weight of each block of features
    hypothesis: str = ""
    knows_only_english: bool = False
    link: list[float] = []  # the weights of `link_terms`
    blends: bool = False
    unlabelled: list[str] = []  # options that are left to the zero-shot model
    confidence: list[float] = []  # the weights of `confidence_terms`
    novel_below: tuple[float, float] = (-9.0, -9.0)  # of each measure in `familiarity`


class Scored(NamedTuple):
    scores: Floats  # from ridge regression, for each outcome
    nearest: Floats  # the cosine of the nearest labelled case, for each outcome

    def rows(self, index: Any) -> "Scored":
        return Scored(self.scores[index], self.nearest[index])


class Predictions(NamedTuple):
    probabilities: Floats
    novel: NDArray[np.bool_]
    familiar: NDArray[np.bool_]  # very near to a labelled case


def blocks(
    spec: Spec, states: Sequence[Flat], features: Features, scaling: Floats | None = None
) -> dict[str, Floats]:
    """The first block, `sentence` if there is any text, is the one that nearness is measured in."""
    found = {}
    texts = [spec.layout.text_of(state) for state in states]
    if spec.layout.text:
        found[SENTENCE], found[WORDS] = np.hsplit(features.embeddings(texts), 2)
    if spec.layout.has_codes:
        found[FIELDS] = spec.layout.encode(states)
    if scaling is not None:
        found[JUDGEMENT] = standardised(features.judgements(texts, spec.hypothesis), scaling)
    return found


def standardised(judgements: Floats, scaling: Floats) -> Floats:
    """`scaling` holds each dimension's mean and spread. Raw, a few dimensions drown the rest."""
    return unit((judgements - scaling[0]) / scaling[1])


def combine(found: Mapping[str, Floats], recipe: Mapping[str, float]) -> Floats:
    """Dot products of the result are the weighted means of the blocks' cosines."""
    return np.hstack([found[name] * np.float32(weight**0.5) for name, weight in recipe.items()])


def nearest_by_outcome(cosines: Floats, labels: Ints, count: int) -> Floats:
    """`labels`, those of the columns, are sorted."""
    starts = np.flatnonzero(np.diff(labels, prepend=-1))
    nearest = np.zeros((len(cosines), count), np.float32)
    nearest[:, labels[starts]] = np.maximum.reduceat(cosines, starts, axis=1).clip(0)
    return nearest


def link_terms(scores: Floats, zero_shot: Floats | None = None) -> Floats:
    """Ridge scores are already somewhat like probabilities, hence the logarithm."""
    terms = [scores, np.log(scores.clip(0) + 0.02)]
    return np.array(terms if zero_shot is None else [*terms, np.log(zero_shot + 1e-6)], np.float64)


def softmax(logits: Floats) -> Floats:
    weights = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def confidence_terms(probabilities: Floats, nearest: Floats) -> Floats:
    """What bears on whether the top answer is right: its odds, and who its neighbours are."""
    rows, top = np.arange(len(nearest)), probabilities.argmax(axis=1)
    best = probabilities[rows, top].clip(1e-6, 1 - 1e-6)
    rivals = nearest.copy()
    rivals[rows, top] = 0
    own = nearest[rows, top]
    odds = np.log(best / (1 - best))
    return np.array([odds, own - rivals.max(axis=1), own - 0.5, np.ones(len(rows))]).T


def familiarity(scored: Scored) -> Floats:
    """Two measures: the labels' support for one answer, and nearness to any labelled case."""
    rows, top = np.arange(len(scored.scores)), scored.scores.argmax(axis=1)
    support = scored.scores[rows, top] + scored.nearest[rows, top]
    return np.array([support, scored.nearest.max(axis=1)]).T


def conclude(spec: Spec, scored: Scored, zero_shot: Floats | None) -> Predictions:
    terms = link_terms(scored.scores, zero_shot if spec.blends else None)
    probabilities = softmax(np.tensordot(spec.link, terms, 1))
    rows, top = np.arange(len(probabilities)), probabilities.argmax(axis=1)
    if spec.confidence:
        wanted = 1 / (
            1 + np.exp(-confidence_terms(probabilities, scored.nearest) @ spec.confidence)
        )
        probabilities += 1e-12
        probabilities[rows, top] = 0
        probabilities /= probabilities.sum(axis=1, keepdims=True)
        runner_up = probabilities.max(axis=1)
        wanted = np.maximum(wanted, runner_up / (1 + runner_up) + 1e-6)  # the top stays the top
        probabilities *= 1 - wanted[:, None]
        probabilities[rows, top] = wanted
    measures = familiarity(scored)
    familiar = measures[:, 1] >= SURELY_FAMILIAR
    novel = (measures < spec.novel_below).any(axis=1) & ~familiar
    return Predictions(probabilities, novel, familiar)


@dataclass(frozen=True)
class Head:
    spec: Spec
    # landmarks, labels (sorted), coefficients, scaling; and, per training case, keys and right.
    arrays: dict[str, NDArray[Any]]

    def fits(self, question: Question) -> bool:
        """A choice can gain, lose or reword options and keep its head."""
        if question.type != self.spec.type:
            return False
        if question.type == "score":
            return len(question.outcomes) == len(self.spec.outcomes)
        return not set(question.outcomes).isdisjoint(self.spec.outcomes)

    @property
    def is_quick(self) -> bool:
        """Whether it answers without the entailment model."""
        return not (self.spec.blends or self.spec.unlabelled or JUDGEMENT in self.spec.recipe)

    @cached_property
    def _landmarks(self) -> dict[str, Floats]:
        return {
            name.removeprefix("landmarks."): array
            for name, array in self.arrays.items()
            if name.startswith("landmarks.")
        }

    @cached_property
    def _by_outcome(self) -> Floats:
        return np.ascontiguousarray(self.arrays["coefficients"].T)

    def score(self, states: Sequence[Flat], features: Features) -> Scored:
        found = blocks(self.spec, states, features, self.arrays.get("scaling"))
        parts = [
            self._score({name: each[start : start + BLOCK_ROWS] for name, each in found.items()})
            for start in range(0, len(states), BLOCK_ROWS)
        ]
        return Scored(*map(np.concatenate, zip(*parts, strict=True)))

    def _score(self, found: Mapping[str, Floats]) -> Scored:
        """A few cases, a column each, so that their cosines stay in the CPU's cache."""
        cosines = {name: _product(each, found[name].T) for name, each in self._landmarks.items()}
        count = len(self.spec.outcomes)
        nearest = nearest_by_outcome(cosines[next(iter(found))].T, self.arrays["labels"], count)
        mixed = sum(cosines[name] * np.float32(w) for name, w in self.spec.recipe.items())
        return Scored(_product(self._by_outcome, kernel(np.asarray(mixed))).T, nearest)

    def predict(self, states: Sequence[Any], question: Question, features: Features) -> Predictions:
        """Probabilities in the order of the question's outcomes, as it reads now."""
        spec, outcomes = self.spec, question.outcomes
        scored = self.score([spec.layout.read(state) for state in states], features)
        if outcomes == spec.outcomes and not spec.unlabelled:
            prior = features.zero_shot(states, question) if spec.blends else None
            return conclude(spec, scored, prior)
        return conclude_for(spec, scored, outcomes, features.zero_shot(states, question))


def conclude_for(spec: Spec, scored: Scored, outcomes: list[str], zero_shot: Floats) -> Predictions:
    """Options with no labels keep their zero-shot probability; the head divides the rest."""
    position = {name: index for index, name in enumerate(outcomes)}
    aligned = np.full(scored.scores.shape, 1e-6)
    kept = [index for index, name in enumerate(spec.outcomes) if name in position]
    aligned[:, kept] = zero_shot[:, [position[spec.outcomes[index]] for index in kept]]
    own, *known = conclude(spec, scored, aligned)
    taught = [index for index in kept if spec.outcomes[index] not in spec.unlabelled]
    places = [position[spec.outcomes[index]] for index in taught]
    probabilities = zero_shot.copy()
    if taught:
        shares = own[:, taught] / own[:, taught].sum(axis=1, keepdims=True)
        probabilities[:, places] = shares * zero_shot[:, places].sum(axis=1, keepdims=True)
    return Predictions(probabilities, *known)
