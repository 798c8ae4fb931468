"""Appends events. What a user wrote is kept apart, where it can be erased."""

import hashlib
import threading
import time
from datetime import UTC, datetime, timedelta
from secrets import token_hex
from typing import Any

import sqlalchemy as sa
from pydantic_core import to_json

from adjudge.ledger.schema import contents, events

CASE_KINDS = ("verdict", "imported", "held")

_last_tick = 0
_ticking = threading.Lock()


def new_id() -> str:
    """Sorts by time, so that new rows land at the end of each index."""
    global _last_tick
    with _ticking:
        tick = _last_tick = max(_last_tick + 1, time.time_ns() // 1000)
    return f"{tick:014x}{token_hex(5)}"


def first_id_at(moment: datetime) -> str:
    """No id made since then sorts before it. A time without a zone is in UTC."""
    seconds = moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return f"{min(16**14 - 1, max(0, round(seconds * 1e6))):014x}"


def now(later: timedelta = timedelta()) -> str:
    return (datetime.now(UTC) + later).isoformat(timespec="milliseconds").replace("+00:00", "Z")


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
        for insert, rows in ((_INSERT_EVENTS, self._events), (_INSERT_CONTENTS, self._contents)):
            if rows:
                connection.execute(insert, rows)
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


_INSERT_EVENTS = events.insert()
_INSERT_CONTENTS = contents.insert()
