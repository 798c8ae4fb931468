"""Seals events into a hash chain, and checks the ledger against it."""

import hashlib
import re
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa
from pydantic_core import to_json

from adjudge.errors import InvalidInput
from adjudge.ledger.database import Database
from adjudge.ledger.events import content_digest
from adjudge.ledger.schema import chain, contents, events, unsealed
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
_DONE = unsealed.delete().where(unsealed.c.seq == sa.bindparam("seq"))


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
            if rows:
                connection.execute(chain.insert(), rows)
                connection.execute(_DONE, rows)


def _has_waiting(database: Database) -> bool:
    with database.reading() as connection:
        return connection.execute(_WAITING.limit(1)).first() is not None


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
        for problem, query in _CHECKS.items():
            if not found.problem and (event_id := connection.execute(sa.text(query)).scalar()):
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
    # Both sides pass through json_extract, which cuts a text at a NUL.
    "Verdict {} stands otherwise than its events say: it was edited outside the view.": """
        SELECT s.id FROM standing s LEFT JOIN events e ON e.id = s.id
        LEFT JOIN events said ON said.seq = (
            SELECT max(seq) FROM events WHERE subject = s.id AND kind <> 'verdict'
            AND kind IN ('label', 'override', 'retracted'))
        WHERE s.decision IS NOT json_extract(e.body, '$.decision')
           OR s.model IS NOT json_extract(e.body, '$.model')
           OR json_extract(json_array(s.case_id), '$[0]') IS NOT json_extract(e.body, '$.case_id')
           OR json_extract(json_array(s.chosen), '$[0]') IS NOT json_extract(e.body, '$.chosen')
           OR s.ts IS NOT e.ts OR s.accepted IS NOT json_extract(e.body, '$.accepted')
           OR json_extract(json_array(s.outcome), '$[0]')
              IS NOT json_extract(coalesce(said.body, e.body), '$.outcome')
           OR s.picked <> s.outcome
           OR said.kind IS NOT 'override' AND (
               s.overridden <> coalesce(json_extract(said.body, '$.overridden'), 0)
               OR s.labels IS NOT coalesce(json_extract(said.body, '$.answers'),
                                           json_extract(said.body, '$.labels')))
           OR s.superseded_by IS NOT (
               SELECT json_extract(body, '$.by') FROM events
               WHERE subject = s.id AND kind <> 'verdict' AND kind = 'superseded')
        LIMIT 1""",
}
