"""Applies a decision's rules: to a state, to a model's answers, or to a person's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from adjudge.decisions.cases import Prepared
from adjudge.decisions.rules import Rule, RuleFailed
from adjudge.decisions.spec import Decision
from adjudge.questions import Answer
from adjudge.records import NEEDS_EVIDENCE, NEEDS_REVIEW, Judgement, is_reserved


@dataclass(frozen=True)
class Proposal:
    outcome: str
    reason: str = ""
    rule: str | None = None
    rests_on: Sequence[str] = ()  # the questions whose answers led to it

    def sureness(self, answers: Mapping[str, Answer]) -> float:
        return min((answers[name].sureness for name in self.rests_on), default=1.0)


def from_state(decision: Decision, case: Prepared, *, reviewed: bool = False) -> Proposal | None:
    """Once a person has `reviewed` the case, whatever would send it to a person is passed over."""
    if case.missing and not reviewed:
        reason = f"Missing from the input: {', '.join(case.missing)}."
        return Proposal(decision.spell(NEEDS_EVIDENCE), reason)
    return _first_match(decision, case, None, reviewed)


def from_answers(
    decision: Decision, case: Prepared, answers: Mapping[str, Answer], *, reviewed: bool = False
) -> Proposal:
    if proposal := _first_match(decision, case, answers, reviewed):
        return proposal
    name = decision.outcome_question
    if name not in answers:
        return Proposal(decision.spell(NEEDS_REVIEW), f"{name!r} has no answer.", rests_on=[name])
    return Proposal(decision.spell(answers[name].top), rests_on=[name])


def from_labels(decision: Decision, case: Prepared, answers: Mapping[str, Answer]) -> str | None:
    """The outcome that a model should have reached. Rules on unlabelled questions are left out."""
    if proposal := _first_match(decision, case, answers, reviewed=False):
        return proposal.outcome
    answer = answers.get(decision.outcome_question)
    return decision.spell(answer.top) if answer else None


def reads_redacted(decision: Decision, rule: Rule) -> bool:
    """Such a rule is passed over on a stored case, which has lost the field."""
    return bool(decision.redact) and any(map(decision.redacts, rule.paths_read))


def rule_failed(judged: Judgement) -> bool:
    return bool(judged.rule) and f"({judged.rule}) failed: " in judged.reason


def _first_match(
    decision: Decision, case: Prepared, answers: Mapping[str, Answer] | None, reviewed: bool
) -> Proposal | None:
    variables = {"state": case.state, "facts": case.facts}
    for number, rule in enumerate(decision.rules, 1):
        if rule.reads_answers != (answers is not None) or (reviewed and is_reserved(rule.then)):
            continue
        if case.is_stored and reads_redacted(decision, rule):
            continue
        read = []
        if answers is not None:
            read = rule.questions_read(case.questions)
            if not answers.keys() >= set(read):
                continue
            variables["answers"] = {name: answers[name].model_dump() for name in read}
        try:
            if rule.matches(variables):
                reason = f"Rule {number} matched: {rule.when}."
                return Proposal(decision.spell(rule.then), reason, rule.when, read)
        except RuleFailed as error:
            if not reviewed:
                reason = f"Rule {number} ({rule.when}) failed: {error}."
                return Proposal(decision.spell(NEEDS_REVIEW), reason, rule.when)
    return None
