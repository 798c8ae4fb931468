"""Says how a decision stands, and what to label next."""

from contextlib import suppress

from adjudge.embedded import schooling
from adjudge.embedded.workspace import Workspace, label_sources
from adjudge.errors import AdjudgeError
from adjudge.ledger import examples, progress, queries
from adjudge.records import VerdictFilter
from adjudge.reports import DecisionStatus, Suggestion

SUGGESTIONS = 10
HISTORY = 20


def status(space: Workspace, name: str, *, suggest: bool = True) -> DecisionStatus:
    pipeline, standing = space.pipeline(name)
    decision, cover, learned = pipeline.decision, pipeline.cover, standing.progress
    with space.ledger.database.reading() as connection:
        audits = examples.open_audits(connection, name, learned.since)
        labels = examples.changed_since(connection, label_sources(name, decision))
        history = queries.history(connection, progress.subject(name), latest=HISTORY)
        counts = queries.totals(connection, name)
    reason = cover.reason or "It accepts without a certificate, so its error rate is not bounded."
    if (held := cover.certificate) and held.max_disagreement:
        reason = (
            f"Certified at {held.terms}: it accepted {held.share_accepted:.0%} of {held.cases:,} "
            f"checks, and disagreed with {pipeline.teacher} on {held.errors}. That is not accuracy."
        )
    elif held:
        reason = (
            f"Certified at {held.terms}: it accepted {held.share_accepted:.0%} of "
            f"{held.cases:,} audited cases, with {held.errors} wrong."
        )
        reason += "" if decision.audit_rate else " At audit_rate 0, nothing watches it."
    suggestions = [
        Suggestion(id=each, why="The oldest open audits count first.") for each in audits
    ]
    candidate = decision.version
    with suppress(AdjudgeError):  # a promoted version serves even if its file is broken or gone
        candidate = space.project.candidate(name).version
    return DecisionStatus(
        is_promoted=name in space.project.promoted(),
        candidate=None if candidate == decision.version else candidate,
        name=name,
        version=decision.version,
        owner=decision.owner,
        outcomes=decision.outcomes,
        definition=decision.definition,
        labels=labels,
        open_audits=len(audits),
        needs_certificate=bool(decision.accept.bound),
        certified=bool(held),
        certificate=held,
        reason=reason,
        audits_needed=cover.audits_needed,
        withdrawal=learned.withdrawal,
        model=learned.model,
        heads=learned.heads,
        trade_off=learned.trade_off,
        teaching=schooling.report(space, pipeline),
        label_next=suggestions[:SUGGESTIONS] + _least_sure(space, name) if suggest else [],
        history=[each.model_dump() for each in history],
        **counts,
    )


def _least_sure(space: Workspace, name: str) -> list[Suggestion]:
    """The closest calls teach the most. One for each proposal, so that they vary."""
    queued = space.ledger.page(VerdictFilter(decision=name, queued=True, limit=200)).verdicts
    margins = {}
    for verdict in queued:
        if len(verdict.scores) > 1 and not verdict.audit:
            *_, second, first = sorted(verdict.scores.values())
            margins[verdict.id] = first - second, verdict.chosen
    closest: dict[str | None, Suggestion] = {}
    for verdict_id, (margin, chosen) in sorted(margins.items(), key=lambda item: item[1][0]):
        why = f"Its two likeliest answers are {margin:.2f} apart."
        closest.setdefault(chosen, Suggestion(id=verdict_id, why=why))
    return list(closest.values())[:SUGGESTIONS]
