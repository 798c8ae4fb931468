"""Fits a head: chooses its features by cross-validation, then calibrates it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from adjudge.content import digest
from adjudge.learning import calibration, ridge
from adjudge.learning.features import FIELDS, JUDGEMENT, SENTENCE, WORDS, Features
from adjudge.learning.fields import Flat, Layout, flatten
from adjudge.learning.head import (
    Head,
    Ints,
    Predictions,
    Scored,
    Spec,
    blocks,
    combine,
    conclude,
    conclude_for,
    confidence_terms,
    familiarity,
    nearest_by_outcome,
    standardised,
)
from adjudge.models.engine.encoders import Floats
from adjudge.models.hypotheses import is_catch_all, option_topics, plan
from adjudge.models.languages import is_foreign
from adjudge.models.signals import signals_of
from adjudge.questions import Question

MAX_LANDMARKS = 5000
SELECTION_CASES = 1500
CALIBRATION_CASES = 6000
# The zero-shot model costs ten times as much, so it is tried on fewer cases first.
TRIAL_CASES = 300
BLENDED_CASES = 1000
PENALTIES = (0.1, 0.5, 2.5)
FEW_LABELS = 30  # too few to choose anything by
SCARCE = 5
MAX_OUTCOMES_JUDGED = 10  # one hypothesis cannot tell more options apart
WORTH_A_SLOWER_MODEL = 0.1  # nats of log loss
ANOTHER_LANGUAGE = 0.1  # with this share of the labels, it counts as taught
NOVEL_SHARES = (0.07, 0.01)  # of labelled cases that fall below each measure of familiarity

Recipe = dict[str, float]


@dataclass(frozen=True)
class Lesson:
    """One distinct state, with how often each outcome was given as its label."""

    state: Any
    votes: dict[str, int]

    @property
    def label(self) -> str:
        return max(self.votes, key=self.votes.__getitem__)

    @property
    def key(self) -> int:
        return int(digest([self.state, self.label], ordered=False)[:15], 16)


class Fit(NamedTuple):
    head: Head
    lessons: Sequence[Lesson]  # those that were scored
    held_out: Predictions  # for each of them, had it been left out of training


class _Trial(NamedTuple):
    recipe: Recipe
    penalty: float
    losses: Floats


def fit_head(
    question: Question, lessons: Sequence[Lesson], unlabelled: Sequence[str], features: Features
) -> Fit:
    # In a fixed random order, so that any prefix is a fair sample, and much the same at each refit.
    keyed = sorted(((lesson.key, lesson) for lesson in lessons), key=lambda pair: pair[0])
    lessons = [lesson for _, lesson in keyed]
    outcomes = question.outcomes
    targets = np.array([[each.votes.get(o, 0) for o in outcomes] for each in lessons], np.float32)
    targets /= targets.sum(axis=1, keepdims=True)
    labels = targets.argmax(axis=1)
    layout = Layout.fit([flatten(lesson.state) for lesson in lessons], labels.tolist())
    states = [layout.read(lesson.state) for lesson in lessons]
    spec = Spec(
        built_on=features.local.weights,
        type=question.type,
        outcomes=outcomes,
        layout=layout,
        recipe={},
        unlabelled=[*unlabelled],
    )
    if layout.text and not signals_of(question):
        foreign = [is_foreign(layout.text_of(state)) for state in states[:TRIAL_CASES]]
        spec.knows_only_english = sum(foreign) < ANOTHER_LANGUAGE * len(foreign)

    arrays: dict[str, Any] = {}
    penalty = _choose_features(spec, question, states, targets, features, arrays)
    # Signals compare fields, which a head cannot learn from their text. It learns their errors.
    given = [lesson.state for lesson in lessons]
    known = features.zero_shot(given, question) if signals_of(question) else None
    scored = _regress(spec, question, states, targets, known, penalty, features, arrays)
    held_out = _calibrate(spec, question, lessons, scored, targets, features)
    count = len(held_out.novel)
    arrays["keys"] = np.array([key for key, _ in keyed], np.int64)
    arrays["right"] = held_out.probabilities.argmax(axis=1) == labels[:count]
    return Fit(Head(spec, arrays), lessons[:count], held_out)


def _choose_features(
    spec: Spec,
    question: Question,
    states: Sequence[Flat],
    targets: Floats,
    features: Features,
    arrays: dict[str, Any],
) -> float:
    """Set the recipe, and return the penalty. A dearer recipe has to be clearly better."""
    recipes: list[Recipe] = []
    if spec.layout.text:
        recipes += [{SENTENCE: 1.0}, {SENTENCE: 0.7, WORDS: 0.3}]
    if spec.layout.has_codes:
        recipes += [_mix(recipes[-1], FIELDS, share) for share in (0.15, 0.5) if spec.layout.text]
        recipes += [{FIELDS: 1.0}]
    spec.recipe = recipes[0]
    if len(states) < FEW_LABELS and not spec.layout.has_codes:
        return PENALTIES[0]
    found = blocks(spec, states[:SELECTION_CASES], features)
    best = _best(recipes, found, question, targets)
    spec.recipe = best.recipe

    can_judge = spec.layout.text and 1 < len(spec.outcomes) <= MAX_OUTCOMES_JUDGED
    if not can_judge or len(states) < FEW_LABELS or best.losses.mean() < 2 * WORTH_A_SLOWER_MODEL:
        return best.penalty
    spec.hypothesis = plan(question, (), MAX_OUTCOMES_JUDGED).claims[-1]
    texts = [spec.layout.text_of(state) for state in states[:TRIAL_CASES]]
    judged = features.judgements(texts, spec.hypothesis)
    scaling = np.array([judged.mean(axis=0), judged.std(axis=0) + 1e-5])
    found = {name: block[:TRIAL_CASES] for name, block in found.items()}
    found[JUDGEMENT] = standardised(judged, scaling)
    cheap = _best([best.recipe], found, question, targets)
    dear = _best(
        [_mix(best.recipe, JUDGEMENT, s) for s in (0.1, 0.3, 0.7)], found, question, targets
    )
    gain, error = _gain(cheap.losses, dear.losses)
    if gain < max(error, WORTH_A_SLOWER_MODEL / 2):
        return best.penalty
    spec.recipe, arrays["scaling"] = dear.recipe, scaling
    return dear.penalty


def _mix(recipe: Recipe, block: str, share: float) -> Recipe:
    return {name: weight * (1 - share) for name, weight in recipe.items()} | {block: share}


def _best(
    recipes: Sequence[Recipe], found: Mapping[str, Floats], question: Question, targets: Floats
) -> _Trial:
    trials = []
    for recipe in recipes:
        x = combine(found, recipe)
        some = targets[: len(x)]
        scores = ridge.leave_one_out(x, _smoothed(question, some), PENALTIES)
        for penalty, each in zip(PENALTIES, scores, strict=True):
            trials.append(_Trial(recipe, penalty, calibration.fit_link(each, some)[1]))
    return min(trials, key=lambda trial: float(trial.losses.mean()))


def _gain(before: Floats, after: Floats) -> tuple[float, float]:
    """The mean fall in loss, and its standard error."""
    change = before - after
    return float(change.mean()), float(change.std() / len(change) ** 0.5)


def _smoothed(question: Question, targets: Floats) -> Floats:
    """A score's label is also a little evidence for the levels beside it."""
    if question.type != "score":
        return targets
    levels = np.arange(targets.shape[1])
    return np.asarray(targets @ 0.3 ** np.abs(levels[:, None] - levels), np.float32)


