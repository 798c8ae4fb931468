"""The review queue: who has which case, and how fast it fills."""

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from adjudge.ledger.events import now
from adjudge.ledger.queries import IS_QUEUED
from adjudge.ledger.schema import claims, counts, standing, tallies

CLAIM_LASTS = timedelta(minutes=15)


def claim(
    connection: sa.Connection,
    holder: str,
    decisions: Sequence[str],
    skipped: Sequence[str] = (),
    wanted: str | None = None,
) -> str | None:
    """The next case that no one else has open. Audits come first: a certificate waits on them."""
    ended = claims.delete().where((claims.c.holder == holder) | (claims.c.until < now()))
    ending = connection.execute(ended.returning(claims.c.holder, claims.c.verdict_id))
    own = [row.verdict_id for row in ending if row.holder == holder]
    taken = [*connection.execute(sa.select(claims.c.verdict_id)).scalars(), *skipped]
    free = sa.select(standing.c.id).where(IS_QUEUED, standing.c.id.not_in(taken))

    def first(*conditions: Any) -> str | None:
        return connection.execute(free.where(*conditions).order_by(standing.c.id).limit(1)).scalar()

    def oldest(audit: bool) -> str | None:
        found = (
            first(standing.c.decision == name, standing.c.audit == audit) for name in decisions
        )
        return min(filter(None, found), default=None)

    in_scope = (standing.c.decision + "").in_(decisions)
    resumed = (first(standing.c.id == each, in_scope) for each in [wanted, *own] if each)
    verdict_id = next(filter(None, resumed), None) or oldest(True) or oldest(False)
    if verdict_id:
        row = {"holder": holder, "verdict_id": verdict_id, "until": now(CLAIM_LASTS)}
        connection.execute(claims.insert().values(row))
    return verdict_id


def sizes(connection: sa.Connection) -> Counter[str]:
    query = sa.select(counts.c.decision, sa.func.sum(counts.c.verdicts)).where(counts.c.queued)
    return +Counter(
        {row[0]: row[1] for row in connection.execute(query.group_by(counts.c.decision))}
    )


def last_owner(connection: sa.Connection, decision: str) -> str:
    query = sa.select(standing.c.owner).where(standing.c.decision == decision)
    return connection.execute(query.order_by(standing.c.id.desc()).limit(1)).scalar() or ""


def waiting_since(connection: sa.Connection, decision: str) -> str | None:
    query = sa.select(standing.c.ts).where(IS_QUEUED, standing.c.decision == decision)
    query = query.order_by(standing.c.id).limit(1)
    found = (connection.execute(query.where(standing.c.audit == a)).scalar() for a in (True, False))
    return min(filter(None, found), default=None)


def by_day(connection: sa.Connection, decision: str, days: int) -> dict[str, Counter[str]]:
    """Oldest first: verdicts made and accepted, and cases that arrived and were reviewed."""
    found = {now(timedelta(days=back))[:10]: Counter[str]() for back in range(1 - days, 1)}
    flow = sa.select(tallies.c.day, tallies.c.name, tallies.c.amount)
    for day, name, amount in connection.execute(
        flow.where(tallies.c.scope == decision, tallies.c.day.in_(found))
    ):
        found[day][name] += round(amount)
    made = sa.select(counts.c.day, counts.c.accepted, counts.c.verdicts)
    for day, accepted, count in connection.execute(
        made.where(counts.c.decision == decision, counts.c.day.in_(found))
    ):
        found[day].update(verdicts=count, accepted=count * accepted)
    return found
