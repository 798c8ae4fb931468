"""The ledger's operations. Each is on disk before it returns."""

import hmac
import json
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import Any

import sqlalchemy as sa

from adjudge.batching import Batcher
from adjudge.errors import LedgerError, NotFound
from adjudge.ledger import chain, erasing, listing, queries, recording
from adjudge.ledger.database import Database
from adjudge.ledger.events import append
from adjudge.ledger.keys import Keys
from adjudge.ledger.queries import Row
from adjudge.ledger.recording import CaseKey, Draft
from adjudge.ledger.schema import outcomes, secrets, standing
from adjudge.ledger.tallies import Tallies
from adjudge.records import Receipt, Verdict, VerdictFilter, VerdictPage

EXPIRY_CHECK_SECONDS = 600
TIDY_AFTER_SECONDS = 0.25


class Ledger:
    def __init__(self, database: Database, retention: timedelta | None = None):
        self.database = database
        self.database.after_commit = self._tidy_soon
        self.keys = Keys(self.database)
        self._retention = retention
        self._timer: threading.Timer | None = None
        self._scheduling, self._tidying = threading.Lock(), threading.Lock()
        self.tallies = Tallies(self.database)
        # Concurrent callers share a commit, and so one wait for the disk.
        self.record = Batcher(self._record)
        self._defined: dict[str, str] = {}
        self._next_expiry = 0.0
        with self.database.reading() as connection:
            query = sa.select(secrets.c.value).where(secrets.c.name == "input_key")
            self._secret = bytes.fromhex(connection.execute(query).scalar_one())

    def close(self) -> None:
        try:
            self.tallies.flush()
            self.database.after_commit = lambda: None
            with self._tidying:
                timer = self._timer
            if timer:
                timer.cancel()
                self._tidy()
        finally:
            self.database.close()

    def keyed_hash(self, value: Any) -> str:
        text = json.dumps(value, sort_keys=True, separators=(",", ":"))
        return hmac.digest(self._secret, text.encode(), "sha256")[:16].hex()

    def current(self, keys: Sequence[CaseKey]) -> list[Row | None]:
        """For each case, its current verdict if that was made for the same input."""
        with self.database.reading() as connection:
            found = recording.current(connection, keys)
        rows = ((key, found.get(key.slot)) for key in keys)
        return [row if row and row["input_key"] == key.input_key else None for key, row in rows]

    def _record(self, drafts: Sequence[Draft]) -> list[Verdict]:
        with self.tallies.writing() as connection:
            return recording.record(connection, drafts)

    def define(
        self, name: str, version: str, definition: dict[str, Any], named: Sequence[str] = ()
    ) -> None:
        """Keep each version of a decision, so that its verdicts can be explained later.

        `named` are its outcomes, which the SQL view checks edits against. A candidate has none.
        """
        subject = f"{name}@{version}"
        if self._defined.get(name) != version:
            with self.database.writing() as connection:
                if not queries.history(connection, subject):
                    append(connection, "definition", subject, definition)
                if named:
                    connection.execute(outcomes.delete().where(outcomes.c.decision == name))
                    connection.execute(
                        outcomes.insert(), [{"decision": name, "name": n} for n in named]
                    )
            if named:
                self._defined[name] = version

    def decision_names(self) -> list[str]:
        with self.database.reading() as connection:
            return list(connection.scalars(sa.select(outcomes.c.decision).distinct()))

    def definition(self, name: str, version: str) -> dict[str, Any]:
        with self.database.reading() as connection:
            if not version or not (found := queries.history(connection, f"{name}@{version}")):
                raise NotFound(f"The ledger has no version {version!r} of {name!r}.")
        return found[0].data

    def enqueue(self, verdict_ids: Sequence[str]) -> None:
        with self.database.writing() as connection:
            for each in verdict_ids:
                still_open = standing.c.labels.is_(None) & standing.c.superseded_by.is_(None)
                change = standing.update().where(standing.c.id == each, still_open)
                if connection.execute(change.values(queued=True)).rowcount:
                    append(connection, "queued", each, {})

    def receipt(self, verdict_id: str) -> Receipt:
        with self.database.snapshot() as connection:
            return queries.receipt(connection, verdict_id)

    def page(self, wanted: VerdictFilter) -> VerdictPage:
        with self.database.reading() as connection:
            return listing.page(connection, wanted)

    def expire(self) -> None:
        """Erase the content whose time is up. Cheap to call often."""
        if time.monotonic() >= self._next_expiry:
            self._next_expiry = time.monotonic() + EXPIRY_CHECK_SECONDS
            erasing.expire(self.database, self._retention)

    def _tidy_soon(self) -> None:
        """Off the caller's path, and once for all the commits of the next moment."""
        with self._scheduling:
            if self._timer is None:
                self._timer = threading.Timer(TIDY_AFTER_SECONDS, self._tidy)
                self._timer.daemon = True
                self._timer.start()

    def _tidy(self) -> None:
        # If the ledger is locked, the next commit tries again.
        with self._tidying, suppress(LedgerError):
            self._timer = None
            self.expire()
            chain.seal(self.database)
