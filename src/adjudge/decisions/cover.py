"""Whether a certificate covers a decision now and, if not, how far off one is."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import timedelta

from adjudge.decisions.spec import Decision
from adjudge.learning.risk import cases_needed, risk_of_attempt
from adjudge.ledger.events import now
from adjudge.ledger.progress import Standing
from adjudge.plurals import counted
from adjudge.reports import Certificate, Progress

UNCERTIFIED_AUDIT_RATE = 0.3
MAX_OPEN_AUDITS = 500
MAX_UNCHECKED = 200
MAX_AUDIT_WAIT = timedelta(days=7)
# A failed attempt is repeated once the evidence has grown by this much.
GROWTH_TO_RETRY = 1.1


@dataclass(frozen=True)
class Cover:
    certificate: Certificate | None = None
    reason: str = ""
    audits_needed: int = 0


def risk_at(decision: Decision, attempt: int) -> float:
    return risk_of_attempt(attempt, taught=bool(decision.accept.max_disagreement))


def evidence_needed(decision: Decision, progress: Progress) -> int:
    """The fewest reserved cases with which the next attempt could pass."""
    accept = decision.accept
    if not accept.bound:
        return 0
    strictest = min([accept.bound, *accept.max_miss.values()])
    return cases_needed(strictest, risk_at(decision, progress.attempts + 1))


def is_for(certificate: Certificate | None, decision: Decision, models: Mapping[str, str]) -> bool:
    return bool(
        certificate and (certificate.version, certificate.models) == (decision.version, models)
    )


def find_cover(
    decision: Decision,
    standing: Standing,
    versions: Callable[[], Mapping[str, str]],
    count_fair_labels: Callable[[int], int],
) -> Cover:
    if not decision.accept.bound:
        return Cover()
    progress = standing.progress
    holds = progress.certificate and is_for(progress.certificate, decision, versions())
    if decision.accept.max_disagreement:
        return Cover(progress.certificate) if holds else Cover(reason=_teacher_answers(progress))
    if holds:
        overdue = standing.unchecked_since and standing.unchecked_since < now(-MAX_AUDIT_WAIT)
        if standing.unchecked < MAX_UNCHECKED and not overdue:
            return Cover(progress.certificate)
        how = f"for over {MAX_AUDIT_WAIT.days} days" if overdue else "in too great a number"
        reason = (
            f"The certificate is paused: audits of its verdicts are waiting {how}. Answer them."
        )
        return Cover(reason=reason, audits_needed=standing.unchecked)

    wanted = evidence_needed(decision, progress)
    last = progress.last_attempt
    objection = last and last.version == decision.version and last.objection
    if last and objection:
        wanted = max(wanted, int(last.evidence * GROWTH_TO_RETRY) + 1)
    missing = wanted - count_fair_labels(wanted)
    if missing:
        gap = f"{counted(missing, 'more audited label')} at best."
    elif progress.evidence < wanted and progress.fitted_basis.startswith(decision.version):
        gap = (
            f"{progress.evidence} of the {wanted} audits needed counted at the last `learn`. "
            "Answer the oldest open audits first; repeated cases count once."
        )
    else:
        gap = "there are enough audited labels to try, with `adjudge learn`."
    if progress.withdrawal:
        return Cover(None, f"The certificate was withdrawn ({progress.withdrawal}): {gap}", missing)
    if objection:
        gap += f" At the last attempt, {objection}."
    elif progress.certificate:
        gap += " The decision or a model has changed since the last one."
    return Cover(None, f"No certificate yet: {gap}", missing)


def _teacher_answers(progress: Progress) -> str:
    if progress.withdrawal:
        return f"The certificate was withdrawn ({progress.withdrawal}), so the teacher answers."
    return "No certificate yet, so the teacher answers."


def audit_rate(decision: Decision, cover: Cover) -> float:
    if decision.accept.max_error and not cover.certificate:
        return max(UNCERTIFIED_AUDIT_RATE, decision.audit_rate)
    return decision.audit_rate
