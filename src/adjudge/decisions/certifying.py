"""Puts a frozen pipeline through the certificate's test."""

from collections.abc import Sequence

import numpy as np

from adjudge.content import digest
from adjudge.decisions.cover import GROWTH_TO_RETRY, evidence_needed, risk_at
from adjudge.decisions.evidence import UNANSWERED, Labelled, Split
from adjudge.decisions.pipeline import Pipeline
from adjudge.decisions.spec import Decision
from adjudge.decisions.teaching import plenty
from adjudge.errors import InvalidInput
from adjudge.learning import certificates
from adjudge.learning.certificates import NEVER, Bounds, Trial
from adjudge.ledger.events import new_id, now
from adjudge.reports import Certificate, LastAttempt, Progress

# Each attempt spends some of the 5% risk, so unasked ones wait for more evidence.
GROWTH_TO_RETRY_UNASKED = 1.5
GROWTH_ONCE_CHECKS_ARE_RARE = 1.2
BATCH = 256


def run_trial(pipeline: Pipeline, cases: Sequence[Labelled]) -> Trial:
    sureness, chosen = [], []
    judge = pipeline.judge_unaided if pipeline.decision.accept.max_disagreement else pipeline.judge
    for start in range(0, len(cases), BATCH):
        for judged in judge([each.case for each in cases[start : start + BATCH]]):
            if isinstance(judged, InvalidInput):
                sureness.append(NEVER)
                chosen.append("")
            else:
                sureness.append(NEVER if judged.sureness is None else judged.sureness)
                chosen.append(judged.chosen or "")
    truth = [each.truth or UNANSWERED for each in cases]
    first = {each.key: each.id for each in reversed(cases)}
    repeats = np.array([first[each.key] != each.id for each in cases], bool)
    return Trial(np.array(sureness), np.array(chosen, object), np.array(truth, object), repeats)


def describe(decision: Decision, data: Split, basis: str) -> LastAttempt:
    return LastAttempt(
        version=decision.version,
        basis=basis,
        evidence=data.distinct_evidence,
        evidence_digest=digest([(each.id, each.truth) for each in data.evidence]),
        training=len(data.training),
        objection=None,
    )


def is_due(decision: Decision, progress: Progress, attempt: LastAttempt, *, asked: bool) -> bool:
    """Goes by counts alone, never by how the reserved cases came out."""
    asked = asked and not decision.accept.max_disagreement  # a teacher's labels keep coming
    growth = GROWTH_TO_RETRY if asked else GROWTH_TO_RETRY_UNASKED
    if attempt.evidence < evidence_needed(decision, progress) * (1 if asked else growth):
        return False
    last = progress.last_attempt
    if last is None or last.basis != attempt.basis:
        return True
    if decision.accept.max_disagreement and attempt.evidence >= plenty(decision):
        if last.evidence < plenty(decision):
            return True
        growth = GROWTH_ONCE_CHECKS_ARE_RARE
    renewed = attempt.evidence <= last.evidence and attempt.evidence_digest != last.evidence_digest
    return (
        (asked and renewed)
        or attempt.evidence > last.evidence * growth
        or attempt.training > max(last.training * growth, last.training + 20)
    )


def is_refuted(serving: Pipeline, held: Certificate, data: Split, checked_through: str) -> bool:
    """The watch sees later traffic only. This covers files, samples and corrected labels."""
    answered = [each for each in data.evidence if each.truth]
    unwatched = (each for each in answered if not each.from_traffic or each.id < held.id)
    if all(each.updated <= checked_through for each in unwatched):
        return False
    fresh = np.array([each.updated > held.id for each in answered])
    bounds = Bounds(held.bound, held.max_miss)
    return certificates.refutes(run_trial(serving, answered), fresh, held.threshold, bounds)


def _bounds(decision: Decision) -> Bounds:
    accept = decision.accept
    assert accept.bound
    return Bounds(accept.bound, accept.max_miss, same_labeller=bool(accept.max_disagreement))


def is_promising(decision: Decision, rehearsal: Trial, size: int, number: int) -> bool:
    """Going by the training cases alone. Where labels are free, a long shot wastes risk."""
    return certificates.chance(rehearsal, size, _bounds(decision), risk_at(decision, number)) >= 0.8


def certify(
    candidate: Pipeline, rehearsal: Trial, evidence: Sequence[Labelled], number: int
) -> Certificate | str:
    """A certificate, or the objection to one."""
    accept = candidate.decision.accept
    bounds, risk = _bounds(candidate.decision), risk_at(candidate.decision, number)
    planned = certificates.plan(rehearsal, len(evidence), bounds, risk)
    result = certificates.certify(run_trial(candidate, evidence), planned, bounds, risk)
    return result.objection or Certificate(
        id=new_id(),
        ts=now(),
        attempt=number,
        version=candidate.decision.version,
        models=candidate.versions,
        max_error=accept.max_error,
        max_disagreement=accept.max_disagreement,
        max_miss=accept.max_miss,
        threshold=result.threshold,
        cases=len(evidence),
        accepted=result.accepted,
        errors=result.errors,
    )
