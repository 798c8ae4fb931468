"""The one path from a case to an outcome. It records nothing.

state -> required fields -> rules on the state -> models, in order, until one is sure enough
      -> rules on the answers -> accept, or leave to a person
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from adjudge.content import digest
from adjudge.decisions import outcomes
from adjudge.decisions.cases import Prepared
from adjudge.decisions.cover import Cover
from adjudge.decisions.outcomes import Proposal
from adjudge.decisions.spec import Decision
from adjudge.errors import InvalidInput
from adjudge.models.base import NOVEL, Model, Query
from adjudge.models.ladder import Climb, climb
from adjudge.questions import Answer
from adjudge.records import NEEDS_REVIEW, OUTSIDE_SCOPE, Judgement, is_reserved

RULES = "rules"  # the `model` of a verdict that no model was asked about
# Whatever it would accept, a ladder moves on from an answer less likely than this.
FAIRLY_SURE = 0.6


@dataclass(frozen=True)
class Pipeline:
    name: str
    decision: Decision
    models: Mapping[str, Model] = field(repr=False)
    cover: Cover = field(default_factory=Cover)

    @property
    def versions(self) -> dict[str, str]:
        return {name: model.version() for name, model in self.models.items()}

    @property
    def basis(self) -> str:
        """Everything besides its input that a model's verdict depends on."""
        certificate = self.cover.certificate
        return digest([self.decision.version, self.versions, certificate and certificate.id])

    def judge(self, cases: Sequence[Prepared]) -> list[Judgement | InvalidInput]:
        settled = [outcomes.from_state(self.decision, case) for case in cases]
        queries = [
            Query(case.visible, case.questions)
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
        accept = self.decision.accept
        if accept.min_probability is not None:
            return answer.sureness >= accept.min_probability
        # `learned` is calibrated on the labels, so this is where its error passes twice the bound.
        return answer.sureness >= max(FAIRLY_SURE, 1 - 2 * (accept.max_error or 1))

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
            why = " ".join(dict.fromkeys(found.doubts.values()))
            return found.refusal or Judgement(
                version=decision.version,
                basis="",  # matches no basis, so the case is tried again when it is sent again
                outcome=decision.spell(NEEDS_REVIEW),
                model="none",
                reason=why or f"No model answered: {found.failures}.",
                attempts=found.attempts,
            )
        answer = found.answers[decision.outcome_question]
        proposal = outcomes.from_answers(decision, case, found.answers)
        doubt = next((found.doubts[name] for name in proposal.rests_on if name in found.doubts), "")
        chosen, outcome = proposal.outcome, decision.spell(NEEDS_REVIEW)
        accepted, sureness = False, None
        if is_reserved(proposal.outcome):
            chosen, outcome = answer.top, proposal.outcome
            reason = "" if proposal.rule else f"The model chose {chosen}."
        elif doubt and not decision.accept.advisory:
            reason = f"{doubt} {self.cover.reason}"
            if doubt == NOVEL and decision.spell(OUTSIDE_SCOPE) in answer.distribution:
                outcome = decision.spell(OUTSIDE_SCOPE)
        else:
            sureness = proposal.sureness(found.answers)
            accepted, reason = self._accepts(sureness)
            outcome = chosen if accepted else outcome
        certificate = self.cover.certificate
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
            sureness=sureness,
            certified=accepted and bool(certificate),
            certificate=certificate.id if certificate else None,
            attempts=found.attempts,
        )

    def _accepts(self, sureness: float) -> tuple[bool, str]:
        accept = self.decision.accept
        if accept.advisory:
            return True, "Advisory: a suggestion that authorises nothing."
        if certificate := self.cover.certificate:
            bar = certificate.threshold
            named = f"the threshold of {bar:.3f} certified at max_error {certificate.max_error:g}"
        elif accept.min_probability is not None:
            bar, named = accept.min_probability, f"min_probability {accept.min_probability}"
        else:
            return False, self.cover.reason
        shown = int(sureness * 1000) / 1000  # never rounded up to the bar that it missed
        verb = "meets" if sureness >= bar else "is below"
        return sureness >= bar, f"Probability {shown} {verb} {named}."
