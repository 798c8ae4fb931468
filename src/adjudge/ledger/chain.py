"""Seals events into a hash chain, and checks the ledger against it."""

import hashlib
import re
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from pydantic_core import to_json

from adjudge.errors import InvalidInput
from adjudge.ledger.database import Database
from adjudge.ledger.events import content_digest, insert_many
from adjudge.ledger.json_parts import object_as_part, part, text_as_part
from adjudge.ledger.schema import chain, contents, events, standing, unsealed
from adjudge.reports import Verification

SEALED_PER_COMMIT = 2000
START = bytes(32)
_FIELDS = ("seq", "id", "kind", "subject", "ts", "author", "body", "content_digest")
_COLUMNS = [events.c[name] for name in _FIELDS]
_LAST = sa.select(chain.c.position, chain.c.hash).order_by(chain.c.position.desc()).limit(1)
_WAITING = (
    sa.select(*_COLUMNS)
    .select_from(unsealed.join(events, events.c.seq == unsealed.c.seq))
    .order_by(unsealed.c.seq)
    .limit(SEALED_PER_COMMIT)
)


def _digest(event: Sequence[Any]) -> bytes:
    return hashlib.sha256(to_json(list(event), bytes_mode="hex")).digest()


def _link(previous: bytes, digest: bytes) -> bytes:
    return hashlib.sha256(previous + digest).digest()


def seal(database: Database) -> None:
    """Whatever is committed and unsealed, whoever wrote it. The write lock admits one sealer."""
    while _has_waiting(database):
        with database.writing() as connection:
            position, head = connection.execute(_LAST).first() or (0, START)
            rows = []
            for event in connection.execute(_WAITING).all():
                digest = _digest(event)
                position, head = position + 1, _link(head, digest)
                link = {"position": position, "digest": digest[:8], "hash": head}
                rows.append(link | {"seq": event.seq, "event_id": event.id})
            insert_many(connection, chain, rows)
            connection.execute(
                unsealed.delete().where(unsealed.c.seq.in_([r["seq"] for r in rows]))
            )


def _has_waiting(database: Database) -> bool:
    with database.reading() as connection:
        return connection.execute(_WAITING.limit(1)).first() is not None


def head_of(connection: sa.Connection) -> str:
    return bytes((connection.execute(_LAST).first() or (0, START))[1]).hex()


def count_unsealed(connection: sa.Connection) -> int:
    return connection.execute(sa.select(sa.func.count()).select_from(unsealed)).scalar_one()


def verify(database: Database, kept_head: str | None = None) -> Verification:
    """Reads one snapshot, a row at a time, and changes nothing."""
    if kept_head is not None and not re.fullmatch(
        "[0-9a-f]{64}", kept_head := kept_head.strip().lower()
    ):
        raise InvalidInput("A head is the 64 hexadecimal digits that `ledger verify` printed.")
    with database.snapshot() as connection:
        found = Verification(unsealed=count_unsealed(connection), head=START.hex())
        reached = _walk(connection, found, kept_head)
        checks: dict[str, sa.Executable] = {name: sa.text(each) for name, each in _CHECKS.items()}
        for problem, query in (checks | {_EDITED: _edited_outside_the_view()}).items():
            if not found.problem and (event_id := connection.execute(query).scalar()):
                found.event, found.problem = event_id, problem.format(event_id)
    if kept_head and not reached and not found.problem:
        found.problem = "The chain does not pass through that head: it was cut short or rewritten."
    found.ok = not found.problem
    return found