def _regress(
    spec: Spec,
    question: Question,
    states: Sequence[Flat],
    targets: Floats,
    known: Floats | None,
    penalty: float,
    features: Features,
    arrays: dict[str, Any],
) -> Scored:
    """Fill in the head's arrays, and score the first cases as if each had been left out."""
    # Each option's own description counts as one more example of it.
    topics = option_topics(question) if spec.layout.text and known is None else {}
    described = [{spec.layout.text[0]: text} for text in topics.values()]
    own = np.eye(len(spec.outcomes), dtype=np.float32)[[spec.outcomes.index(o) for o in topics]]
    found = blocks(spec, [*described, *states], features, arrays.get("scaling"))
    every = np.vstack([own, _smoothed(question, targets)])
    if known is not None:
        every = np.asarray(targets - known, np.float32)
    labels = np.concatenate([own.argmax(axis=1), targets.argmax(axis=1)])

    x = combine(found, spec.recipe)
    chosen = _landmarks(labels)
    landmarks = x if len(chosen) == len(x) else x[chosen]
    coefficients, scores = ridge.fit(x, every, landmarks, penalty)
    order = np.argsort(labels[chosen], kind="stable")
    chosen = chosen[order]
    near = next(iter(found))
    arrays |= {"labels": labels[chosen], "coefficients": coefficients[order]}
    arrays |= {f"landmarks.{name}": found[name][chosen] for name in (near, *spec.recipe)}

    rows = np.arange(len(topics), min(len(x), len(topics) + CALIBRATION_CASES))
    cosines = found[near][rows] @ found[near][chosen].T
    cosines[rows[:, None] == chosen] = 0
    return Scored(scores[rows], nearest_by_outcome(cosines, labels[chosen], len(spec.outcomes)))


