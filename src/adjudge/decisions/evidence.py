"""Splits a decision's labelled cases into those that train and those that may certify."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from adjudge.content import digest
from adjudge.decisions import outcomes
from adjudge.decisions.cases import Prepared, prepare
from adjudge.decisions.labels import carry_over, still_valid, true_outcome
from adjudge.decisions.spec import Decision
from adjudge.errors import InvalidInput
from adjudge.learning.fields import flatten
from adjudge.learning.fitting import Lesson
from adjudge.ledger.examples import AUDIT, CHECK, LIVE, RESERVED, TAUGHT, Example
from adjudge.ledger.holdouts import Known
from adjudge.records import ADOPTED

MOST_EVIDENCE = 10_000
OLD_FILE_SHARE = 1 / 3  # of its cases known before a withdrawal
SPARE = 1.5  # times the cases needed stay reserved, however few labels train
UNANSWERED = ""  # a truth that no outcome equals
# An option with no labels is left to the zero-shot model until it has been passed over this often,
# for each option of its question.
CHANCES_PER_OPTION = 10

Definitions = Callable[[str], dict[str, Any]]


@dataclass(frozen=True)
class Labelled:
    id: str
    version: str
    case: Prepared
    key: str  # of what models read
    answers: dict[str, str]
    truth: str | None  # None where it is unanswered, or no model would be asked
    settled_by_rule: bool
    updated: str
    from_traffic: bool
    by_teacher: bool


@dataclass(frozen=True)
class Split:
    training: list[Labelled]
    evidence: list[Labelled]
    checked: str | None = None  # the series of the teacher's latest answers

    @property
    def distinct_evidence(self) -> int:
        return len({each.key for each in self.evidence})


def split(
    decision: Decision,
    examples: Sequence[Example],
    old: Definitions,
    *,
    since: str,
    needed: int,
    learns: bool,
    lesson_plan: str = "",
    held_out: Container[str] = (),
) -> Split:
    """`since` is the last withdrawal, and `needed` the distinct cases that an attempt takes."""
    if any(map(decision.redacts, decision.paths_read())):
        return Split([], [])  # what the models read was not kept
    every, training, fair = [], [], defaultdict(list)
    taught = [each.series for each in examples if each.series and each.source in (TAUGHT, CHECK)]
    checked = taught[-1] if taught and taught[-1].startswith(lesson_plan) else None
    for example in examples:
        try:
            labelled = read(decision, example, old)
        except InvalidInput:  # the decision now takes its options from a field that this lacks
            continue
        if held_out and likeness(labelled.case) in held_out:
            continue
        every.append(labelled)
        if decision.accept.max_disagreement:
            is_fair = (
                example.source == CHECK and example.series in (checked, None) and bool(checked)
            )
        else:
            is_fair = example.source in (AUDIT, RESERVED) and bool(decision.accept.max_error)
        if is_fair and example.id > since and not labelled.settled_by_rule:
            fair[LIVE if labelled.by_teacher else example.series].append(labelled)
        else:
            training.append(labelled)

    from_before = {each.key for each in every if each.id <= since}
    evidence: list[Labelled] = []
    for series, drawn in fair.items():
        seen = sum(each.key in from_before for each in drawn)
        if series != LIVE and seen > OLD_FILE_SHARE * len(drawn):
            training += drawn  # a file from before the withdrawal shows what used to be true
        else:
            evidence += in_draw_order(drawn, decision.accept.bound or 0) if series else drawn
    evidence = sorted(evidence, key=lambda each: each.id)[-MOST_EVIDENCE:]

    reserved = sorted({each.key for each in evidence})
    if len(reserved) < needed:  # nothing is tested yet, so nothing need be held back
        return Split([each for each in every if each.answers], evidence, checked)
    # Where nearly all labels are audits, those that the test can spare train instead.
    if learns and 2 * sum(bool(each.answers) for each in training) < len(reserved):
        kept = set(reserved[: max(len(reserved) // 2, int(SPARE * needed))])
        training += [each for each in evidence if each.key not in kept]
        evidence = [each for each in evidence if each.key in kept]
    # A reserved state never trains, wherever else it turns up.
    held_back = {each.key for each in evidence}
    return Split([e for e in training if e.answers and e.key not in held_back], evidence, checked)


def in_draw_order(drawn: Sequence[Labelled], bound: float) -> Sequence[Labelled]:
    """The longest run from the start with hardly any gaps. Those count as errors.

    So skipping the hard audits cannot help, and one that was overlooked does not block the rest.
    """
    gaps = end = 0
    for position, each in enumerate(drawn, 1):
        gaps += each.truth is None
        if each.truth is not None and gaps <= position * bound / 4:
            end = position
    return drawn[:end]


def likeness(case: Prepared) -> str:
    """The same for cases that models would read alike, letter case and spacing aside."""
    fields = flatten(case.visible)
    # A sole field's name is left out, so that it matches the same text given bare.
    pairs = ((path if len(fields) > 1 else "", value) for path, value in fields.items())
    return digest(sorted([" ".join(str(e).casefold().split()) for e in pair] for pair in pairs))


def likenesses(decision: Decision, cases: Iterable[Known]) -> Iterator[str]:
    """Of those that the decision does not refuse."""
    for each in cases:
        with suppress(InvalidInput):
            yield likeness(prepare(decision, each.state, each.facts))


def read(decision: Decision, example: Example, old: Definitions) -> Labelled:
    case = prepare(decision, example.state, example.facts, is_stored=True)
    given = example.answers
    if example.decision == decision.adopts:
        given = {decision.outcome_question: given[ADOPTED]}
    elif example.version != decision.version and given:
        given = carry_over(given, old(example.version), case.questions)
    answers = still_valid(given, case.questions)
    by_rule = outcomes.from_state(decision, case) is not None
    truth = None if by_rule else true_outcome(decision, case, answers, example.stated)
    key = digest(case.visible, ordered=False)
    by_teacher = example.source in (TAUGHT, CHECK)
    about = (example.updated or "", example.series == LIVE or by_teacher, by_teacher)
    return Labelled(example.id, example.version, case, key, answers, truth, by_rule, *about)


def lessons(training: Sequence[Labelled], question: str) -> list[Lesson]:
    """Copies of a state are merged, or each would vouch for the others in cross-validation."""
    found: dict[str, Lesson] = {}
    by_people = {each.key for each in training if question in each.answers and not each.by_teacher}
    for each in reversed(training):  # so that the newer label wins a tie
        outranked = each.by_teacher and each.key in by_people
        if question in each.answers and not outranked and flatten(each.case.visible):
            lesson = found.setdefault(each.key, Lesson(each.case.visible, Counter()))
            lesson.votes[each.answers[question]] += 1
    return list(found.values())


def unlabelled(
    decision: Decision, name: str, training: Sequence[Labelled], old: Definitions
) -> list[str]:
    """The outcomes that have had no label yet, and little chance of one."""
    question = decision.questions[name]
    answered = [each for each in training if name in each.answers]
    versions = Counter(each.version for each in answered)

    def existed(outcome: str, version: str) -> bool:
        if question.type != "choice" or version in ("", decision.version):
            return True
        return outcome in old(version)["questions"][name]["criteria"]

    seen = {each.answers[name] for each in answered}
    return [
        outcome
        for outcome in question.outcomes
        if outcome not in seen
        and sum(count for version, count in versions.items() if existed(outcome, version))
        < CHANCES_PER_OPTION * len(question.outcomes)
    ]
