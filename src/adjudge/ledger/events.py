"""Appends events. What a user wrote is kept apart, where it can be erased."""

import hashlib
import threading
import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from functools import cache
from secrets import token_hex
from typing import Any

import sqlalchemy as sa
from pydantic_core import to_json

from adjudge.ledger.schema import contents, events

CASE_KINDS = ("verdict", "imported", "held")

_last_tick = 0
_clock_error = 0  # in microseconds
_ticking = threading.Lock()


def follow_clock(microseconds: int) -> None:
    """Servers that share a ledger go by its clock, or their ids would sort out of order."""
    global _clock_error
    _clock_error = microseconds - time.time_ns() // 1000


def new_id() -> str:
    """Sorts by time, so that new rows land at the end of each index."""
    global _last_tick
    with _ticking:
        tick = _last_tick = max(_last_tick + 1, time.time_ns() // 1000 + _clock_error)
    return f"{tick:014x}{token_hex(5)}"


def first_id_at(moment: datetime) -> str:
    """No id made since then sorts before it. A time without a zone is in UTC."""
    seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return f"{min(16**14 - 1, max(0, round(seconds * 1e6))):014x}"


def now(later: timedelta = timedelta()) -> str:
    moment = datetime.now(UTC) + later + timedelta(microseconds=_clock_error)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def as_json(value: Any) -> str | None:
    return None if value is None else to_json(value).decode()


def content_digest(salt: str, state: str | None, extra: str | None) -> str:
    return hashlib.sha256(f"{salt}\n{state or ''}\n{extra or ''}".encode()).hexdigest()


class Appender:
    """Collects a transaction's events, to insert them together."""

    def __init__(self, author: str | None = None):
        self.ts, self._author = now(), author
        self._events: list[dict[str, Any]] = []
        self._contents: list[dict[str, Any]] = []

    def add(
        self,
        kind: str,
        subject: str,
        body: Any,
        *,
        state: Any = None,
        extra: dict[str, Any] | None = None,
        keep_for: timedelta | None = None,
    ) -> str:
        """The event that brings a case into the ledger has that case's id."""
        event_id = subject if kind in CASE_KINDS else new_id()
        digest = None
        extra = {key: value for key, value in (extra or {}).items() if value not in (None, {})}
        if state is not None or extra:
            salt, state_json, extra_json = token_hex(16), as_json(state), as_json(extra or None)
            digest = content_digest(salt, state_json, extra_json)
            self._contents.append(
                {
                    "event_id": event_id,
                    "salt": salt,
                    "state": state_json,
                    "extra": extra_json,
                    "expires": keep_for and now(keep_for),
                }
            )
        self._events.append(
            {
                "id": event_id,
                "kind": kind,
                "subject": subject,
                "ts": self.ts,
                "author": self._author,
                "body": as_json(body),
                "content_digest": digest,
            }
        )
        return event_id

    def flush(self, connection: sa.Connection) -> None:
        for table, rows in ((events, self._events), (contents, self._contents)):
            insert_many(connection, table, rows)
            rows.clear()


def append(
    connection: sa.Connection,
    kind: str,
    subject: str,
    body: Any,
    *,
    author: str | None = None,
    **content: Any,
) -> str:
    appender = Appender(author)
    event_id = appender.add(kind, subject, body, **content)
    appender.flush(connection)
    return event_id


def insert_many(connection: sa.Connection, table: sa.Table, rows: Sequence[dict[str, Any]]) -> None:
    """The rows have the same keys. In PostgreSQL one statement takes them all, as arrays."""
    if rows and connection.dialect.name == "postgresql":
        arrays = {name: [row[name] for row in rows] for name in rows[0]}
        connection.execute(_insert_arrays(table, tuple(arrays)), arrays)
    elif rows:
        connection.execute(_insert(table), rows)


_ARRAY_OF = {str: "text", bool: "boolean", int: "bigint", float: "float8", bytes: "bytea"}
_insert = cache(sa.insert)


@cache
def _insert_arrays(table: sa.Table, names: tuple[str, ...]) -> sa.TextClause:
    types = (_ARRAY_OF[table.c[name].type.python_type] for name in names)
    arrays = ", ".join(f"CAST(:{n} AS {kind}[])" for n, kind in zip(names, types, strict=True))
    return sa.text(f"INSERT INTO {table.name} ({', '.join(names)}) SELECT * FROM unnest({arrays})")
