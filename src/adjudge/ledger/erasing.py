"""Removes content from the ledger: when its time is up, or on request. Events stay."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import sqlalchemy as sa
from pydantic_core import from_json

from adjudge.errors import InvalidInput, NotFound
from adjudge.ledger.database import Database
from adjudge.ledger.events import CASE_KINDS, Appender, first_id_at, now
from adjudge.ledger.json_parts import part
from adjudge.ledger.masking import REDACTED
from adjudge.ledger.queries import IS_QUEUED, NOT_A_VERDICT
from adjudge.ledger.schema import contents, events, examples, facts_in, outbox, replies, standing

PER_COMMIT = 500
_OF = {name: part(events.c.body, name) for name in ("decision", "case_id")}
_CASES = sa.select(events.c.id, *(column.label(name) for name, column in _OF.items())).where(
    events.c.kind.in_(CASE_KINDS)
)


class Found(NamedTuple):
    """Everything that holds one case."""

    ids: list[str]
    decisions: set[str]
    cases: list[tuple[Any, dict[str, Any]]]  # its states, with their facts
    twins: list[str]  # the ids of other cases with the very same state


def find(connection: sa.Connection, wanted: str) -> Found:
    """By a verdict's id or a case id: every version, import and copy without an id of its own."""
    named = connection.execute(_CASES.where(events.c.id == wanted)).all()
    if not named or named[0].case_id is not None:
        case_id = named[0].case_id if named else wanted
        by_case = _CASES.where(_OF["case_id"] == case_id)
        if named:
            by_case = by_case.where(_OF["decision"] == named[0].decision)
        named = connection.execute(by_case).all()
    if not named:
        raise NotFound(f"There is no verdict or case {wanted!r}.")
    if len(decisions := {row.decision for row in named}) > 1:
        listed = " and ".join(sorted(decisions))
        raise InvalidInput(f"{listed} both have a case {wanted!r}: give a verdict's id.")
    ids = [row.id for row in named]
    own = sa.select(contents.c.state, contents.c.extra).where(contents.c.event_id.in_(ids))
    held = [row for row in connection.execute(own) if row.state]
    hashes = sa.select(standing.c.input_key).where(standing.c.id.in_(ids))
    keys = set(connection.execute(hashes).scalars()) - {None}
    same = sa.union(
        sa.select(contents.c.event_id).where(contents.c.state.in_([row.state for row in held])),
        sa.select(standing.c.id).where(standing.c.input_key.in_(keys)),
    )
    alike = (
        _CASES.add_columns(standing.c.input_key, contents.c.state, contents.c.extra)
        .outerjoin(standing, standing.c.id == events.c.id)
        .outerjoin(contents, contents.c.event_id == events.c.id)
    )
    copies = [r for r in connection.execute(alike.where(events.c.id.in_(same))) if r.id not in ids]

    def is_same_case(row: Any) -> bool:
        """Two people's cases can be stored alike, when what told them apart was redacted."""
        if row.input_key and keys:
            return row.input_key in keys
        is_whole = REDACTED not in f"{row.state}{row.extra}"
        return is_whole and any(facts_in(row.extra) == facts_in(each.extra) for each in held)

    unnamed = [row for row in copies if row.case_id is None and is_same_case(row)]
    return Found(
        ids + [row.id for row in unnamed],
        decisions | {row.decision for row in unnamed},
        [(from_json(row.state), facts_in(row.extra)) for row in held],
        [row.id for row in copies if row not in unnamed],
    )


def erase(connection: sa.Connection, ids: Sequence[str], author: str) -> None:
    connection.execute(replies.delete())  # filed under hashes of states
    for start in range(0, len(ids), PER_COMMIT):
        some = ids[start : start + PER_COMMIT]
        _remove_content(connection, some, "erased", author)
        unlisted = standing.update().where(standing.c.id.in_(some))
        connection.execute(unlisted.values(input_key=None, queued=False))
        connection.execute(examples.delete().where(examples.c.id.in_(some)))
        connection.execute(outbox.delete().where(outbox.c.verdict_id.in_(some)))


def expire(database: Database, retention: timedelta | None) -> None:
    is_labelled = sa.exists().where(
        standing.c.id == contents.c.event_id, standing.c.labels.is_not(None)
    )
    queries = [sa.select(contents.c.event_id).where(contents.c.expires < now(), ~is_labelled)]
    if retention:
        has_taught = sa.exists().where(
            examples.c.id == standing.c.id, examples.c.answers.is_not(None)
        )
        old = contents.c.event_id < first_id_at(datetime.now(UTC) - retention)
        unwanted = (standing.c.id == contents.c.event_id, standing.c.labels.is_(None), ~IS_QUEUED)
        queries.append(
            sa.select(contents.c.event_id).where(old, sa.exists().where(*unwanted, ~has_taught))
        )
    for due in (each.limit(PER_COMMIT) for each in queries):
        with database.reading() as connection:
            ids = connection.execute(due).scalars().all()
        had_any = bool(ids)
        while ids:
            with database.writing() as connection:
                ids = connection.execute(due).scalars().all()
                _remove_content(connection, ids, "expired", None)
        if had_any:
            database.empty_log()


def _remove_content(
    connection: sa.Connection, ids: Sequence[str], kind: str, author: str | None
) -> None:
    appender = Appender(author)
    for each in ids:
        appender.add(kind, each, {})
    appender.flush(connection)
    notes = sa.select(events.c.id).where(events.c.subject.in_(ids), NOT_A_VERDICT)
    for held in (ids, notes):
        connection.execute(contents.delete().where(contents.c.event_id.in_(held)))
