"""The one path from a case to an outcome. It records nothing.

state -> required fields -> rules on the state -> models, in order, until one is sure enough
      -> rules on the answers -> accept, or leave to a person
"""

from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, field

from adjudge.content import digest
from adjudge.decisions import outcomes
from adjudge.decisions.cases import Prepared
from adjudge.decisions.cover import Cover
from adjudge.decisions.outcomes import Proposal
from adjudge.decisions.spec import Decision
from adjudge.errors import InvalidInput
from adjudge.models.base import NOVEL, Model, Query
from adjudge.models.ladder import FAIRLY_SURE, Climb, climb
from adjudge.models.settings import LEARNED
from adjudge.questions import Answer
from adjudge.records import NEEDS_REVIEW, OUTSIDE_SCOPE, Judgement, is_reserved

RULES = "rules"  # the `model` of a verdict that no model was asked about
NO_MODEL = "none"  # and of one that none answered
EVEN_ODDS = 0.5


@dataclass(frozen=True)
class Pipeline:
    name: str
    decision: Decision
    models: Mapping[str, Model] = field(repr=False)
    cover: Cover = field(default_factory=Cover)
    teacher: str | None = None

    @property
    def versions(self) -> dict[str, str]:
        return {name: model.version() for name, model in self.models.items()}

    @property
    def basis(self) -> str:
        """Everything besides its input that a model's verdict depends on."""
        certificate = self.cover.certificate
        return digest([self.decision.version, self.versions, certificate and certificate.id])

    def judge(
        self, cases: Sequence[Prepared], checks: Container[int] = ()
    ) -> list[Judgement | InvalidInput]:
        """`checks` are the positions of cases that go to the teacher whatever `learned` says."""
        if not self.decision.accept.max_disagreement:
            return self._judge(cases, self.models)
        own = dict(enumerate(self.judge_unaided(cases) if self.cover.certificate else ()))
        rest = [i for i in range(len(cases)) if i in checks or not _is_accepted(own.get(i))]
        teacher = {name: each for name, each in self.models.items() if name == self.teacher}
        for index, taught in zip(rest, self._judge([cases[i] for i in rest], teacher), strict=True):
            own[index] = _with_teacher(own.get(index), taught, is_check=index in checks)
        return [own[index] for index in range(len(cases))]

    def judge_unaided(self, cases: Sequence[Prepared]) -> list[Judgement | InvalidInput]:
        """With `learned` alone."""
        return self._judge(cases, {n: each for n, each in self.models.items() if n == LEARNED})

    def _judge(
        self, cases: Sequence[Prepared], models: Mapping[str, Model]
    ) -> list[Judgement | InvalidInput]:
        settled = [outcomes.from_state(self.decision, case) for case in cases]
        queries = [
            Query(case.visible, case.questions)
            for case, proposal in zip(cases, settled, strict=True)
            if not proposal
        ]
        climbs = iter(climb(models, queries, self.is_sure))
        basis = self.basis if queries else ""
        return [
            self.by_rule(proposal) if proposal else self.by_models(case, next(climbs), basis)
            for case, proposal in zip(cases, settled, strict=True)
        ]

    def is_sure(self, answer: Answer) -> bool:
        accept = self.decision.accept
        if accept.max_disagreement:
            return True  # the certificate's threshold says when to ask the teacher
        if accept.min_probability is not None:
            return answer.sureness >= accept.min_probability
        # `learned` is calibrated on the labels, so this is where its error passes twice the bound.
        return answer.sureness >= max(FAIRLY_SURE, 1 - 2 * (accept.max_error or 1))

    def by_rule(self, proposal: Proposal) -> Judgement:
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

    def by_models(self, case: Prepared, found: Climb, basis: str) -> Judgement | InvalidInput:
        decision = self.decision
        if len(found.answers) < len(case.questions):
            why = " ".join(dict.fromkeys(found.doubts.values()))
            if found.failures or not why:
                why += f" No model answered: {found.failures or 'none has an answer yet'}."
            return found.refusal or Judgement(
                version=decision.version,
                basis="",  # matches no basis, so the case is tried again when it is sent again
                outcome=decision.spell(NEEDS_REVIEW),
                model=NO_MODEL,
                reason=why.strip(),
                attempts=found.attempts,
            )
        answer = found.answers[decision.outcome_question]
        proposal = outcomes.from_answers(decision, case, found.answers)
        doubt = self._doubt(found, proposal)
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
            accepted, reason = self._accepts(sureness, found)
            outcome = chosen if accepted else outcome
        certificate = self.cover.certificate
        return Judgement(
            version=decision.version,
            basis="" if found.failures else basis,
            outcome=outcome,
            accepted=accepted,
            chosen=chosen,
            scores=answer.distribution,
            answers=found.answers,
            model=found.models,
            reason=f"{proposal.reason} {reason}".strip(),
            rule=proposal.rule,
            sureness=sureness,
            doubts=self._doubts(found),
            certified=accepted and bool(certificate) and not self._is_teachers(found),
            certificate=certificate.id if certificate else None,
            attempts=found.attempts,
        )

    def _doubts(self, found: Climb) -> dict[str, str]:
        """A certificate is for the whole ladder as it was tested, on familiar cases."""
        return found.overcome | found.doubts if self.decision.accept.max_error else found.doubts

    def _doubt(self, found: Climb, proposal: Proposal) -> str:
        doubts = self._doubts(found)
        if self.decision.accept.max_error:
            if found.failures:
                return f"A model in the ladder failed ({found.failures})."
            if change := self.cover.certificate and self.cover.certificate.change_in(
                found.attempts
            ):
                return f"The certificate no longer holds: {change}."
        return next((doubts[name] for name in proposal.rests_on if name in doubts), "")

    def _is_teachers(self, found: Climb) -> bool:
        return bool(self.decision.accept.max_disagreement) and found.models == self.teacher

    def _accepts(self, sureness: float, found: Climb) -> tuple[bool, str]:
        accept = self.decision.accept
        if accept.advisory:
            return True, "Advisory: a suggestion that authorises nothing."
        if self._is_teachers(found):
            bar, named = EVEN_ODDS, f"the {EVEN_ODDS} needed of the teacher, {self.teacher}"
        elif certificate := self.cover.certificate:
            bar = certificate.threshold
            named = f"the threshold of {bar:.3f} certified at {certificate.terms}"
        elif accept.min_probability is not None:
            bar, named = accept.min_probability, f"min_probability {accept.min_probability}"
        else:
            return False, self.cover.reason
        shown = int(sureness * 1000) / 1000  # never rounded up to the bar that it missed
        verb = "meets" if sureness >= bar else "is below"
        return sureness >= bar, f"Probability {shown} {verb} {named}."


def _is_accepted(judged: Judgement | InvalidInput | None) -> bool:
    return isinstance(judged, Judgement) and judged.accepted


def _with_teacher(
    own: Judgement | InvalidInput | None, taught: Judgement | InvalidInput, *, is_check: bool
) -> Judgement | InvalidInput:
    """The teacher's verdict stands. If it is down for a mere check, the certified one does."""
    if not isinstance(own, Judgement) or not isinstance(taught, Judgement) or own.model == RULES:
        return taught
    is_down = not taught.answers and not any(each.was_refused for each in taught.attempts)
    standing = own if own.accepted and is_down else taught
    claim = (own.outcome if own.accepted else "") if is_check else None
    return standing.model_copy(update={"attempts": own.attempts + taught.attempts, "claim": claim})
