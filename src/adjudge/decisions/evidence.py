"""Splits a decision's labelled cases into those that train and those that may certify."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from adjudge.content import digest
from adjudge.decisions import outcomes
from adjudge.decisions.cases import Prepared, prepare
from adjudge.decisions.labels import true_outcome
from adjudge.decisions.spec import Decision
from adjudge.errors import InvalidInput
from adjudge.learning.fitting import Lesson
from adjudge.ledger.examples import AUDIT, LIVE, RESERVED, Example
from adjudge.questions import Question
from adjudge.records import ADOPTED

MOST_EVIDENCE = 10_000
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


@dataclass(frozen=True)
class Split:
    training: list[Labelled]
    evidence: list[Labelled]


def split(decision: Decision, examples: Sequence[Example], since: str, old: Definitions) -> Split:
    """`since` is the last withdrawal. `old` gives the definition that a label was made under."""
    training, fair = [], defaultdict(list)
    for example in examples:
        try:
            labelled = _read(decision, example, old)
        except InvalidInput:  # the decision now takes its options from a field that this lacks
            continue
        is_fair = example.source in (AUDIT, RESERVED) and example.id > since
        if is_fair and decision.accept.max_error and not labelled.settled_by_rule:
            fair[example.series].append(labelled)
        elif labelled.answers:
            training.append(labelled)

    # A reserved state never trains, wherever else it turns up.
    reserved = {each.key for series in fair.values() for each in series}
    evidence, counted = [], set()
    for series, drawn in fair.items():
        for each in in_draw_order(drawn, decision.accept.max_error or 0) if series else drawn:
            # Traffic can truly repeat itself; a file's repeats may be mere copies.
            if series == LIVE or each.key not in counted:
                evidence.append(each)
                counted.add(each.key)
    evidence.sort(key=lambda each: each.id)
    return Split([each for each in training if each.key not in reserved], evidence[-MOST_EVIDENCE:])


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


def _read(decision: Decision, example: Example, old: Definitions) -> Labelled:
    case = prepare(decision, example.state, example.facts)
    given = example.answers
    if example.decision == decision.adopts:
        given = {decision.outcome_question: given[ADOPTED]}
    elif example.version != decision.version and given:
        then = old(example.version)["questions"]
        given = {
            name: _carried_over(label, then[name], case.questions[name])
            for name, label in given.items()
            if name in case.questions and name in then
        }
    answers = {name: each for name, each in given.items() if each in case.questions[name].outcomes}
    by_rule = outcomes.from_state(decision, case) is not None
    truth = None if by_rule else true_outcome(decision, case, answers, example.stated)
    key = digest(case.visible, ordered=False)
    return Labelled(example.id, example.version, case, key, answers, truth, by_rule)


def _carried_over(label: str, then: dict[str, Any], now: Question) -> str:
    """The label under today's question, or '' if it no longer applies."""
    if then["type"] != now.type:
        return ""
    if now.type != "score":
        return label
    levels = then["criteria"]
    if levels[int(label)] in now.criteria:
        return str(now.criteria.index(levels[int(label)]))
    return label if len(levels) == len(now.criteria) else ""  # the same scale, reworded


def lessons(training: Sequence[Labelled], question: str) -> list[Lesson]:
    """Copies of a state are merged, or each would vouch for the others in cross-validation."""
    found: dict[str, Lesson] = {}
    for each in reversed(training):  # so that the newer label wins a tie
        if question in each.answers and each.case.visible:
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
