"""Works out what a person's label means for a verdict."""

from collections.abc import Mapping

from adjudge.content import suggest
from adjudge.decisions import outcomes
from adjudge.decisions.cases import Prepared, prepare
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


def rule_on(decision: Decision, receipt: Receipt, request: LabelRequest) -> Ruling:
    """A label adds to the earlier ones. Its outcome is the rules applied to the answers."""
    case = prepare(decision, receipt.state, receipt.facts)
    given = read_answers(case.questions, request.answers)
    labels = {
        name: label
        for name, label in (receipt.labels | given).items()
        if name in case.questions and label in case.questions[name].outcomes
    }
    name = decision.outcome_question
    question = case.questions[name]
    if request.outcome is None:
        outcome, settled = _derive(decision, case, receipt, labels)
    else:
        known = decision.outcomes_with(question)
        outcome = match_name(request.outcome, known, "an outcome")
        settled = outcome.lower() != NEEDS_REVIEW or outcome in question.outcomes
        by_rule = {rule.then for rule in decision.rules if not is_reserved(rule.then)}
        if name not in given and outcome in question.outcomes and outcome not in by_rule:
            labels[name] = outcome
        elif name not in given and labels.get(name) != outcome:
            labels.pop(name, None)  # it led to the outcome that this label takes back
    differs = any(receipt.answers[k].top != labels[k] for k in labels.keys() & receipt.answers)
    overridden = differs or (outcome != receipt.chosen and (settled or receipt.accepted))
    return Ruling(
        answers=labels, outcome=outcome, settled=settled, overridden=overridden, note=request.note
    )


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
