"""Works out what a person's label means for a verdict."""

from collections.abc import Mapping
from typing import Any

from adjudge.content import suggest
from adjudge.decisions import outcomes
from adjudge.decisions.cases import Prepared, prepare
from adjudge.decisions.rules import Rule
from adjudge.decisions.spec import Decision
from adjudge.errors import InvalidInput
from adjudge.questions import Label, Question, certain, match_name
from adjudge.records import NEEDS_REVIEW, LabelRequest, Receipt, Ruling, is_reserved


def read_answers(questions: Mapping[str, Question], given: dict[str, Label]) -> dict[str, str]:
    answers = {}
    for name, label in given.items():
        if name not in questions:
            raise InvalidInput(f"There is no question {name!r}. {suggest(name, questions)}")
        try:
            answers[name] = questions[name].read_label(label)
        except InvalidInput as error:
            raise InvalidInput(f"{name}: {error}") from None
    return answers


def as_label(kind: str, outcome: str) -> Label:
    """For that type of question. A level goes as a number, as text could be another's wording."""
    return int(outcome) if kind == "score" else outcome


def still_valid(labels: Mapping[str, str], questions: Mapping[str, Question]) -> dict[str, str]:
    """Without those whose question or option has gone."""
    return {
        name: label
        for name, label in labels.items()
        if name in questions and label in questions[name].outcomes
    }


def carry_over(
    labels: Mapping[str, str], then: Mapping[str, Any], questions: Mapping[str, Question]
) -> dict[str, str]:
    """Labels given under the definition `then`, as they read under today's questions."""
    carried = {}
    for name, label in labels.items():
        was, now = then["questions"].get(name), questions.get(name)
        if not was or not now or was["type"] != now.type:
            continue
        if now.type != "score":
            carried[name] = label
        elif (level := was["criteria"][int(label)]) in now.criteria:
            carried[name] = str(now.criteria.index(level))
        elif len(was["criteria"]) == len(now.criteria):  # the same scale, reworded
            carried[name] = label
    return carried


def rule_on(decision: Decision, receipt: Receipt, request: LabelRequest) -> Ruling:
    """A label adds to the earlier ones. Its outcome is the rules applied to the answers."""
    case = prepare(decision, receipt.state, receipt.facts, is_stored=True)
    given = read_answers(case.questions, request.answers)
    labels = still_valid(receipt.labels | given, case.questions)
    name = decision.outcome_question
    question = case.questions.get(name)
    options = question.outcomes if question else []
    stated = _still_stated(decision, receipt, given)
    if request.outcome is not None:
        stated = match_name(request.outcome, decision.outcomes_with(question), "an outcome")
        if name not in given and stated in options and not _rules_for(decision, stated):
            labels[name] = stated
        elif name not in given and labels.get(name) != stated:
            labels.pop(name, None)  # it led to the outcome that this label takes back
    if stated is None:
        outcome, settled = _derive(decision, case, receipt, labels)
    else:
        outcome, settled = stated, stated.lower() != NEEDS_REVIEW or stated in options
    differs = any(receipt.answers[k].top != labels[k] for k in labels.keys() & receipt.answers)
    overridden = differs or (outcome != receipt.chosen and (settled or receipt.accepted))
    return Ruling(
        answers=labels,
        outcome=outcome,
        stated=stated,
        version=decision.version,
        settled=settled,
        overridden=overridden,
        note=request.note,
    )


def true_outcome(
    decision: Decision, case: Prepared, labels: Mapping[str, str], stated: str | None
) -> str | None:
    """What an accepted verdict is measured against; None if the labels do not say."""
    if stated:
        return decision.spell(stated)
    answers = {name: certain(case.questions[name], label) for name, label in labels.items()}
    return outcomes.from_labels(decision, case, answers)


def _rules_for(decision: Decision, outcome: str) -> list[Rule]:
    return [rule for rule in decision.rules if rule.then == outcome and not is_reserved(outcome)]


def _still_stated(decision: Decision, receipt: Receipt, given: Mapping[str, str]) -> str | None:
    """An outcome that a person gave stands until they answer a question that leads to it."""
    said = [event.data.get("stated") for event in receipt.said]
    if not said or not said[-1]:
        return None
    rules = [rule for rule in _rules_for(decision, said[-1]) if rule.reads_answers]
    behind = {name for rule in rules for name in rule.questions_read(decision.questions)}
    return None if given.keys() & (behind or {decision.outcome_question}) else str(said[-1])


def _derive(
    decision: Decision, case: Prepared, receipt: Receipt, labels: dict[str, str]
) -> tuple[str, bool]:
    by_person = {name: certain(case.questions[name], label) for name, label in labels.items()}
    by_model = {name: each for name, each in receipt.answers.items() if name in case.questions}
    proposal = outcomes.from_state(decision, case, reviewed=True) or outcomes.from_answers(
        decision, case, by_model | by_person, reviewed=True
    )
    if set(proposal.rests_on) <= set(labels):
        return proposal.outcome, True
    # It rests on a model's answer that the person did not confirm.
    if receipt.accepted and proposal.outcome == receipt.chosen:
        return proposal.outcome, not receipt.queued
    return decision.spell(NEEDS_REVIEW), False
