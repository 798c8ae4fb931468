"""The one path from a case to an outcome. It records nothing.

state -> required fields -> rules on the state -> models, in order, until one is sure enough
      -> rules on the answers -> accept, or leave to a person
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from adjudge.content import digest
from adjudge.decisions import outcomes
from adjudge.decisions.cases import Prepared
from adjudge.decisions.outcomes import Proposal
from adjudge.decisions.spec import Decision
from adjudge.errors import InvalidInput
from adjudge.models.base import Model, Query
from adjudge.models.ladder import Climb, climb
from adjudge.questions import Answer
from adjudge.records import NEEDS_REVIEW, Judgement, is_reserved

RULES = "rules"  # the `model` of a verdict that no model was asked about
# An advisory ladder accepts anything, but moves on from an answer less likely than this.
ADVISORY_SURE = 0.6


@dataclass(frozen=True)
class Pipeline:
    name: str
    decision: Decision
    models: Mapping[str, Model] = field(repr=False)

    @property
    def basis(self) -> str:
        """Everything besides its input that a model's verdict depends on."""
        versions = [(name, model.version(self.name)) for name, model in self.models.items()]
        return digest([self.decision.version, versions])

    def judge(self, cases: Sequence[Prepared]) -> list[Judgement | InvalidInput]:
        settled = [outcomes.from_state(self.decision, case) for case in cases]
        queries = [
            Query(case.visible, case.questions, self.name)
            for case, proposal in zip(cases, settled, strict=True)
            if not proposal
        ]
        climbs = iter(climb(self.models, queries, self._is_sure))
        basis = self.basis if queries else ""
        return [
            self._by_rule(proposal) if proposal else self._by_models(case, next(climbs), basis)
            for case, proposal in zip(cases, settled, strict=True)
        ]

    def _is_sure(self, answer: Answer) -> bool:
        bar = self.decision.accept.min_probability
        return answer.sureness >= (ADVISORY_SURE if bar is None else bar)

    def _by_rule(self, proposal: Proposal) -> Judgement:
        accepted = not is_reserved(proposal.outcome)
        return Judgement(
            version=self.decision.version,
            basis=self.decision.version,
            outcome=proposal.outcome,
            accepted=accepted,
            chosen=proposal.outcome if accepted else None,
            model=RULES,
            reason=proposal.reason,
            rule=proposal.rule,
        )

    def _by_models(self, case: Prepared, found: Climb, basis: str) -> Judgement | InvalidInput:
        decision = self.decision
        if len(found.answers) < len(case.questions):
            return found.refusal or Judgement(
                version=decision.version,
                basis="",  # matches no basis, so the case is tried again when it is sent again
                outcome=decision.spell(NEEDS_REVIEW),
                model="none",
                reason=f"No model answered: {found.failures}.",
                attempts=found.attempts,
            )
        answer = found.answers[decision.outcome_question]
        proposal = outcomes.from_answers(decision, case, found.answers)
        if is_reserved(proposal.outcome):
            chosen, outcome, accepted = answer.top, proposal.outcome, False
            reason = "" if proposal.rule else f"The model chose {chosen}."
        else:
            chosen = proposal.outcome
            accepted, reason = self._accepts(proposal.sureness(found.answers))
            outcome = chosen if accepted else decision.spell(NEEDS_REVIEW)
        return Judgement(
            version=decision.version,
            basis=basis,
            outcome=outcome,
            accepted=accepted,
            chosen=chosen,
            scores=answer.distribution,
            answers=found.answers,
            model=found.models,
            reason=f"{proposal.reason} {reason}".strip(),
            rule=proposal.rule,
            attempts=found.attempts,
        )

    def _accepts(self, sureness: float) -> tuple[bool, str]:
        accept = self.decision.accept
        if accept.advisory:
            return True, "Advisory: a suggestion that authorises nothing."
        if accept.min_probability is None:
            return False, "No certificate yet."
        accepted = sureness >= accept.min_probability
        shown = int(sureness * 1000) / 1000  # never rounded up to the bar that it missed
        verb = "meets" if accepted else "is below"
        return accepted, f"Probability {shown} {verb} min_probability {accept.min_probability}."