def _walk(connection: sa.Connection, found: Verification, kept_head: str | None) -> bool:
    query = (
        sa.select(chain, contents.c.salt, contents.c.state, contents.c.extra, *_COLUMNS)
        .outerjoin(events, events.c.id == chain.c.event_id)
        .outerjoin(contents, contents.c.event_id == chain.c.event_id)
        .order_by(chain.c.position)
    )
    head, wanted = START, bytes.fromhex(kept_head or "")
    reached = wanted == head
    for position, seq, event_id, short, link, salt, state, extra, *event in connection.execute(
        query.execution_options(yield_per=200)
    ):
        digest, problem = _digest(event), None
        if position != found.sealed + 1:
            problem = "follows a gap: the event before it is missing"
        elif event[0] is None:
            problem = "is missing"
        elif event[0] != seq:
            problem = "was reordered"
        elif digest[:8] != short:
            problem = "was altered"
        elif _link(head, digest) != link:
            problem = "was reordered, or an event before it was replaced or removed"
        elif salt is not None and content_digest(salt, state, extra) != event[-1]:
            problem = "has altered content"
        if problem:
            found.event, found.problem = event_id, f"Event {event_id}, at {position}, {problem}."
            break
        head, found.sealed = link, position
        reached |= head == wanted
    found.head = head.hex()
    return reached


_AS_MADE = ("decision", "model", "case_id", "chosen")
_EDITED = "Verdict {} stands otherwise than its events say: it was edited outside the view."
# What the chain alone would not show. Each query gives the first id at fault.
_CHECKS = {
    "Event {} is outside the chain: it was slipped in, or its seal was removed.": """
        SELECT id FROM events e WHERE NOT EXISTS (SELECT 1 FROM chain WHERE seq = e.seq)
          AND NOT EXISTS (SELECT 1 FROM unsealed WHERE seq = e.seq) ORDER BY seq LIMIT 1""",
    "The unsealed event number {} is missing.": """
        SELECT CAST(seq AS TEXT) FROM unsealed u
        WHERE NOT EXISTS (SELECT 1 FROM events WHERE seq = u.seq) LIMIT 1""",
    "The content of event {} is gone, with no event that erased it.": """
        SELECT id FROM events e WHERE content_digest IS NOT NULL
          AND NOT EXISTS (SELECT 1 FROM contents WHERE event_id = e.id)
          AND NOT EXISTS (SELECT 1 FROM events WHERE subject IN (e.subject, e.id)
                          AND kind <> 'verdict' AND kind IN ('erased', 'expired') AND seq > e.seq)
        ORDER BY seq LIMIT 1""",
    "Verdict {} is missing from the table `standing`.": """
        SELECT id FROM events e WHERE kind = 'verdict'
          AND NOT EXISTS (SELECT 1 FROM standing WHERE id = e.id) ORDER BY seq LIMIT 1""",
}


def _edited_outside_the_view() -> sa.Select[Any]:
    made, said, other = (events.alias() for _ in range(3))
    row = standing.c

    def of_kinds(*kinds: str) -> Any:
        named = (other.c.kind != sa.literal_column("'verdict'")) & other.c.kind.in_(kinds)
        return (other.c.subject == row.id) & named

    def flag(event: Any, name: str) -> Any:
        return sa.func.coalesce(sa.cast(part(event.c.body, name), sa.Boolean), sa.false())

    last = sa.select(sa.func.max(other.c.seq)).where(of_kinds("label", "override", "retracted"))
    successor = sa.select(part(other.c.body, "by")).where(of_kinds("superseded")).limit(1)
    labels = sa.func.coalesce(part(said.c.body, "answers"), part(said.c.body, "labels"))
    pairs = [
        *((text_as_part(row[name]), part(made.c.body, name)) for name in _AS_MADE),
        (text_as_part(row.outcome), part(sa.func.coalesce(said.c.body, made.c.body), "outcome")),
        (row.ts, made.c.ts),
        (row.accepted, flag(made, "accepted")),
        (row.superseded_by, successor.correlate(standing).scalar_subquery()),
    ]
    mislabelled = said.c.kind.is_distinct_from("override") & (
        (row.overridden != flag(said, "overridden"))
        | object_as_part(row.labels).is_distinct_from(labels)
    )
    differs = (one.is_distinct_from(another) for one, another in pairs)
    return (
        sa.select(row.id)
        .outerjoin(made, made.c.id == row.id)
        .outerjoin(said, said.c.seq == last.correlate(standing).scalar_subquery())
        .where(sa.or_(*differs, row.picked != row.outcome, mislabelled))
        .limit(1)
    )
