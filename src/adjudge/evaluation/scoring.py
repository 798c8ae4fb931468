"""`eval`: how a decision does on labelled cases."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pydantic import BaseModel

from adjudge.decisions.cases import Prepared
from adjudge.decisions.labels import still_valid, true_outcome
from adjudge.decisions.pipeline import NO_MODEL, RULES
from adjudge.decisions.spec import Decision
from adjudge.evaluation.cases import CaseSet
from adjudge.evaluation.statistics import Rate, rate
from adjudge.evaluation.trying import proposal
from adjudge.learning.quality import quality
from adjudge.ledger.holdouts import Known
from adjudge.records import NEEDS_EVIDENCE, OUTSIDE_SCOPE, Judgement, is_reserved
from adjudge.reports import Quality

RARE_BELOW = 0.25  # of an even share of the labels
CONFUSIONS = 1000


class Expected(NamedTuple):
    label: str  # of the outcome question
    outcome: str  # what the rules on answers make of the labels
    slice: str


class Scored(NamedTuple):
    case: str
    slice: str
    expected: str
    expected_outcome: str
    answer: str | None  # None where a rule left the case to a person
    outcome: str
    probability: float | None
    well_formed: bool
    accepted: bool

    @property
    def is_right(self) -> bool:
        return self.answer == self.expected

    @property
    def is_wrongly_accepted(self) -> bool:
        return self.accepted and self.outcome != self.expected_outcome


class Columns(BaseModel):
    cases: int
    well_formed: Rate
    right: Rate
    accepted: Rate
    wrong_among_accepted: Rate


class Check(BaseModel):
    name: str
    limit: float
    value: float | None
    passed: bool


class Evaluation(BaseModel):
    decision: str
    version: str
    source: str
    models: dict[str, str]
    accuracy: float
    overall: Columns
    slices: dict[str, Columns]
    questions: dict[str, Rate]
    recall: dict[str, Rate]  # of the two ways out
    quality: Quality
    mistakes: list[dict[str, object]]
    cost: float
    notes: list[str]
    checks: list[Check] = []

    @property
    def passed(self) -> bool:
        return all(each.passed for each in self.checks)


def expectations(decision: Decision, cases: CaseSet) -> list[Expected]:
    """Cases with no slice of their own are `missing_state`, `rare` or `routine`."""
    labels = [
        decision.spell(each.stated or each.answers[decision.outcome_question])
        for each in cases.cases
    ]
    counts = Counter(labels)

    def expect(known: Known, case: Prepared, label: str) -> Expected:
        is_rare = counts[label] < RARE_BELOW * len(labels) / len(counts)
        kind = "missing_state" if case.missing else "rare" if is_rare else "routine"
        usable = still_valid(known.answers, case.questions)
        outcome = true_outcome(decision, case, usable, known.stated) or label
        return Expected(label, outcome, known.slice or kind)

    return list(map(expect, cases.cases, cases.prepared(decision), labels))


def score(place: str, expected: Expected, judged: Judgement) -> Scored:
    answer: str | None = proposal(judged)
    if expected.label in judged.scores:
        answer = max(judged.scores, key=judged.scores.__getitem__)
    elif judged.model == NO_MODEL:
        answer = ""
    elif judged.model == RULES and not judged.accepted and not is_reserved(expected.label):
        answer = None
    return Scored(
        case=place,
        slice=expected.slice,
        expected=expected.label,
        expected_outcome=expected.outcome,
        answer=answer,
        outcome=judged.outcome,
        probability=max(judged.scores.values(), default=None),
        well_formed=judged.model != NO_MODEL,
        accepted=judged.accepted,
    )


def columns(scored: Sequence[Scored]) -> Columns:
    answered = [each for each in scored if each.answer is not None]
    accepted = sum(each.accepted for each in scored)
    return Columns(
        cases=len(scored),
        well_formed=rate(sum(each.well_formed for each in scored), len(scored)),
        right=rate(sum(each.is_right for each in answered), len(answered)),
        accepted=rate(accepted, len(scored)),
        wrong_among_accepted=rate(sum(each.is_wrongly_accepted for each in scored), accepted),
    )


def by_slice(scored: Sequence[Scored]) -> dict[str, Columns]:
    groups = defaultdict(list)
    for each in scored:
        groups[each.slice].append(each)
    return {name: columns(groups[name]) for name in sorted(groups)}


def by_question(cases: Sequence[Known], judged: Sequence[Judgement]) -> dict[str, Rate]:
    results = defaultdict(list)
    for known, judgement in zip(cases, judged, strict=True):
        for name, answer in judgement.answers.items():
            if name in known.answers:
                results[name].append(answer.top == known.answers[name])
    return {name: rate(sum(each), len(each)) for name, each in results.items()}


def recall(scored: Sequence[Scored]) -> dict[str, Rate]:
    """Of the cases labelled with a way out, those that were given it as their outcome."""
    found = {
        name: [each.outcome.lower() == name for each in scored if each.expected.lower() == name]
        for name in (OUTSIDE_SCOPE, NEEDS_EVIDENCE)
    }
    return {name: rate(sum(each), len(each)) for name, each in found.items()}


def quality_of(scored: Sequence[Scored]) -> Quality:
    answered = [each for each in scored if each.answer is not None]
    sureness = [-1 if each.probability is None else each.probability for each in answered]
    answers = [each.answer or "" for each in answered]
    return quality(sureness, answers, [each.expected for each in answered], CONFUSIONS)


def check(found: Evaluation, limits: Mapping[str, float], *, each_slice: bool) -> list[Check]:
    """A limit on something that no case measures fails, but for errors among none accepted."""
    checks = []
    groups = {"": found.overall} | (
        {f" in {n}": e for n, e in found.slices.items()} if each_slice else {}
    )
    for name, limit in limits.items():
        rates = (
            {name: found.recall[name]}
            if name in found.recall
            else {name + where: getattr(each, name) for where, each in groups.items()}
        )
        for title, measured in rates.items():
            value = measured.value
            is_ceiling = name == "wrong_among_accepted"
            passed = (value or 0) <= limit if is_ceiling else value is not None and value >= limit
            checks.append(Check(name=title, limit=limit, value=value, passed=passed))
    return checks
