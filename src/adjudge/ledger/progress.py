"""Reads and changes where each decision's learning stands."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import sqlalchemy as sa

from adjudge.ledger.events import append, new_id
from adjudge.ledger.schema import learning
from adjudge.reports import Progress

# One statement, because it runs before every verdict.
_STANDING = sa.text(
    """SELECT (SELECT progress FROM learning WHERE decision = :decision),
              count(*), count(nullif(claimed, '')), min(CASE WHEN claimed <> '' THEN ts END)
       FROM examples
       WHERE decision = :decision AND series = 'live' AND source = 'audit' AND truth IS NULL
         AND id > coalesce((SELECT since FROM learning WHERE decision = :decision), '')"""
)
_FAIR_LABELS = sa.text(
    """SELECT count(*) FROM (
         SELECT 1 FROM examples
         WHERE decision = :decision AND source IN ('audit', 'reserved') AND id > :since
           AND truth IS NOT NULL
         LIMIT :most) AS counted"""
)


class Standing(NamedTuple):
    progress: Progress
    open_audits: int  # drawn from traffic
    unchecked: int  # those of them that a certificate accepted
    unchecked_since: str | None


@lru_cache(maxsize=256)
def _parse(text: str | None) -> Progress:
    return Progress.model_validate_json(text or "{}")


def standing(connection: sa.Connection, decision: str) -> Standing:
    text, *audits = connection.execute(_STANDING, {"decision": decision}).one()
    return Standing(_parse(text), *audits)


def fair_labels(connection: sa.Connection, decision: str, since: str, most: int) -> int:
    parameters = {"decision": decision, "since": since, "most": most}
    return int(connection.execute(_FAIR_LABELS, parameters).scalar_one())


def update(connection: sa.Connection, decision: str, **changes: Any) -> Progress:
    progress = standing(connection, decision).progress.model_copy(update=changes)
    connection.execute(learning.delete().where(learning.c.decision == decision))
    connection.execute(
        learning.insert().values(
            decision=decision, since=progress.since, progress=progress.model_dump_json()
        )
    )
    return progress


def subject(decision: str) -> str:
    """Of the events about a decision's models and certificates."""
    return f"{decision}@"


def withdraw(connection: sa.Connection, decision: str, why: str) -> Progress:
    """From now on only later cases count: the earlier ones would outvote them."""
    certificate = standing(connection, decision).progress.certificate
    body = {"certificate": certificate and certificate.id, "why": why}
    append(connection, "withdrawn", subject(decision), body)
    return update(
        connection, decision, certificate=None, withdrawal=why, since=new_id(), last_attempt=None
    )


def lapse(connection: sa.Connection, decision: str, why: str) -> None:
    """The certificate ends, but people's labels are as true as before and can earn the next."""
    now = standing(connection, decision).progress
    changes: dict[str, Any] = {"last_attempt": None, "fitted_basis": "", "upsets": now.upsets + 1}
    if certificate := now.certificate:
        append(
            connection, "withdrawn", subject(decision), {"certificate": certificate.id, "why": why}
        )
        changes |= {"certificate": None, "withdrawal": why}
    update(connection, decision, **changes)


def forget_label(
    connection: sa.Connection, decision: str, event_ids: Sequence[str], *, was_audit: bool
) -> None:
    """After a retraction: a model that saw the label is refitted, and its proof is redone."""
    now = standing(connection, decision).progress
    given = min(event_ids, default="~")
    if was_audit and now.certificate and given < now.certificate.id:
        lapse(connection, decision, "an audit that it rested on was retracted")
    else:
        basis = "" if given < now.fitted_through else now.fitted_basis
        update(connection, decision, fitted_basis=basis, upsets=now.upsets + 1)


def drop_model(connection: sa.Connection, decision: str, why: str) -> None:
    lapse(connection, decision, why)
    update(connection, decision, model=None, heads={}, trade_off={}, quality=None)