def _landmarks(labels: Ints) -> Ints:
    """The same number from each outcome, as far as each has them, so rare ones keep theirs."""
    order = np.argsort(labels, kind="stable")
    place = np.empty(len(labels), np.int64)
    place[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return np.sort(np.argsort(place, kind="stable")[:MAX_LANDMARKS])


def _calibrate(
    spec: Spec,
    question: Question,
    lessons: Sequence[Lesson],
    scored: Scored,
    targets: Floats,
    features: Features,
) -> Predictions:
    def zero_shot(count: int) -> Floats:
        return features.zero_shot([lesson.state for lesson in lessons[:count]], question)

    targets = targets[: len(scored.scores)]
    spec.link, losses = calibration.fit_link(scored.scores, targets)
    # An outcome with hardly any labels may be the rare, costly one that zero-shot can still see.
    scarce = len(spec.outcomes) <= MAX_OUTCOMES_JUDGED and any(
        count < SCARCE and not is_catch_all(outcome)
        for outcome, count in zip(spec.outcomes, targets.sum(axis=0), strict=True)
    )
    corrects = bool(signals_of(question))
    # Nearness to labelled cases says little of how two fields bear on each other.
    compares = len(spec.layout.text) > 1 and features.local.reader.compares(
        question, lessons[0].state
    )
    spec.blends = scarce or len(lessons) < FEW_LABELS or corrects or compares
    if not spec.blends and losses.mean() > 2 * WORTH_A_SLOWER_MODEL:
        first = slice(TRIAL_CASES)
        _, blended = calibration.fit_link(
            scored.scores[first], targets[first], zero_shot(first.stop)
        )
        # Dropped only once it is shown not to help.
        spec.blends = sum(_gain(losses[first], blended)) > WORTH_A_SLOWER_MODEL

    if len(lessons) >= FEW_LABELS:
        measures = familiarity(scored)
        # Less a margin for how loosely a few labels place a quantile.
        margins = measures.std(axis=0) * 3 / len(measures) ** 0.5
        low, lowest = np.quantile(measures, NOVEL_SHARES, axis=0).diagonal() - margins
        spec.novel_below = float(low), float(lowest)
    prior = None
    if spec.blends or spec.unlabelled:
        prior = zero_shot(BLENDED_CASES)
        scored, targets = scored.rows(slice(len(prior))), targets[: len(prior)]
    if spec.blends:
        spec.link, _ = calibration.fit_link(scored.scores, targets, prior, corrects=corrects)
    probabilities = conclude(spec, scored, prior).probabilities
    # With signals, cases are often ranked against each other, and nearness would reorder them.
    if len(lessons) >= FEW_LABELS and len(spec.outcomes) > 1 and not corrects:
        right = targets[np.arange(len(targets)), probabilities.argmax(axis=1)]
        spec.confidence = calibration.fit_confidence(
            confidence_terms(probabilities, scored.nearest), right
        )
    if prior is None:
        return conclude(spec, scored, None)
    return conclude_for(spec, scored, spec.outcomes, prior)


def is_no_worse(challenger: Fit, incumbent: Head, question: Question, features: Features) -> bool:
    """Compares them on each labelled case, as each did without having trained on it."""
    earlier = dict(zip(incumbent.arrays["keys"].tolist(), incumbent.arrays["right"], strict=False))
    trained = set(incumbent.arrays["keys"].tolist())
    keys, right = challenger.head.arrays["keys"].tolist(), challenger.head.arrays["right"]
    changes = [
        int(now) - int(earlier[k]) for k, now in zip(keys, right, strict=False) if k in earlier
    ]
    fresh = [index for index in range(len(right)) if keys[index] not in trained]
    for start in range(0, len(fresh), TRIAL_CASES):
        some = fresh[start : start + TRIAL_CASES]
        lessons = [challenger.lessons[index] for index in some]
        tops = incumbent.predict([each.state for each in lessons], question, features)[0].argmax(1)
        for index, lesson, top in zip(some, lessons, tops, strict=True):
            changes.append(int(right[index]) - (question.outcomes[top] == lesson.label))
        if sum(changes) > 3 * np.count_nonzero(changes) ** 0.5:
            break  # clearly better; the incumbent may be the slow one
    return bool(sum(changes) >= -(np.count_nonzero(changes) ** 0.5))
